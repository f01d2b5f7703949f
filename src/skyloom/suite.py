"""Opening a suite and planning it, with every study that skyloom has."""

import json
import pkgutil
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import Field, create_model

from skyloom import studies
from skyloom.io.downloads.cache import fetch_all, fetch_optional
from skyloom.io.text import read_yaml
from skyloom.planning.plan import Plan, plan_maps
from skyloom.planning.summary.results import plan_summary
from skyloom.settings.catalogue import find
from skyloom.settings.project import Project, project_of
from skyloom.settings.suite import Suite

STUDIES = [module.name for module in pkgutil.iter_modules(studies.__path__) if module.ispkg]


def open_project(suite: str | Path, overrides: Mapping[str, Any] | None = None) -> Project:
    """Read and check a suite, given as a path or the name of a shipped one."""
    path = find("suite", str(suite), Path())
    written = read_yaml(path, sections=STUDIES)
    content = {key.lower(): value for key, value in written.items()}
    return project_from({"name": path.stem, **content, **(overrides or {})}, path)


def project_from(content: Mapping[str, Any], path: Path) -> Project:
    return project_of(FullSuite.parse(content, path), path)


def make_plan(project: Project, *, afresh: bool = False) -> Plan:
    """Check everything that can be checked, and lay out the steps. Nothing is computed.

    `afresh` plans every step in full, even where its result is up to date, for a run that may be
    told to force it.
    """
    plan = plan_maps(project, afresh)
    sections = []
    for name, settings in project.suite.studies.items():
        # Imported only now, so that a suite with no study pays nothing for them.
        from skyloom.studies.study import Study

        planner = import_module(f"skyloom.studies.{name}.plan")
        sections.append(planner.plan(Study(name, plan), settings))
    plan_summary(plan, sections)
    return plan


def with_downloads(plan: Plan) -> tuple[Plan, int]:
    """Fetch what a plan lacks, and plan again. Also returns how many files came."""
    count = 0
    # A measured band may reach maps of a table that the nominal one did not.
    while plan.downloads:
        fetch_all(plan.downloads)
        count += len(plan.downloads)
        plan = make_plan(plan.project)
    optional = fetch_optional(plan.context.finder.optional_downloads)
    return make_plan(plan.project) if optional else plan, count + optional


def json_schema() -> str:
    """For editors. It describes the long form of each value; the shorthands are not in it."""
    return json.dumps(FullSuite.model_json_schema(), indent=1)


def _suite_class() -> type[Suite]:
    keys: dict[str, Any] = {}
    for name in STUDIES:
        settings = import_module(f"skyloom.studies.{name}.settings").SETTINGS
        keys[name] = settings | None, Field(None, description=settings.__doc__)
    return create_model("FullSuite", __base__=Suite, __doc__="A suite file.", **keys)


FullSuite = _suite_class()


if __name__ == "__main__":
    print(json_schema())
