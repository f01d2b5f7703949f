"""Files among the results that the suite does not make. They are named, and left alone."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from skyloom.engine.ownership import files_under
from skyloom.errors import listed
from skyloom.io.manifest import manifest_rows
from skyloom.settings.catalogue import MANIFEST

if TYPE_CHECKING:
    from skyloom.planning.plan import Plan

MAX_NAMED = 5


def stray_lines(plan: "Plan") -> list[str]:
    """Name the results that the suite no longer has, and other files among its maps."""
    places = plan.project.places
    unplanned = set(plan.unplanned_results())
    # The name of a check holds its map's key, so an old one cannot be taken for a current one.
    left_over = [
        name
        for name in sorted(unplanned)
        if not name.startswith("checks/") and (places.results / name).exists()
    ]
    foreign = sorted(_maps(places.results).difference(plan.graph.steps, unplanned))
    return [
        *_line(left_over, "No longer in the suite (`skyloom prune` can remove them)"),
        *_line(foreign, "Files in maps/ that skyloom did not make"),
    ]


def unlisted_maps(folder: Path) -> list[str]:
    """Name the files under maps/ that the manifest does not list."""
    known = {row["path"] for row in manifest_rows(folder / MANIFEST)}
    return _line(sorted(_maps(folder) - known), "Not in the manifest")


def _maps(results: Path) -> set[str]:
    return {f"maps/{name}" for name in files_under(results / "maps")}


def _line(names: Sequence[str], heading: str) -> list[str]:
    return [f"{heading}: {listed(names, MAX_NAMED)}"] if names else []
