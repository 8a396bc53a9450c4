"""Reading DICOM series against SimpleITK: CPU time, and peak memory as a multiple of the float32 image.

    python Testing/benchmarks/reading.py [--large]

`--large` adds a total-body PET of 440 × 440 × 640.
"""

import argparse
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from petfuzzy.dicom.scan import read_series
from petfuzzy.geometry import Grid
from petfuzzy.reading import read_ct, read_pet
from petfuzzy.synthetic import write_series

DATA = Path(__file__).parents[3] / "shared" / "data"


def read_with_simpleitk(path):
    """To a float32 array, which is what ours gives, but with no SUV."""
    source = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)) if path.is_dir() else str(path)
    return sitk.GetArrayFromImage(sitk.ReadImage(source, sitk.sitkFloat32))


def list_with_simpleitk(path):
    return sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path))


def cpu_seconds(work, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def peak_ratio(read, path):
    """Of Python's and NumPy's memory, which is all that reading uncompressed DICOM takes."""
    tracemalloc.start()
    size = read(path).array.nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / size


def made_up(folder, shape, modality):
    plane = np.random.default_rng(0).uniform(0, 3000, shape[1:]).astype(np.float32)
    write_series(folder, np.broadcast_to(plane, shape), Grid.axial(shape, 2), modality)
    return folder


def cases(scratch, large):
    for name, folder in (("Patient PET", "patient/pet"), ("Phantom PET", "nema/recon-1")):
        if (DATA / folder).is_dir():
            yield name, DATA / folder, read_pet, read_with_simpleitk
    for shape in [(64, 192, 192), (640, 192, 192), *[(640, 440, 440)] * large]:
        folder = made_up(scratch / str(shape), shape, "PT")
        yield f"PET, {' × '.join(map(str, shape[::-1]))}", folder, read_pet, read_with_simpleitk
    pet = read_pet(scratch / str((64, 192, 192)))
    for ending in ("nii.gz", "nrrd"):
        sitk.WriteImage(sitk.GetImageFromArray(pet.array), str(scratch / f"pet.{ending}"), True)
        yield f"PET, 192 × 192 × 64, .{ending}", scratch / f"pet.{ending}", read_pet, read_with_simpleitk
    ct = made_up(scratch / "ct", (300, 512, 512), "CT")
    yield "CT, 512 × 512 × 300", ct, read_ct, read_with_simpleitk
    yield "The same CT, headers only", ct, read_series, list_with_simpleitk


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true")
    large = parser.parse_args().large
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    print("| Input | petfuzzy, s | SimpleITK, s | Times as fast | Peak memory |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, path, read, peer in cases(Path(scratch), large):
            ours, theirs = cpu_seconds(partial(read, path)), cpu_seconds(partial(peer, path))
            peak = f"{peak_ratio(read, path):.2f}×" if path.is_dir() and read is not read_series else ""
            print(f"| {name} | {ours:.3f} | {theirs:.3f} | {theirs / ours:.1f} | {peak} |", flush=True)


if __name__ == "__main__":
    main()
