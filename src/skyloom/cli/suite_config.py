"""Which suite a Snakefile means, from Snakemake's `config`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skyloom.cli.launch import SUITE_VARIABLE
from skyloom.engine.places import PACKAGE, WORKFLOW
from skyloom.engine.snakemake import internals
from skyloom.errors import InputError
from skyloom.settings.project import Project
from skyloom.suite import STUDIES, open_project, project_from


def configured_project(workflow: Any, config: Mapping[str, Any]) -> Project:
    """Open the suite that `config` names or holds.

    skyloom reads a configuration file again itself, because Snakemake's YAML turns 030 into 24.
    """
    config = dict(config)
    if "suite" in config:
        return open_project(config.pop("suite"), _without_blanks(config))

    files = internals.config_files(workflow, config)
    if files:
        if len(files) > 1:
            raise InputError("a suite must be a single file; give only one --configfile")
        ((path, loaded),) = files.items()
        changes = {key: value for key, value in config.items() if loaded.get(key) != value}
        return open_project(path, _without_blanks(changes))

    snakefile = Path(workflow.main_snakefile)
    if snakefile.resolve().parent in (WORKFLOW, PACKAGE / "workflow"):
        return open_project(os.environ.get(SUITE_VARIABLE, "demo"), _without_blanks(config))
    if not config:
        raise InputError(
            "no suite was given; give the module `config: {'suite': 'suite.yaml'}`, or the "
            "suite's own keys"
        )
    # Its paths start from the working folder, as those of any rule do.
    return project_from({"name": "skyloom", **_without_blanks(config)}, Path(snakefile.name))


def _without_blanks(config: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the keys that have no value, as in a file. A study with no value gets its defaults."""
    return {
        key: {} if value is None else value
        for key, value in config.items()
        if value is not None or key in STUDIES
    }
