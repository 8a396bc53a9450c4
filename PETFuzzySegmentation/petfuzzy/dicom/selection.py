"""Finds one series among whatever files a folder holds."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from .. import limits, progress
from ..errors import PetFuzzyError
from .header import Header
from .image_file import is_dicom, layout_of, read_header

Source = str | Path | Iterable[str | Path]  # a folder; one file of a series; or exactly these files

_STORAGE = "1.2.840.10008.5.1.4.1.1."
_MODALITY_OF_CLASS = {
    **{_STORAGE + number: "PT" for number in ("128", "128.1", "130")},
    **{_STORAGE + number: "CT" for number in ("2", "2.1", "2.2")},
}
_PICTURES = {"LOCALIZER", "REPROJECTION", "MIP", "PET_MIP", "SCREEN SAVE"}


def select_series(source: Source, modality: str, series_uid: str | None = None) -> list[Header]:
    """The header of each slice of the one series that is meant, in no particular order."""
    paths, example = _paths(source)
    if example:
        series_uid = series_uid or read_header(example).text("SeriesInstanceUID")
    found, others = _group(paths, modality, series_uid)
    if not found:
        kind = _spoken(modality)
        if others:
            raise PetFuzzyError(f"A {kind} series is needed, but this is {', '.join(sorted(map(_spoken, others)))}.")
        raise PetFuzzyError(f"No DICOM {kind} series {f'with the UID {series_uid} ' if series_uid else ''}was found.")
    files = _choose(found, modality)
    for header in files:
        layout_of(header)
    limits.require_within(sum(h.number("NumberOfFrames") or 1 for h in files), limits.SLICES, "slices in the series")
    return [frame for header in files for frame in header.frames()]


def is_attenuation_corrected(header: Header) -> bool:
    return "ATTN" in header.words("CorrectedImage") or header.text("AttenuationCorrected") == "YES"


def _paths(source: Source) -> tuple[list[Path], Path | None]:
    """The files to look at, and the one that stands for its series, if a single file was named."""
    if not isinstance(source, str | Path):
        return [Path(path) for path in source], None
    path = Path(source)
    if path.is_dir():
        return sorted(file for file in path.rglob("*") if file.is_file()), None
    if not is_dicom(path):
        raise PetFuzzyError(f"{path.name} is not a DICOM file.")
    if path.name.upper() == "DICOMDIR":
        return _paths(path.parent)
    return sorted(file for file in path.parent.iterdir() if file.is_file()), path


def _group(paths: list[Path], modality: str, series_uid: str | None) -> tuple[list[list[Header]], set[str]]:
    """The files of each series of the modality, and the other modalities that were seen."""
    series: dict[str, dict[tuple[str, ...], Header]] = defaultdict(dict)
    others = set()
    for path in progress.track(paths, "Reading DICOM headers"):
        if path.name.upper() == "DICOMDIR" or not is_dicom(path):
            continue
        header = read_header(path)
        uid = header.text("SeriesInstanceUID")
        sop_class = header.text("SOPClassUID") or header.text("MediaStorageSOPClassUID")
        kind = _MODALITY_OF_CLASS.get(sop_class) or header.text("Modality")
        kind = header.text("Modality") if header.text("Modality") in ("PT", "CT") else kind
        if not uid and kind == modality:
            # It may be the first or last slice, which would leave no gap to notice.
            raise PetFuzzyError(f"{path.name} is damaged or cut short: it names no series.")
        if series_uid and uid != series_uid:
            continue
        if kind == modality:
            # A second copy of a file is one slice. Some anonymisers give every slice the same UID.
            identity = ("SOPInstanceUID", "ImagePositionPatient", "InstanceNumber", "FrameReferenceTime")
            series[uid].setdefault(tuple(map(header.text, identity)), header)
        elif kind.isalnum():
            others.add(kind)
    return [list(files.values()) for files in series.values()], others


def _choose(found: list[list[Header]], modality: str) -> list[Header]:
    scans = [slices for files in found if (slices := [header for header in files if not _is_picture(header)])]
    if not scans:
        raise PetFuzzyError(
            f"This {_spoken(modality)} is a projection or a screen capture, not a scan. Choose the scan's own series."
        )
    if len({files[0].text("PatientID") for files in scans}) > 1:
        what = "more than one patient"
    else:
        scans = [files for files in scans if is_attenuation_corrected(files[0])] or scans
        what = f"{len(scans)} {_spoken(modality)} series"
    if len(scans) > 1:
        choices = "; ".join(_describe(files) for files in scans[:10]) + ("; ..." if len(scans) > 10 else "")
        raise PetFuzzyError(f"These files hold {what}. Choose a series by its folder or its UID: {choices}.")
    return scans[0]


def _is_picture(header: Header) -> bool:
    if header.text("SOPClassUID").startswith(_STORAGE + "7") and not header.text("ImagePositionPatient"):
        return True  # secondary capture
    return not _PICTURES.isdisjoint(header.words("ImageType") + header.words("SeriesType"))


def _describe(files: list[Header]) -> str:
    uid, description = files[0].text("SeriesInstanceUID")[:64], files[0].text("SeriesDescription")[:64]
    return "".join(filter(str.isprintable, f'{uid} ("{description}", {len(files)} files)'))


def _spoken(modality: str) -> str:
    return "PET" if modality == "PT" else modality
