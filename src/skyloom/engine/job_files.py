"""The files that pass between a run and its jobs, so that no job reads the suite or plans again.

A job file is a pickled batch. Only the run that wrote it reads it, from a folder that other users
cannot open. Beside it, the job lists each step that it has finished.
"""

import json
import os
import pickle
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic_core import SchemaValidator, core_schema

from skyloom.engine.batches import Batch
from skyloom.engine.receipts import TEXT, TEXTS
from skyloom.errors import InputError
from skyloom.io.digests import read_cache, short_digest, write_cache

LONE_STEPS = "lone-steps.json"
PROCESS_VARIABLE = "SKYLOOM_RUN_PROCESS"  # tells the jobs of a local run which process it is
_progress = SchemaValidator(core_schema.tuple_schema([TEXT, TEXTS]))


def job_file_path(run_folder: Path, name: str) -> Path:
    """The path of a job file. Its name is a digest, so no user's text reaches a command line."""
    return run_folder / f"{short_digest(name)}.job"


def write_job_file(run_folder: Path, batch: Batch) -> None:
    """Store a batch for its job to read."""
    run_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    job_file_path(run_folder, batch.name).write_bytes(pickle.dumps(batch))


def read_job_file(path: Path) -> Batch:
    """Load a batch that this run has stored."""
    return pickle.loads(path.read_bytes())


def write_lone_steps(run_folder: Path, batches: Iterable[Batch]) -> None:
    """Store the names of the steps that have jobs of their own, by rule."""
    names: dict[str, list[str]] = {}
    for batch in batches:
        if len(batch.steps) == 1:
            names.setdefault(batch.rule, []).append(batch.name)
    write_cache(run_folder / LONE_STEPS, names)


def read_lone_steps(run_folder: Path) -> dict[str, list[str]]:
    """Load what `write_lone_steps` stored. A missing or damaged file counts as empty."""
    return read_cache(run_folder / LONE_STEPS)


def done_path(run_folder: Path, name: str) -> Path:
    """The path of the empty file that is a batch's only output in Snakemake's graph."""
    return run_folder / f"{name}.done"


def progress_path(job_file: Path) -> Path:
    """The path of the file in which a job lists its finished steps."""
    return job_file.with_suffix(".progress")


def record_finished(job_file: Path, step: str, findings: Sequence[str]) -> None:
    """Add a step and its warnings to the job's list of finished steps."""
    with progress_path(job_file).open("a", encoding="utf-8") as file:
        file.write(json.dumps([step, findings]) + "\n")


def read_finished(job_file: Path) -> dict[str, list[str]]:
    """Read the warnings of each step that the job has finished, by the step's name."""
    path = progress_path(job_file)
    text = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
    finished: dict[str, list[str]] = {}
    for line in text.splitlines():
        with suppress(ValueError):  # a kill may have cut a line short
            step, findings = _progress.validate_python(json.loads(line))
            finished[step] = findings
    return finished


def check_run_is_alive(job_file: Path) -> None:
    """Raise an error if the run that started a job has ended.

    The next run removes the job files of a dead one, so jobs on other hosts notice it too.
    """
    process = os.environ.get(PROCESS_VARIABLE)
    if not job_file.exists() or (process and not _is_alive(int(process))):
        raise InputError("the run that started this job has ended, so its output is discarded")


def _is_alive(process: int) -> bool:
    try:
        os.kill(process, 0)
    except (ProcessLookupError, PermissionError):  # Another user's process is not this run.
        return False
    return True
