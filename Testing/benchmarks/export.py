"""Times the export of 10 lesions onto a 300-slice 512 × 512 CT, beside rt-utils and plastimatch.

Each tool is a process of its own that reads the same masks and the same CT, so start-up and reading count.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pydicom

from petfuzzy.geometry import Grid
from petfuzzy.lesion import Lesion
from petfuzzy.synthetic.writer import write_series
from petfuzzy.volumes import write_volume

CT = Grid.axial((300, 512, 512), (2, 0.98, 0.98), (-250, -250, -300))
LESIONS = 10
REPEATS = 3

RT_UTILS = f"""
import sys
from pathlib import Path
import SimpleITK as sitk
from rt_utils import RTStructBuilder

ct, out, *masks = sys.argv[1:]
structures = RTStructBuilder.create_new(ct)
size, origin, spacing = {CT.shape[::-1]}, {CT.origin.tolist()}, {CT.spacing[::-1].tolist()}
for path in masks:
    mask = sitk.ReadImage(path)
    if mask.GetSize() != size:  # it takes only masks on the CT's grid
        mask = sitk.Resample(mask, size, sitk.Transform(), sitk.sitkNearestNeighbor, origin, spacing)
    structures.add_roi(sitk.GetArrayViewFromImage(mask).transpose(1, 2, 0) > 0, name=Path(path).stem)
structures.save(out)
"""


def write_inputs(folder):
    write_series(folder / "ct", np.zeros(CT.shape, np.int16), CT)
    random = np.random.default_rng(0)
    for number, radius in enumerate(np.linspace(6, 35, LESIONS), 1):
        reach = int(1.3 * radius) + 3
        offsets = np.moveaxis(np.indices((2 * reach + 1,) * 3), 0, -1) - reach
        inside = np.linalg.norm(offsets / random.uniform(0.8, 1.25, 3), axis=-1) < radius
        lesion = Lesion.from_mask(inside, Grid.axial(inside.shape, 1, random.uniform(-190, 120, 3)))
        write_volume(folder / "own" / f"GTV{number}.nrrd", lesion.mask, lesion.grid, {}, overwrite=False)
        write_volume(folder / "whole" / f"GTV{number}.nrrd", lesion.mask_on(CT), CT, {}, overwrite=False)


def commands(masks, ct, out):
    files = sorted(masks.iterdir())
    yield "petfuzzy", [sys.executable, "-m", "petfuzzy", "export", *files, "--ct", ct, "--out", out / "rs.dcm"]
    if find_spec("rt_utils"):
        yield "rt-utils", [sys.executable, "-c", RT_UTILS, ct, out / "rs.dcm", *files]
    if shutil.which("plastimatch") and masks.name == "whole":  # it takes only masks that share one grid
        options = ["--input-prefix", masks, "--referenced-ct", ct, "--output-dicom", out]
        yield "plastimatch", ["plastimatch", "convert", *options]


def seconds(command, out):
    """Wall and CPU time. The latter, which Windows does not report, is the one to trust on a busy machine."""
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    start, used = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run(command, check=True, capture_output=True)
    times = time.perf_counter() - start, sum(os.times()[2:4]) - used
    (written,) = out.iterdir()
    if len(pydicom.dcmread(written).ROIContourSequence) != LESIONS:
        raise SystemExit(f"{command[0]} did not write every lesion.")
    return times


def main():
    print("| Masks | Tool | Wall (s) | CPU (s) | Wall ÷ ours | CPU ÷ ours |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_inputs(folder)
        for masks, title in (("own", "each on its own 1 mm grid"), ("whole", "each as large as the CT")):
            ours = None
            for tool, command in commands(folder / masks, folder / "ct", folder / "out"):
                wall, cpu = np.min([seconds(command, folder / "out") for _ in range(REPEATS)], axis=0)
                ours = ours or (wall, cpu)
                ratios = f"{wall / ours[0]:.1f} | {cpu / (ours[1] or np.nan):.1f}"
                print(f"| {title} | {tool} | {wall:.2f} | {cpu:.2f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
