"""The context that every planning function takes as its first argument."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from skyloom.engine.graph import Graph
from skyloom.engine.specs import StoredArray
from skyloom.planning.conventions import Conventions
from skyloom.planning.inputs.finder import Finder
from skyloom.report.contents import CheckedComponent, CheckedMap
from skyloom.scripts.stored_maps import StoredMap
from skyloom.settings.project import Project

Arguments = ParamSpec("Arguments")
T = TypeVar("T")


class Context:
    """A suite's settings, and the steps that have been planned for it so far."""

    def __init__(self, project: Project, graph: Graph | None = None) -> None:
        self.project = project
        self.graph = graph or Graph(project.places)
        self.conventions = Conventions(project.suite.conventions)
        self.finder = Finder(project, self.graph)
        self.alm_of: dict[StoredMap, StoredArray] = {}
        """The harmonic coefficients of each map whose file held coefficients."""
        self.source_of_layer: dict[StoredMap, StoredMap] = {}
        """For each map of a layer of dust, the map that it was split from."""
        self.checked_maps: dict[StoredMap, CheckedMap] = {}
        self.checked_components: dict[tuple[str, float], CheckedComponent] = {}
        """For the report: each component of each model, as it first occurs."""
        self.planned: dict[Any, Any] = {}
        """The results of the functions that are `planned_once`."""


def planned_once(
    function: Callable[Concatenate[Context, Arguments], T],
) -> Callable[Concatenate[Context, Arguments], T]:
    """Cache a planning function in its context, since many maps share the same steps."""

    @wraps(function)
    def cached(context: Context, /, *arguments: Arguments.args, **options: Arguments.kwargs) -> T:
        key = function, *arguments, *options.items()
        if key not in context.planned:
            context.planned[key] = function(context, *arguments, **options)
        return context.planned[key]

    return cached
