"""Reading DICOM image series, and turning PET into SUV."""
