"""Runs every case of a cohort, and gathers the results."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from .. import progress
from ..errors import PetFuzzyError
from ..pipeline import Options
from ..report import charts
from .job import Job, Outcome, run_job
from .store import Store, digest, folder_names
from .summary import write_summaries
from .table import Case
from .workers import dask_client, on_cores, on_dask


@dataclass(frozen=True)
class Batch:
    rows: list[dict[str, Any]]  # of lesions.csv, in the table's order
    failures: dict[str, str]  # case → why
    reused: int  # cases that an earlier run had done
    files: list[str]  # the summaries


def run_batch(
    cases: Sequence[Case],
    folder: str | Path,
    options: Options | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    on_outcome: Callable[[Outcome], object] | None = None,
) -> Batch:
    """Run the cases on `jobs` processes (by default one for each core), or on a Dask `scheduler`.

    Cases that `folder` holds from the same inputs are not done again, unless `overwrite` is set. Workers are spawned,
    so a script must make this call under `if __name__ == "__main__":`.
    """
    if jobs is not None and jobs < 1:
        raise PetFuzzyError("The number of jobs must be at least 1.")
    options, store = options or Options(), Store(Path(folder).resolve(), overwrite)
    names = folder_names([case.name for case in cases])
    work = [Job(case, name, store, options) for case, name in zip(cases, names, strict=True)]
    outcomes: dict[str, Outcome] = {}
    key = digest([cases, asdict(options)])
    with (
        ThreadPoolExecutor(1) as meanwhile,
        dask_client(scheduler) if scheduler else nullcontext() as client,
        closing(on_dask(run_job, work, client) if client else on_cores(run_job, work, jobs)) as results,
    ):
        store.open(key)
        if options.report and any(row.truth for case in cases for row in case.rows):
            meanwhile.submit(charts.load)  # beside the cases, not after them with every other core idle
        for job, outcome in results:
            outcome = outcome or Outcome(job.case.name, problem="Its process died, perhaps for lack of memory.")
            outcomes[job.case.name] = outcome
            progress.report("Outlining the cohort", len(outcomes) / len(work))
            if on_outcome:
                on_outcome(outcome)
    ordered = [outcomes[case.name] for case in cases]
    rows = [row for outcome in ordered for row in outcome.rows]
    failures = {outcome.case: outcome.problem for outcome in ordered if outcome.problem}
    with store.scratch() as scratch:
        write_summaries(scratch, rows, failures, options.report, options.anonymous)
        files = sorted(path.name for path in scratch.iterdir())
        for name in files:
            store.publish(scratch / name, name, key)
    store.clear_scratch()
    return Batch(rows, failures, sum(outcome.reused for outcome in ordered), files)
