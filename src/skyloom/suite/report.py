"""The report: one page, with every picture inside it, drawn from receipts and previews."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from skyloom.emission.bandpass import Bandpass
from skyloom.files.atomic import read_json
from skyloom.files.manifest import read_manifest
from skyloom.suite import figures
from skyloom.suite.job import Job
from skyloom.suite.provenance import RECEIPTS, preview_path
from skyloom.version import VERSION

MAX_GALLERIES, MAX_NOTES, CHANNELS_SHOWN = 48, 40, 3
Row = Mapping[str, str]


def render(job: Job, template: Path) -> str:
    settings = job.settings
    rows = read_manifest(job.results / settings["manifest"])
    receipts = [read_json(job.results / RECEIPTS / f"{row['path']}.json") for row in rows]
    # An intermediate may have been deleted since.
    steps = [about for name in job.history if (about := read_json(job.work / name / "about.json"))]
    bands = {name: Bandpass(*job.load(table)) for name, table in settings["bands"].items()}
    notes = Counter(note for receipt in receipts for note in receipt["notes"])

    page = jinja2.Template(template.read_text(encoding="utf-8"), autoescape=True)
    return page.render(
        suite=settings,
        version=VERSION,
        count=len(rows),
        inputs=sorted(job.inputs.items()),
        notes=notes.most_common(MAX_NOTES),
        more_notes=max(0, len(notes) - MAX_NOTES),
        galleries=list(_galleries(job.results, rows)),
        bands=figures.bandpasses(bands) if bands else "",
        times=_run_times([*steps, *receipts]),
    )


def _galleries(results: Path, rows: Sequence[Row]) -> Iterator[dict[str, Any]]:
    """For each sky and experiment, at its first seed: the lowest, a middle and the highest band."""
    groups: dict[tuple[str, str], dict[str, Row]] = {}
    for row in rows:
        groups.setdefault((row["sky"], row["experiment"]), {}).setdefault(row["channel"], row)
    for (sky, experiment), channels in list(groups.items())[:MAX_GALLERIES]:
        ordered = sorted(channels.values(), key=lambda row: float(row["frequency_ghz"]))
        shown = np.unique(np.linspace(0, len(ordered) - 1, CHANNELS_SHOWN).round().astype(int))
        panels = []
        for row in (ordered[index] for index in shown):
            i, q, u = np.load(preview_path(results, row["path"]))
            panels.append({"row": row, "i": figures.sky(i), "p": figures.sky(np.hypot(q, u))})
        yield {"sky": sky, "experiment": experiment, "panels": panels}


def _run_times(records: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    by_rule: dict[str, list[Mapping[str, Any]]] = {}
    for record in records:
        by_rule.setdefault(record["rule"], []).append(record)
    return [
        {
            "rule": rule,
            "jobs": len(jobs),
            "cpu": sum(each["cpu_seconds"] for each in jobs),
            "longest": max(each["seconds"] for each in jobs),
            "memory": max(each["memory_mb"] for each in jobs),
        }
        for rule, jobs in by_rule.items()
    ]
