"""Making intermediates in the calling process, in a folder that many processes may share."""

import os
import shutil
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from skyloom.engine.graph import Graph
from skyloom.engine.job import Jobs
from skyloom.engine.specs import Stored
from skyloom.engine.steps import Step
from skyloom.errors import InputError
from skyloom.io.atomic import TOKEN
from skyloom.io.disk_space import Need, check_room
from skyloom.io.locks import holding

LIMIT_VARIABLE = "SKYLOOM_CACHE_GB"
DEFAULT_GB = 20
SPARED_SECONDS = 600  # Another process may still be reading a folder that was used this recently.
QUIET_SECONDS = 3  # Less work than this shows no progress bar.
KEYED = f"*{TOKEN}"


def provide(graph: Graph, part: object, threads: int) -> None:
    """Make whatever is missing of the files that a spec, or a part of one, refers to."""
    files = graph.keys.summarise(part).files
    wanted = [graph.steps[file.step] for file in files if isinstance(file, Stored)]
    graph.look_again()
    _mark_as_used(graph, wanted)
    steps = graph.pending(wanted)
    if not steps:
        return
    needed_mb = sum(step.cost.disk_mb for step in steps)
    check_room([Need("intermediate files", needed_mb, graph.places.work, "SKYLOOM_CACHE")])
    for step in _with_progress(steps):
        if step.places.work != graph.places.work:
            raise InputError(
                f"{step.path} has been removed since the sky was loaded; load it again"
            )
        _mark_as_used(graph, graph.needs(step))
        with _lock_folder(step.path):
            if not graph.is_intact_now(step):
                step.spec.run_batch(Jobs([step], threads, graph.places.log_of(step.rule)))
    graph.facts.save()
    _mark_as_used(graph, wanted)
    trim(graph.places.work, _cache_limit_gb())


def trim(work: Path, limit_gb: float) -> None:
    """Remove the intermediates that have gone unused longest, until the rest fit the limit."""
    found = []
    for folder in work.glob(f"*/{KEYED}"):
        with suppress(OSError):  # another process has removed it
            size = sum(file.stat().st_size for file in folder.iterdir())
            found.append((folder.stat().st_mtime, size, folder))
    excess = sum(size for _, size, _ in found) - 1e9 * limit_gb
    for used, size, folder in sorted(found):
        if excess <= 0 or used > time.time() - SPARED_SECONDS:
            break
        shutil.rmtree(folder, ignore_errors=True)
        excess -= size


def _lock_folder(folder: Path) -> ExitStack:
    """Wait until no other process is working in the folder, and return its lock."""
    lock = ExitStack()
    try:
        lock.enter_context(holding(folder / ".build.lock"))
    except OSError as error:
        raise InputError(
            f"cannot write in {folder}: {error.strerror}; set SKYLOOM_CACHE to a folder of your own"
        ) from None
    return lock


def _cache_limit_gb() -> float:
    try:
        return float(os.environ.get(LIMIT_VARIABLE) or DEFAULT_GB)
    except ValueError:
        raise InputError(f"{LIMIT_VARIABLE} must be a number of GB, with no unit") from None


def _mark_as_used(graph: Graph, steps: Iterable[Step]) -> None:
    for step in steps:
        if step.places.work == graph.places.work:
            with suppress(OSError):
                os.utime(step.path)


def _with_progress(steps: list[Step]) -> Iterable[Step]:
    total = sum(step.cost.cpu_seconds for step in steps)
    if total < QUIET_SECONDS:
        yield from steps
        return
    from tqdm import tqdm  # slow to import

    with tqdm(total=total, bar_format="skyloom: {desc} {percentage:.0f}% [{elapsed}]") as bar:
        for step in steps:
            bar.set_description_str(f"{step.rule} {step.label}")
            yield step
            bar.update(min(step.cost.cpu_seconds, total - bar.n))
