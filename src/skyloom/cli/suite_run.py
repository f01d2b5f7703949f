"""A run under Snakemake: what happens at each stage of Snakemake's work."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from snakemake.logging import logger

from skyloom.cli.launch import collect_garbage_rarely
from skyloom.cli.progress import WORK, Work
from skyloom.cli.run import Run
from skyloom.engine.batches import Batch
from skyloom.engine.job_files import PROCESS_VARIABLE, job_file_path, progress_path
from skyloom.engine.processes import JobServer
from skyloom.engine.runs import running
from skyloom.engine.snakemake import internals
from skyloom.engine.snakemake.planned_jobs import PlannedJobs
from skyloom.io.downloads.cache import describe_downloads
from skyloom.settings.project import Project
from skyloom.suite import make_plan


class SuiteRun:
    """Plans a suite, and attaches itself to a workflow. The rules get their files from `jobs`."""

    def __init__(self, workflow: Any, rules: Any, project: Project) -> None:
        collect_garbage_rarely()
        self.workflow = workflow
        # On macOS, the system's libraries do not survive a fork.
        self._server = JobServer() if sys.platform == "linux" else None
        self.run = Run(project, _say)
        studies = list(project.suite.studies)
        self.jobs = PlannedJobs(workflow, rules, self.run.plan.graph, self.run.folder, studies)
        self._lock = ExitStack()
        self._is_plan_complete = False
        internals.leave_to_user(workflow, self.jobs.owns, self.jobs.is_unplanned)
        internals.leave_bookkeeping_to_receipts(workflow, self.jobs.owns)
        internals.before_jobs_start(workflow, self.jobs.owns, self._before_jobs_start)
        internals.before_dag(workflow, self._before_dag)
        internals.around_run(workflow, self._running)

    @contextmanager
    def _running(self) -> Iterator[None]:
        with self._lock:
            if self._server:
                self._lock.callback(self._server.close)
            has_succeeded = False
            try:
                yield
                has_succeeded = internals.runs_jobs(self.workflow)
            finally:
                if self.run.batches or has_succeeded:
                    _say(*self.run.closing_lines())

    def _before_dag(self, trial_graph: Callable[[], list[Any]]) -> None:
        # Beside another module, this is called again for that module's trial graph.
        if not self._is_plan_complete:
            self._complete_plan()
            self._is_plan_complete = True
        if internals.is_run(self.workflow):
            self.jobs.form_batches(trial_graph)

    def _complete_plan(self) -> None:
        run = self.run
        if internals.runs_jobs(self.workflow):
            self._start()
        elif run.plan.downloads:
            _say(f"A run would first download {describe_downloads(run.plan.downloads)}.")
        if any(internals.forced(self.workflow)):
            run.plan = make_plan(run.project, afresh=True)
        self.jobs.use(run.plan.graph)
        if internals.is_run(self.workflow):
            _say(*run.plan.graph.remarks.messages())

    def _start(self) -> None:
        """Take the lock, and download what is missing, since keys need every input's content."""
        internals.refuse_unsupported_options(self.workflow)
        self._lock.enter_context(running(self.run.project.places))
        if internals.runs_locally(self.workflow):
            self.run.memory_mb = self.jobs.local_memory_mb
            internals.limit_memory(self.workflow, self.run.memory_mb)
            os.environ[PROCESS_VARIABLE] = str(os.getpid())
        if self._server:
            internals.replace_shell(self.workflow, self.jobs.owns, self._server.run)
        self.run.download(internals.has_targets(self.workflow))
        self.run.plan.graph.facts.save()

    def _before_jobs_start(self, names: set[str]) -> None:
        """Prepare all of skyloom's jobs before the first, and any that a checkpoint adds later."""
        prepared = self.run.batches
        if prepared and prepared.keys() >= names:
            return
        is_first = not prepared
        batches = self.jobs.batches_to_run()
        self.run.prepare([batch for batch in batches.values() if batch.name not in prepared])
        if batches and is_first:
            self._announce(batches)

    def _announce(self, batches: dict[int, Batch]) -> None:
        """Print the opening line, and give the progress bar the cost of each job."""
        work = {}
        for number, batch in batches.items():
            progress = progress_path(job_file_path(self.run.folder, batch.name))
            work[number] = Work(batch.label, batch.cpu_seconds, len(batch.steps), progress)
        steps = sum(len(batch.steps) for batch in batches.values())
        opening = f"Suite {self.run.project.suite.name}: {steps} steps in {len(work)} jobs"
        logger.info(opening, extra={WORK: work})


def _say(*lines: str) -> None:
    for line in lines:
        logger.info(line, extra={WORK: {}})
