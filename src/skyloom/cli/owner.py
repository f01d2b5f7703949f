"""Stop two suite files with the same `name` from writing to the same results folder."""

import os
from pathlib import Path

from skyloom.errors import InputError
from skyloom.io.atomic import write_text
from skyloom.settings.catalogue import CONFIG
from skyloom.settings.project import Project
from skyloom.suite import open_project

SHIPPED = "shipped suite "
MAX_PATH = 4096


def check_owner(project: Project) -> None:
    """Raise an error if the folder of results belongs to another suite file."""
    record = _record(project)
    if project.is_stored or not record.exists():
        return
    recorded = record.read_text(encoding="utf-8", errors="replace").rstrip("\n")
    if not recorded.isprintable() or len(recorded) > MAX_PATH:
        raise InputError(
            f"{record} is damaged. It records which suite file writes to this results folder; "
            f"delete it to use the folder for {project.path}"
        )
    if recorded.startswith(SHIPPED):
        owner = CONFIG / "suites" / f"{recorded.removeprefix(SHIPPED)}.yaml"
        shown = f"the {recorded}"
    else:
        owner = (project.places.results.resolve() / recorded).resolve()
        shown = os.path.relpath(owner)
    if recorded != _name_of(project) and _still_claims(owner, project):
        raise InputError(
            f"{project.places.results} holds the results of {shown}; give "
            f"{project.path} another 'name', or delete {record} to reuse the folder"
        )


def record_owner(project: Project) -> None:
    """Record that the folder of results belongs to this suite file."""
    if not project.is_stored:
        write_text(_record(project), _name_of(project))


def _record(project: Project) -> Path:
    return project.places.receipts / "owner"


def _name_of(project: Project) -> str:
    """The suite's path relative to the results, so that both may be moved together."""
    path = project.path.resolve()
    if path.is_relative_to(CONFIG):
        return SHIPPED + path.stem
    return os.path.relpath(path, project.places.results.resolve())


def _still_claims(path: Path, project: Project) -> bool:
    """Whether the recorded suite file still exists and still has the same name."""
    if not path.is_file():
        return False
    try:
        return open_project(path).suite.name == project.suite.name
    except InputError:  # a Snakefile, or a suite that is being edited
        return True
