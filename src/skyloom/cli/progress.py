"""The terminal during `skyloom run`: Snakemake's events as one bar, or as a few plain lines."""

import logging
import shutil
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent
from tqdm import tqdm

# The records that skyloom logs itself have this attribute, with the work of any jobs that start.
WORK = "skyloom_work"
BAR = "{percentage:3.0f}%|{bar:20}| {elapsed}<{remaining}  {desc}"
PREAMBLE = ("Assuming unrestricted", "Building DAG")
# Snakemake has no event for Ctrl-C, but each of its messages about it has these words.
ON_INTERRUPT = "on user request"
PLAIN_LINES = 5
QUIET_SECONDS = 10  # the least time between two plain lines
POLL_SECONDS = 0.5
FULL_BYTES = 10**6


@dataclass
class Work:
    """The cost of one job, and how far it has got."""

    label: str
    seconds: float
    steps: int
    progress: Path
    """The file to which the job adds a line for each step that it finishes."""
    steps_done: int = 0
    bytes_read: int = 0

    def update(self) -> None:
        """Count the steps that the job has finished since the last call."""
        if self.progress.exists():
            with self.progress.open("rb") as file:
                file.seek(self.bytes_read)
                self.steps_done = min(self.steps, self.steps_done + file.read().count(b"\n"))
                self.bytes_read = file.tell()


class Progress:
    """A bar, or a few plain lines, in which each job is weighted by its estimated cost."""

    def __init__(self, work: dict[int, Work]) -> None:
        self.work = work
        """The work of each job, by Snakemake's number for it."""
        self.running: dict[int, Work] = {}
        self.started = time.monotonic()
        self.last_line = self.started
        self.lines_written = 0
        self.bar = tqdm(
            total=1, bar_format=BAR, disable=None, leave=False, smoothing=0, dynamic_ncols=True
        )
        self._lock = threading.Lock()
        self._is_closed = threading.Event()
        threading.Thread(target=self._follow, daemon=True).start()

    def start(self, job: int) -> None:
        if job in self.work:
            self.running[job] = self.work[job]
            self._show()

    def finish(self, job: int) -> None:
        if job in self.running:
            work = self.running.pop(job)
            work.steps_done = work.steps
            self._show()

    def close(self) -> None:
        with self._lock:
            self._is_closed.set()
            self.bar.close()

    def _follow(self) -> None:
        while not self._is_closed.wait(POLL_SECONDS):
            for work in list(self.running.values()):
                work.update()
            self._show()

    def _show(self) -> None:
        with self._lock:
            if self._is_closed.is_set():
                return
            jobs = self.work.values()
            done = sum(job.seconds * job.steps_done / job.steps for job in jobs)
            fraction = min(1.0, done / sum(job.seconds for job in jobs))
            if self.bar.disable:
                self._write_plain_line(fraction)
            else:
                self.bar.n = fraction
                self.bar.set_description_str(
                    "; ".join(j.label for j in list(self.running.values()))
                )

    def _write_plain_line(self, fraction: float) -> None:
        now = time.monotonic()
        is_time = self.lines_written + 1 <= fraction * (PLAIN_LINES + 1) < PLAIN_LINES + 1
        if is_time and now - self.last_line > QUIET_SECONDS:
            left = tqdm.format_interval((now - self.started) * (1 - fraction) / fraction)
            _write(f"{fraction:.0%} done; about {left} left")
            self.lines_written = int(fraction * (PLAIN_LINES + 1))
            self.last_line = now


class LogHandler(LogHandlerBase):
    """Shows progress, warnings and the first failure. .snakemake/log still gets everything."""

    writes_to_stream = True
    writes_to_file = False
    has_filter = True
    has_formatter = True
    needs_rulegraph = False

    def __post_init__(self) -> None:
        self.progress: Progress | None = None
        self.is_run = False
        self.is_interrupted = False
        self.failures: dict[int, str] = {}
        """The message of each job that has failed. A successful retry removes it."""
        self.errors: list[str] = []
        self.warnings: set[str] = set()

    def emit(self, record: Any) -> None:
        event = getattr(record, "event", None)
        message = record.getMessage()
        if hasattr(record, WORK):
            self._say(message, getattr(record, WORK))
        elif ON_INTERRUPT in message:
            self.is_interrupted = True
        elif event == LogEvent.WORKFLOW_STARTED:
            self.is_run = True
        elif event == LogEvent.JOB_INFO and self.progress:
            self.progress.start(record.jobid)
        elif event == LogEvent.JOB_FINISHED and self.progress:
            self.failures.pop(record.job_id, None)
            self.progress.finish(record.job_id)
        elif event == LogEvent.JOB_ERROR:
            self.failures[record.jobid] = _failure(record)
        elif record.levelno >= logging.ERROR:
            self.errors.append(message)
        elif record.levelno >= logging.WARNING and message not in self.warnings:
            self.warnings.add(message)
            _write(message)
        elif (
            record.levelno == logging.INFO and not self.is_run and not message.startswith(PREAMBLE)
        ):
            _write(message)

    def close(self) -> None:
        self._end_progress()
        if self.is_interrupted:
            # Ctrl-C also ends the running jobs, which Snakemake reports as failures.
            _write("skyloom: interrupted. Run the same command again to continue.")
        elif self.failures:
            first, *others = self.failures.values()
            _write(f"{first}\n{len(others)} more jobs failed." if others else first)
        else:
            for error in dict.fromkeys(self.errors):
                _, mark, own = error.partition("skyloom: ")
                _write((mark + own).rstrip() if mark else error)
        self.is_interrupted = False
        self.failures = {}
        self.errors = []
        super().close()

    def _say(self, message: str, work: dict[int, Work]) -> None:
        self._end_progress()
        _write(message)
        if work:
            self.progress = Progress(work)

    def _end_progress(self) -> None:
        if self.progress:
            self.progress.close()
            self.progress = None


def _failure(record: Any) -> str:
    """Describe why a job failed, and give the path of its log."""
    if not record.log:
        return f"skyloom: the rule {record.rule_name} failed"
    log = Path(record.log[0])
    text = log.read_text(encoding="utf-8", errors="replace") if log.is_file() else ""
    _, mark, own = text.partition("skyloom: ")
    if mark:
        cause = own.strip()
    elif "Traceback" in text:
        cause = f"a job failed with {text.strip().splitlines()[-1]}"
    elif log.parent.is_dir() and shutil.disk_usage(log.parent).free < FULL_BYTES:
        cause = "cannot write: No space left on device. Free some disk space, and run again"
    else:
        cause = record.rule_msg or "a job was killed, perhaps because it ran out of memory"
    return f"skyloom: {cause}\nLog: {', '.join(record.log)}"


def _write(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
