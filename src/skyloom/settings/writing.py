"""Writing settings as YAML that reads back as the same settings."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import yaml

from skyloom.io.text import Quoted
from skyloom.settings.base import File, MapConventions, Settings

# The values of these keys are never paths, whatever they look like.
NOT_PATHS = {"name", "description", "header", "channels", "columns", "skies", "sums", "extends"}


def as_plain(value: Any) -> Any:
    """Convert settings to dicts and lists, with defaults except for files and components."""
    if isinstance(value, Settings):
        is_sparse = isinstance(value, File | MapConventions)
        keys = {
            key: as_plain(each)
            for key, each in value
            if each is not None
            and (key in value.model_fields_set or not (is_sparse or key in value.only_if_stated))
        }
        if isinstance(value, File) and keys.keys() == {"file"}:
            return keys["file"]
        return dict(sorted(keys.items(), key=lambda item: item[0] != "name"))
    if isinstance(value, dict):
        return {key: as_plain(each) for key, each in value.items()}
    return [as_plain(each) for each in value] if isinstance(value, list | tuple) else value


def with_paths(content: Any, move: Callable[[str], str]) -> Any:
    """Apply `move` to every string in plain settings that may be a path."""
    if isinstance(content, dict):
        return {
            key: each if key in NOT_PATHS else with_paths(each, move)
            for key, each in content.items()
        }
    if isinstance(content, list):
        return [with_paths(each, move) for each in content]
    return move(content) if isinstance(content, str) else content


def as_ranges(numbers: Sequence[int]) -> list[str]:
    """Abbreviate runs of numbers, so that [0, 1, 2, 3, 7] becomes ['0-3', '7']."""
    words = []
    # Within a run of consecutive numbers, the number minus its index is constant.
    for _, pairs in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        first, *others = (number for _, number in pairs)
        words.append(f"{first}-{others[-1]}" if others else str(first))
    return words


def as_yaml(content: Any) -> str:
    return yaml.dump(
        content,
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=None,
        width=100,
    )


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(
    Quoted, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, '"')
)
