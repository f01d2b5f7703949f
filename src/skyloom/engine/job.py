"""What a job sees of its step, and how the files that it makes are delivered."""

import resource
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import numpy as np

from skyloom.engine.job_files import (
    check_run_is_alive,
    done_path,
    read_finished,
    read_job_file,
    record_finished,
)
from skyloom.engine.keys import Files, Keys
from skyloom.engine.receipts import Receipt, digest_of_checksums
from skyloom.engine.specs import InputFile, Spec, Stored
from skyloom.engine.steps import Step
from skyloom.io.arrays import DiskArray, new_array, save_array
from skyloom.io.atomic import partial_path, write_json
from skyloom.io.digests import file_crc, file_digest, signature
from skyloom.sphere.grid import Array

S = TypeVar("S", bound=Spec)


class Job:
    """What a spec's `run` is given: where to write its files, its threads, and its log."""

    def __init__(self, step: Step, receipt: Receipt, threads: int, log: Path) -> None:
        self.name = step.name
        self.places = step.places
        self.receipt = receipt
        self.threads = threads
        self.output = partial_path(step.path)
        """Where a result is to be written. It takes its own name once the job has succeeded."""
        self._step = step
        self._log = log

    def path(self, name: str) -> Path:
        """The path at which to write one of the files that the spec `makes`."""
        return self._step.path_of(name)

    def save(self, name: str, values: Array) -> None:
        """Write an array as the file NAME.npy."""
        save_array(self.path(f"{name}.npy"), values)

    def save_json(self, name: str, content: Any) -> None:
        """Write a value as the file NAME.json."""
        write_json(self.path(f"{name}.json"), content)

    def new_array(
        self, name: str, shape: tuple[int, int], dtype: Any = np.float32
    ) -> AbstractContextManager[DiskArray]:
        """Create the file NAME.npy as an array on disk, for a `with` block to fill."""
        return new_array(self.path(f"{name}.npy"), shape, dtype)

    def provenance_of(self, parts: Any) -> Receipt:
        """Collect the notes and input files that come with some parts of the spec."""
        return _inherited_receipt(self._step, Keys().summarise(parts).files, Stored.receipt)

    def log(self, message: str) -> None:
        """Add a line to the job's log."""
        self._log.parent.mkdir(parents=True, exist_ok=True)
        with self._log.open("a", encoding="utf-8") as file:
            print(f"{self._step.label}: {message}", file=file)

    def note(self, message: str) -> None:
        """Record a note for the user, which every map that is made from this step inherits."""
        self.log(message)
        if message not in self.receipt.notes:
            self.receipt.notes.append(message)

    def warn(self, message: str) -> None:
        """Record a warning, which the terminal shows at the end of the run."""
        self.log(message)
        if message not in self.receipt.findings:
            self.receipt.findings.append(message)


class Jobs(Generic[S]):
    """The steps of a batch, for a job that shares work among them. They may run in any order."""

    def __init__(
        self, steps: Sequence[Step], threads: int, log: Path, job_file: Path | None = None
    ) -> None:
        self.specs = [cast(S, step.spec) for step in steps]
        self.threads = threads
        self.current: Job | None = None
        self._steps = {id(step.spec): step for step in steps}
        self._log = log
        self._job_file = job_file
        # The steps of a batch have many inputs in common.
        self._receipt_of = lru_cache(64)(Stored.receipt)
        self._wall_clock = time.perf_counter()
        # A process of its own is charged with its start-up too.
        self._cpu_clock = 0.0 if job_file else time.process_time()

    @contextmanager
    def making(self, spec: S) -> Iterator[Job]:
        """Make one step in a `with` block. Its files are kept even if a later step fails."""
        step = self._steps[id(spec)]
        _check_inputs(step)
        receipt = _inherited_receipt(step, step.inputs, self._receipt_of)
        job = Job(step, receipt, self.threads, self._log)
        self.current = job
        try:
            yield job
            _check_inputs(step)
            self._charge(job.receipt)
            self._deliver(job, step)
        except BaseException:
            job.output.unlink(missing_ok=True)
            raise

    def _charge(self, receipt: Receipt) -> None:
        """Record all the time since the previous step, so that shared work is counted once."""
        receipt.threads = self.threads
        receipt.seconds = time.perf_counter() - self._wall_clock
        receipt.cpu_seconds = time.process_time() - self._cpu_clock
        receipt.memory_mb = _peak_memory_mb()
        self._wall_clock += receipt.seconds
        self._cpu_clock += receipt.cpu_seconds

    def _deliver(self, job: Job, step: Step) -> None:
        receipt = job.receipt
        for name in step.spec.makes:
            receipt.outputs[name] = file_crc(job.path(name)), signature(job.path(name))
        if step.is_result:
            receipt.sha256 = receipt.sha256 or file_digest(job.output)
        else:
            receipt.history.append(f"{step.rule}/{step.name}")
        if self._job_file:
            check_run_is_alive(self._job_file)
        if step.is_result:
            # The receipt goes first, so that after a kill the result is not taken for a user's.
            receipt.write(step.receipt_path)
            job.output.replace(step.path)
            receipt.signature = signature(step.path)
        receipt.write(step.receipt_path)
        if self._job_file:
            record_finished(self._job_file, step.name, receipt.findings)


def run_job_file(job_file: Path, threads: int) -> None:
    """Do the steps of a job file. A retry skips those that an earlier attempt finished."""
    check_run_is_alive(job_file)
    batch = read_job_file(job_file)
    first = batch.steps[0]
    finished = read_finished(job_file)
    kept = {s for s in batch.steps if s.name in finished and all(map(Path.exists, s.files))}
    steps = [step for step in batch.steps if step not in kept]
    log = first.places.log_of(batch.name)
    jobs = Jobs[Any](steps, threads, log, job_file)

    def show_warning(message: Any, *_: Any) -> None:
        if jobs.current:
            jobs.current.warn(f"Warning in {batch.rule}: {message}")

    with warnings.catch_warnings():
        warnings.showwarning = show_warning  # type: ignore[assignment]
        if steps:
            first.spec.run_batch(jobs)
    if len(batch.steps) > 1:
        done_path(job_file.parent, batch.name).touch()
    if log.is_file() and not log.stat().st_size:
        log.unlink()


def _inherited_receipt(step: Step, files: Files, read: Callable[[Stored], Receipt]) -> Receipt:
    """Start a step's receipt with the notes, input files and history of the files that it reads."""
    by_step = {file.step: file for file in files if isinstance(file, Stored)}
    earlier = [read(file) for file in by_step.values()]
    receipt = Receipt(step.rule, step.key, facets=step.facets)
    receipt.notes = list(dict.fromkeys(note for each in earlier for note in each.notes))
    receipt.history = list(dict.fromkeys(name for each in earlier for name in each.history))
    receipt.drawn_on = digest_of_checksums(each.sha256 for each in earlier if each.sha256)
    for each in earlier:
        for name, sha256 in each.inputs.items():
            receipt.add_input(name, sha256)
    for file in files:
        if isinstance(file, InputFile):
            receipt.add_input(file.name, str(file.sha256))
    return receipt


def _check_inputs(step: Step) -> None:
    for file in step.inputs:
        file.check_unchanged()


def _peak_memory_mb() -> float:
    # On Linux, getrusage would report the parent's peak if that was higher.
    status = Path("/proc/self/status")
    if status.exists():
        return float(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024e-6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1e-6
