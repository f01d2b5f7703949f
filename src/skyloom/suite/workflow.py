"""What the Snakefile needs to know: a plan, put in Snakemake's terms.

Keys, not dates, decide what is up to date (see `steps`), so a finished job's inputs are all
`ancient`. A result that the plan finds outdated gets one more input: a stamp made just now.
"""

import os
import re
import secrets
import sys
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from snakemake.io import ancient

from skyloom.errors import InputError
from skyloom.files.atomic import read_json, remove_partial_files, write_text
from skyloom.suite.catalogue import SUITE_VARIABLE, WORKFLOW
from skyloom.suite.costs import Cost
from skyloom.suite.lock import lock
from skyloom.suite.orders import log_folder, order_path, write_order

if TYPE_CHECKING:
    from skyloom.suite.plan import Plan

# Tell the Snakemake of each cluster job where the orders are.
WORK_VARIABLE, RESULTS_VARIABLE = "SKYLOOM_RUN_WORK", "SKYLOOM_RUN_RESULTS"
TIME_MARGIN, MINIMUM_MINUTES = 4, 5
SNAKEMAKE_MB = 300  # what a cluster job spends on the two Snakemakes that wrap it


class Jobs:
    """The view from a cluster job, which knows its own order and nothing else."""

    def __init__(self, work: Path, results: Path, on_cluster: bool) -> None:
        self.work, self.results, self.on_cluster = work, results, on_cluster
        self.logs = log_folder(work, results)
        self.targets: list[str] = []
        self.sums = ".+"
        """Matches the maps that are sums of others."""

    def describe(self, name: str) -> tuple[str, Cost]:
        order = read_json(order_path(self.work, self.results, name))
        return order["rule"], Cost(**order["cost"])

    def inputs(self, wildcards: Any) -> list[Any]:
        return []

    def start(self) -> None:
        """Called once, before the first job."""

    def command(self, wildcards: Any) -> list[str]:
        script = WORKFLOW / "scripts" / f"{self.describe(wildcards.step)[0]}.py"
        return [
            sys.executable,
            "-P",
            str(script),
            str(order_path(self.work, self.results, wildcards.step)),
        ]

    def threads(self, wildcards: Any) -> int:
        return self.describe(wildcards.step)[1].threads

    def memory(self, wildcards: Any, attempt: int) -> int:
        """In MB; half as much again at each retry."""
        needed = self.describe(wildcards.step)[1].memory_mb + SNAKEMAKE_MB * self.on_cluster
        return ceil(needed * 1.5 ** (attempt - 1))

    def runtime(self, wildcards: Any, threads: int, attempt: int) -> int:
        """In minutes; twice as long at each retry."""
        seconds = self.describe(wildcards.step)[1].cpu_seconds / threads**0.8
        return ceil((MINIMUM_MINUTES + TIME_MARGIN * seconds / 60) * 2 ** (attempt - 1))


class PlannedJobs(Jobs):
    """The view from the run itself."""

    def __init__(self, plan: "Plan", workflow: Any, forced: bool) -> None:
        places = plan.project.places
        super().__init__(places.work, places.results, workflow.non_local_exec)
        self.plan, self.workflow, self.steps = plan, workflow, plan.graph.steps
        self.targets = [str(step.output) for step in plan.results]
        sums = [re.escape(step.name) for step in plan.results if step.rule == "sum_maps"]
        self.sums = "|".join(sums) or "(?!)"

        pending = list(self.steps.values()) if forced else plan.pending()
        self.due = set(pending)
        self.downloads = [step for step in pending if step.rule == "fetch"]
        self.stamp = places.work / "outdated"
        if plan.reasons:
            write_text(self.stamp, secrets.token_hex())
        for step in self.downloads:
            step.output.unlink(missing_ok=True)
        os.environ[WORK_VARIABLE], os.environ[RESULTS_VARIABLE] = str(self.work), str(self.results)

    def describe(self, name: str) -> tuple[str, Cost]:
        return self.steps[name].rule, self.steps[name].cost

    def inputs(self, wildcards: Any) -> list[Any]:
        step = self.steps[wildcards.step]
        if step not in self.due:
            # It must not be dragged along when an intermediate that was deleted is made again.
            kept = (need for need in step.needs if need not in self.due and need.output.exists())
            return [ancient(str(need.output)) for need in kept]
        # No computing starts until every download has succeeded.
        is_first = step.rule != "fetch" and self.due.isdisjoint(step.needs)
        paths = [
            str(need.output) for need in (*step.needs, *step.after, *self.downloads * is_first)
        ]
        return [*paths, str(self.stamp)] if step in self.plan.reasons else paths

    def start(self) -> None:
        due = [
            self.steps[job.wildcards.step] for job in self.workflow.dag.needrun_jobs() if job.output
        ]
        for folder in {path.parent for step in due for path in (step.output, step.record)}:
            remove_partial_files(folder)
        for step in due:
            write_order(step, self.plan.project.places)


def open_jobs(workflow: Any) -> Jobs:
    if not workflow.is_main_process:
        return Jobs(Path(os.environ[WORK_VARIABLE]), Path(os.environ[RESULTS_VARIABLE]), True)
    try:
        return _plan_jobs(workflow)
    except (InputError, OSError) as error:
        print(f"skyloom: {error}", file=sys.stderr, flush=True)
        # Snakemake would answer an exception, even SystemExit, with a traceback.
        os._exit(2)


def _plan_jobs(workflow: Any) -> PlannedJobs:
    from skyloom.suite.limits import check_memory, check_network, memory_limit_mb
    from skyloom.suite.plan import make_plan
    from skyloom.suite.project import open_project

    files = workflow.config_settings.configfiles
    if len(files) > 1:
        raise InputError("a suite is one file; give one --configfile")
    suite = files[0] if files else os.environ.get(SUITE_VARIABLE, "demo")
    project = open_project(suite, dict(workflow.config_settings.config or {}))

    executing = workflow.executor_plugin is not None and not workflow.dryrun
    if executing:
        workflow.skyloom_lock = lock(project.places.work)
    dag = workflow.dag_settings
    forced = bool(dag and (dag.forceall or dag.forcerun or dag.forcetargets))
    plan = make_plan(project, fetch=executing, afresh=forced)
    if executing:
        limit = None
        if workflow.local_exec:
            limit = workflow.resource_settings.resources.get("mem_mb")
            limit = int(getattr(limit, "value", limit) or memory_limit_mb())
            workflow.register_resource("mem_mb", limit)
        check_network([step for step in plan.pending() if step.rule == "fetch"])
        check_memory(plan, limit)
    return PlannedJobs(plan, workflow, forced)
