"""Slicer's DICOM database."""

from pathlib import Path

import slicer


def filesOfSeries(instanceUid: str) -> list[Path]:
    """Every file of the series that an instance belongs to."""
    database = slicer.app.dicomDatabase()
    if not database or not database.isOpen or not (file := database.fileForInstance(instanceUid)):
        return []
    return [Path(name) for name in database.filesForSeries(database.seriesForFile(file))]


def addToDatabase(path: Path) -> bool:
    """Copy a file into the database. Says whether it arrived."""
    import ctk
    import pydicom

    database = slicer.app.dicomDatabase()
    if not database or not database.isOpen:
        return False
    indexer = ctk.ctkDICOMIndexer()
    indexer.addFile(database, str(path), True)
    indexer.waitForImportFinished()
    return bool(database.fileForInstance(pydicom.dcmread(path, specific_tags=["SOPInstanceUID"]).SOPInstanceUID))
