"""Scores every one-click method on every case set, and writes the table into Docs/methods.md."""

import argparse
import csv
import io
import runpy
import time
from contextlib import redirect_stdout
from functools import cache
from multiprocessing import Pool
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import petfuzzy
from petfuzzy.delineation import fit_region, prepare
from petfuzzy.methods.base import Need
from petfuzzy.volumes import to_sitk

ROOT = Path(__file__).parents[2]
MANUAL = ROOT / "Docs" / "methods.md"
START, END = "<!-- accuracy:start -->", "<!-- accuracy:end -->"
SETS = ["simulated", "organ", "thorax", "sarcoma", "nema"]
ONE_CLICK = [name for name, method in petfuzzy.METHODS.items() if set(method.needs) <= {Need.SUV}]


@cache
def read(path):
    return petfuzzy.read_pet(path, unit=None if path.is_dir() else "SUVbw")


def timed(function, *args):
    start = time.process_time()
    return function(*args), time.process_time() - start


@cache
def region_at(path, click):
    """All methods share a click's region, and each is charged the time it took to find."""
    return timed(prepare, read(path), click)


def score(job):
    """The scorer's results for one method on one set, or None if the set's images lack what the method needs."""
    scorer, folder, method = job
    first = next(csv.DictReader((folder / "cases.csv").read_text().splitlines()))
    if petfuzzy.METHODS[method].why_unavailable(read(folder / first["pet"]), petfuzzy.Guidance()):
        return None

    def delineate(path, click, _):
        region, searching = region_at(path, click)
        lesion, fitting = timed(lambda: fit_region(region, method).lesion())
        return to_sitk(lesion.mask, lesion.grid), searching + fitting

    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    with redirect_stdout(io.StringIO()):  # the scorer names each refusal; the table counts them
        return runpy.run_path(str(scorer))["score"](folder, delineate)


def markdown(rows):
    return "\n".join("| " + " | ".join(row) + " |" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]])


def dice(results, kind=None):
    return f"{np.mean([r['dice'] for r in results if kind in (None, r['kind'])]):.3f}" if results else "no SUV"


def table(results, methods, sets):
    uniform = ["uniform"] * ("simulated" in sets)
    rows = [["Method", *uniform, *sets, "Refused", "Median s", "Slowest s"]]
    for method in methods:
        seconds = np.array([r["s"] for name in sets for r in results[method, name] or ()])
        done = seconds[np.isfinite(seconds)]
        rows.append(
            [
                f"`{method}`",
                *(dice(results[method, "simulated"], kind) for kind in uniform),
                *(dice(results[method, name]) for name in sets),
                str(len(seconds) - len(done)),
                *(f"{statistic(done):.2f}" if len(done) else "" for statistic in (np.median, np.max)),
            ]
        )
    return markdown(rows)


def table_by_kind(results, methods, name):
    kinds = dict.fromkeys(r["kind"] for method in methods for r in results[method, name] or ())
    return markdown([["Method", *kinds], *([m, *(dice(results[m, name], kind) for kind in kinds)] for m in methods)])


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scorer", type=Path, default=ROOT.parent / "shared" / "tools" / "score.py")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--methods", nargs="+", default=ONE_CLICK, choices=ONE_CLICK, metavar="METHOD")
    parser.add_argument("--sets", nargs="+", default=SETS, metavar="SET")
    parser.add_argument("--jobs", type=int, help="processes; by default one for each core")
    parser.add_argument("--kinds", action="store_true", help="also show the simulated set by kind of lesion")
    args = parser.parse_args(argv)

    keys = [(method, name) for name in args.sets for method in args.methods]
    with Pool(args.jobs) as pool:
        scored = pool.map(score, [(args.scorer, args.data / name, method) for method, name in keys], chunksize=1)
    results = dict(zip(keys, scored, strict=True))
    text = table(results, args.methods, args.sets)
    print(text)
    if args.kinds and "simulated" in args.sets:
        print("", table_by_kind(results, args.methods, "simulated"), sep="\n")
    if (args.methods, args.sets) == (ONE_CLICK, SETS):  # part of the table would pass for the whole
        page = MANUAL.read_text("utf-8")
        MANUAL.write_text(f"{page.partition(START)[0]}{START}\n{text}\n{END}{page.partition(END)[2]}", "utf-8")


if __name__ == "__main__":
    main()
