"""What ITK's NIfTI reader and writer leave out.

ITK reads a file that is cut short without complaint, turns NaN into zero, and drops header extensions.
"""

import gzip
import json
import shutil
import struct
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from .errors import PetFuzzyError

_HEADER_BYTES = 352
_OFFSET_AT = 108  # of vox_offset, which scl_slope and scl_inter follow
_COMMENT = 6  # the extension code for plain text
_MARK = b"petfuzzy "
_DTYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}


def is_nifti(path: Path) -> bool:
    return path.name.lower().endswith((".nii", ".nii.gz"))


@np.errstate(over="ignore", invalid="ignore")  # what is not finite is refused later
def read_voxels(path: Path, shape: tuple[int, ...], dtype: type | None) -> tuple[np.ndarray, dict[str, str]]:
    """The scaled values of a file whose header ITK has accepted, and the fields that `add_fields` stored."""
    try:
        with gzip.open(path) if _is_gzip(path) else path.open("rb") as stream:
            header = stream.read(_HEADER_BYTES)
            order = "<" if header[:4] == struct.pack("<i", 348) else ">"
            offset, slope, intercept = struct.unpack_from(f"{order}3f", header, _OFFSET_AT)
            extensions = stream.read(max(int(offset) - _HEADER_BYTES, 0))
            code = _DTYPES[struct.unpack_from(f"{order}h", header, 70)[0]]
            array, stored = np.empty(shape, dtype or code), np.empty(shape[1:], order + code)
            for plane in array:
                if stream.readinto(stored.view(np.uint8).data.cast("B")) < stored.nbytes:
                    raise EOFError
                plane[:] = stored
            stream.read(1)  # reaches gzip's checksum
        _, found, text = extensions.partition(_MARK)
        fields = dict(json.loads(text.partition(b"\0")[0])) if found else {}
    except (OSError, EOFError, KeyError, ValueError, OverflowError, TypeError, struct.error, zlib.error) as error:
        raise PetFuzzyError(f"{path.name} is damaged or cut short.") from error
    if np.isfinite(slope) and slope != 0 and (slope, intercept) != (1, 0):
        array = array.astype(np.float32, copy=False)
        array *= slope
        array += np.nan_to_num(intercept)
    return array, fields


def add_fields(plain: Path, target: Path, fields: Mapping[str, str]) -> None:
    """Copy an uncompressed file that ITK wrote to `target`, with the fields in a comment extension."""
    text = _MARK + json.dumps(fields).encode()
    size = (len(text) + 8) // 16 * 16 + 16
    with (
        plain.open("rb") as source,
        gzip.open(target, "wb", compresslevel=1) if target.suffix.lower() == ".gz" else target.open("wb") as stream,
    ):
        header = bytearray(source.read(_HEADER_BYTES))
        struct.pack_into("f", header, _OFFSET_AT, _HEADER_BYTES + size)
        header[348] = 1  # extensions follow
        stream.write(header + struct.pack("2i", size, _COMMENT) + text.ljust(size - 8, b"\0"))
        shutil.copyfileobj(source, stream)


def _is_gzip(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(2) == b"\x1f\x8b"
