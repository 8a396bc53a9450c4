"""One DICOM file: its header, whether it is whole, and its pixels."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
from pydicom.uid import DeflatedExplicitVRLittleEndian, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from .. import limits
from ..errors import PetFuzzyError
from .header import Header, elements_of, parsing

_PIXEL_TAGS = (0x7FE00010, 0x7FE00008, 0x7FE00009)  # integers, floats, doubles
_ENCAPSULATED = 0xFFFFFFFF
# Patient, study, acquisition, geometry, pixels, PET, functional groups; and the private groups that hold SUV inputs.
_GROUPS = {0x0002, 0x0008, 0x0010, 0x0018, 0x0020, 0x0028, 0x0040, 0x0054, 0x5200, 0x7FE0, 0x0071, 0x7053}
_GE_TAGS = (0x00090010, 0x0009100D, 0x000910B2, 0x000910B3, 0x000910BB)


def is_dicom(path: Path) -> bool:
    """By content. A file without a preamble starts with an attribute of group 2 or 8."""
    with parsing(path), path.open("rb") as stream:
        start = stream.read(132)
    return start[128:] == b"DICM" or (len(start) == 132 and start[:2] in (b"\2\0", b"\x08\0") and start[3] == 0)


def read_header(path: Path) -> Header:
    """The file's attributes. Long values, such as pixels, stay on disk, and only their place is known."""
    with parsing(path):
        dataset = pydicom.dcmread(path, defer_size=1024, force=True)
        elements = elements_of(dataset.file_meta) | elements_of(dataset)
        kept = {tag: element for tag, element in elements.items() if tag >> 16 in _GROUPS or tag in _GE_TAGS}
        for tag, element in kept.items():
            if element.value is None and tag not in _PIXEL_TAGS and tag in _LONG_SEQUENCES:
                kept[tag] = dataset[tag]
    return Header(path, kept)


_LONG_SEQUENCES = {0x52009229, 0x52009230, 0x00540016, 0x00409096}


@dataclass(frozen=True)
class Layout:
    """How a file stores its pixels."""

    shape: tuple[int, int, int]  # frames, rows, columns
    dtype: str | None  # None where decoding takes more than reading the bytes
    offset: int


def layout_of(header: Header) -> Layout:
    """Refuses a file whose pixels are absent, cut short, in colour, too many, or not as many as it says."""
    name = header.path.name
    pixels = next((header.elements[tag] for tag in _PIXEL_TAGS if tag in header.elements), None)
    frames = int(header.number("NumberOfFrames") or 1)
    rows, columns, bits = (int(header.number(keyword) or 0) for keyword in ("Rows", "Columns", "BitsAllocated"))
    if pixels is None or min(frames, rows, columns, bits) < 1:
        raise PetFuzzyError(f"{name} is damaged or cut short: it has no pixels.")
    if header.number("SamplesPerPixel") not in (1, None) or "PALETTE" in header.text("PhotometricInterpretation"):
        raise PetFuzzyError(f"{name} is a colour picture, not a scan's own values.")
    limits.require_within(frames * rows * columns, limits.VOXELS, f"voxels in {name}")
    syntax = header.text("TransferSyntaxUID")
    if pixels.length != _ENCAPSULATED:
        if pixels.length - frames * rows * columns * bits // 8 not in (0, 1):
            raise PetFuzzyError(f"{name} is damaged: its pixels do not match its rows and columns.")
        if syntax != DeflatedExplicitVRLittleEndian and pixels.value_tell + pixels.length > header.path.stat().st_size:
            raise PetFuzzyError(f"{name} is cut short: part of its pixels is missing.")
    plain = (
        syntax in (ImplicitVRLittleEndian, ExplicitVRLittleEndian, "")
        and pixels.length != _ENCAPSULATED
        and pixels.tag == _PIXEL_TAGS[0]
        and bits in (8, 16, 32)
        and header.number("BitsStored") == bits
    )
    dtype = f"<{'i' if header.number('PixelRepresentation') else 'u'}{bits // 8}" if plain else None
    return Layout((frames, rows, columns), dtype, pixels.value_tell)


def read_stored_values(header: Header) -> np.ndarray:
    """[frame, row, column], before any rescaling, and never inverted for MONOCHROME1."""
    layout = layout_of(header)
    with parsing(header.path):
        if layout.dtype:
            # A second pass through pydicom's parser would double the time that a series takes.
            values = np.fromfile(header.path, layout.dtype, math.prod(layout.shape), offset=layout.offset)
        else:
            values = _decode(header)
        return values.reshape(layout.shape)


def _decode(header: Header) -> np.ndarray:
    dataset = pydicom.dcmread(header.path, force=True)
    dataset.file_meta.setdefault("TransferSyntaxUID", ImplicitVRLittleEndian)
    try:
        return dataset.pixel_array
    except (RuntimeError, NotImplementedError):
        if not dataset.file_meta.TransferSyntaxUID.is_compressed:
            raise
    from .compressed import decode_with_itk  # SimpleITK is slow to import

    return decode_with_itk(dataset, header.path)
