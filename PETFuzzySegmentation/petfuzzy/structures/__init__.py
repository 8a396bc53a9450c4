"""Lesions to and from DICOM RT Structure Sets and Segmentations, and across frames of reference."""
