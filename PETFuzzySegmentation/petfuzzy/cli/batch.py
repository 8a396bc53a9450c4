"""`petfuzzy batch`: the pipeline of `segment` over a table of scans."""

import argparse
import sys
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from ..errors import PetFuzzyError
from .delineation_arguments import add_delineation_arguments, options_from

if TYPE_CHECKING:
    from ..cohort.job import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    columns = "columns case, pet, x, y, z and, if wanted, ct, name, method, truth, truth_roi, unit"
    parser.add_argument("table", type=Path, metavar="COHORT.csv", help=f"a row for each lesion; {columns}")
    parser.add_argument("--encoding", default="utf-8-sig", help="the table's, such as cp1252 (default: UTF-8)")
    parser.add_argument("--unit", help="the unit of images that state none, where the table gives none")
    parser.add_argument("--overwrite", action="store_true", help="do every case again, and keep no earlier results")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--jobs", "-j", type=int, metavar="N", help="processes (default: one for each core)")
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add_delineation_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from ..cohort.batch import run_batch
    from ..cohort.store import SUMMARIES
    from ..cohort.table import read_cohort

    cases = [replace(case, unit=case.unit or args.unit) for case in read_cohort(args.table, args.encoding)]
    if any(path.is_file() and path.samefile(args.table) for path in map(args.out.joinpath, SUMMARIES)):
        raise PetFuzzyError(f"The results would replace the table {args.table.name}. Choose another folder for them.")
    options = options_from(args)
    with ExitStack() as stack:

        @cache
        def bar() -> tqdm:
            """Made on first use, so that a refusal at the start is one line."""
            interval = 0.2 if sys.stderr.isatty() else 10
            return stack.enter_context(tqdm(total=len(cases), unit="case", mininterval=interval))

        def show(outcome: "Outcome") -> None:
            if outcome.problem:
                tqdm.write(f"Case {outcome.case!r} failed: {outcome.problem}", file=sys.stderr)
            bar().update()

        batch = run_batch(
            cases,
            args.out,
            options,
            jobs=args.jobs,
            scheduler=args.scheduler,
            overwrite=args.overwrite,
            on_outcome=show,
        )
    earlier = f" ({batch.reused} by an earlier run)" if batch.reused else ""
    print(f"Cases done: {len(cases) - len(batch.failures)} of {len(cases)}{earlier}. Lesions: {len(batch.rows)}.")
    for method in dict.fromkeys(row["method"] for row in batch.rows if "dice" in row):
        scores = [row["dice"] for row in batch.rows if "dice" in row and row["method"] == method]
        print(f"Mean Dice: {fmean(scores):.3f}, for {method} over the {len(scores)} with a truth.")
    print(f"Wrote {', '.join(batch.files)} in {args.out}")
    return 1 if batch.failures else 0
