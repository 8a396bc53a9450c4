"""What ties the logic to the application: the DICOM database and export dialog, Sample Data, progress and pip."""
