"""The voxels of a volume file, proven whole.

ITK inflates several times as fast as Python, but reads a damaged stream without complaint. So its result is held to
the file's checksum, and whatever cannot be proven that way is read a slice at a time.
"""

import io
import math
import os
import struct
import zlib
from pathlib import Path

import numpy as np
import SimpleITK as sitk


def stored_type(reader: sitk.ImageFileReader) -> np.dtype:
    return sitk.GetArrayFromImage(sitk.Image([1, 1, 1], reader.GetPixelID())).dtype


def stored_bytes(reader: sitk.ImageFileReader) -> int:
    return math.prod(reader.GetSize()) * reader.GetNumberOfComponents() * stored_type(reader).itemsize


def read_with_itk(reader: sitk.ImageFileReader) -> np.ndarray:
    return np.asarray(_Buffer(reader.Execute()))


def read_if_checksum_holds(reader: sitk.ImageFileReader, path: Path, header: bytes = b"") -> np.ndarray | None:
    """ITK's voxels, if the file ends with a gzip stream of exactly `header` and them."""
    with path.open("rb") as stream:
        stream.seek(-8, os.SEEK_END)
        checksum, length = struct.unpack("<2I", stream.read())
    if length != (len(header) + stored_bytes(reader)) % 2**32 or stored_type(reader).itemsize > 4:
        return None  # wider values are narrowed a slice at a time, to save memory
    array = read_with_itk(reader)
    return array if zlib.crc32(array.data, zlib.crc32(header)) == checksum else None


@np.errstate(over="ignore", invalid="ignore")  # what is not finite is refused later
def read_slices(stream: io.BufferedIOBase, shape: tuple[int, ...], stored: np.dtype, dtype: type | None) -> np.ndarray:
    array, buffer = np.empty(shape, dtype or stored.newbyteorder("=")), np.empty(shape[1:], stored)
    for plane in array:
        if stream.readinto(buffer.view(np.uint8).data.cast("B")) < buffer.nbytes:
            raise EOFError
        plane[:] = buffer
    return array


class Inflated(io.BufferedIOBase):
    """The gzip or zlib data from a stream's position on. Reading past its end proves its checksum."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self._stream, self._inflater = stream, zlib.decompressobj(32 + zlib.MAX_WBITS)

    def read(self, size: int | None = -1) -> bytes:
        data, wanted = bytearray(), size or 0
        while len(data) < wanted and not self._inflater.eof:
            block = self._inflater.unconsumed_tail or self._stream.read(1 << 16)
            part = self._inflater.decompress(block, wanted - len(data))
            if not block and not part:
                raise EOFError
            data += part
        return bytes(data)


class _Buffer:
    """Lends NumPy an image's memory, and keeps the image alive, which SimpleITK's own view does not."""

    def __init__(self, image: sitk.Image) -> None:
        self._image = image
        view = sitk.GetArrayViewFromImage(image).__array_interface__
        self.__array_interface__ = view | {"data": (view["data"][0], False)}
