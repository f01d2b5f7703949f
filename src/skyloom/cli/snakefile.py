"""The entry point that the Snakefile calls."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skyloom.engine.places import Places
from skyloom.engine.snakemake import internals
from skyloom.engine.snakemake.rule_jobs import RuleJobs
from skyloom.errors import InputError

# Tells the Snakemake of each cluster job where the job files are.
RUNS_VARIABLE = "SKYLOOM_RUNS"
_opened: dict[tuple[int, str], RuleJobs] = {}


def open_jobs(workflow: Any, rules: Any, config: Mapping[str, Any]) -> RuleJobs:
    """Return the object `jobs` for the Snakefile.

    A module's Snakefile is read again for each `use rule`, and gets the same object each time.
    """
    module = internals.module_name(workflow)
    if (id(workflow), module) not in _opened:
        with internals.without_tracebacks():
            internals.check_module(workflow)
            # Another Snakemake wraps each cluster job, and each of a user's `run:` blocks.
            if workflow.is_main_process:
                jobs = _planned_jobs(workflow, rules, config, module)
            else:
                jobs = _cluster_jobs(workflow, module)
        _opened[id(workflow), module] = jobs
    return _opened[id(workflow), module]


def _planned_jobs(workflow: Any, rules: Any, config: Mapping[str, Any], module: str) -> RuleJobs:
    # These imports are slow, and a cluster job does not need them.
    from skyloom.cli.suite_config import configured_project
    from skyloom.cli.suite_run import SuiteRun

    project = configured_project(workflow, config)
    places = project.places
    for (owner, _), other in _opened.items():
        if owner == id(workflow) and other.places.work.resolve() == places.work.resolve():
            raise InputError(
                f"two Snakemake modules use the work folder {places.work}, so their rules would "
                "clash; give one of them `folders: {work: ...}`"
            )
    jobs = SuiteRun(workflow, rules, project).jobs
    runs = json.loads(os.environ.get(RUNS_VARIABLE, "{}"))
    folders = [places.results, places.work, places.cache, jobs.run_folder]
    runs[module] = {"folders": list(map(str, folders)), "studies": jobs.studies}
    os.environ[RUNS_VARIABLE] = json.dumps(runs)
    return jobs


def _cluster_jobs(workflow: Any, module: str) -> RuleJobs:
    run = json.loads(os.environ[RUNS_VARIABLE])[module]
    results, work, cache, run_folder = map(Path, run["folders"])
    jobs = RuleJobs(workflow, Places(results, work, cache), run_folder, run["studies"])
    internals.leave_bookkeeping_to_receipts(workflow, jobs.owns)
    return jobs
