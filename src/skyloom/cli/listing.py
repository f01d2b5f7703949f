"""`skyloom list`: an overview of what ships with skyloom, or a description of one entry."""

from collections.abc import Iterator, Sequence
from functools import cache

from skyloom.errors import InputError, unknown
from skyloom.instrument.channel import Channel
from skyloom.io.tables.instruments import read_channels
from skyloom.settings.catalogue import descriptions, shipped
from skyloom.settings.variants import presets


def listing(name: str | None = None) -> str:
    """List everything, list one kind, or describe each entry that has this name."""
    sections = {
        "suites": descriptions("suite"),
        "datasets": descriptions("dataset"),
        "instruments": {each: _frequency_range(each) for each in shipped("instrument")},
        "models": {each: " + ".join(models) for each, models in presets().sets.items()}
        | {each: model.description for each, model in presets().models.items()},
    }
    details = {"suites": _file, "datasets": _file, "instruments": _instrument, "models": _model}
    wanted = name.lower() if name else None
    blocks = []
    for kind, entries in sections.items():
        if wanted in (None, kind):
            blocks.append([kind.capitalize(), *aligned(list(entries.items()))])
        elif wanted and wanted in entries:
            singular = kind.removesuffix("s")
            heading = f"{singular.capitalize()} {wanted}: {entries[wanted]}"
            blocks.append([heading, *details[kind](singular, wanted)])
    if not blocks:
        known = [*sections, *(each for entries in sections.values() for each in entries)]
        raise InputError(unknown("name", str(name), known))
    return "\n\n".join("\n".join(lines) for lines in blocks)


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Yield each row as an indented line, with the columns aligned."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()


def _channels(instrument: str) -> list[Channel]:
    """Read a shipped table with its nominal bands and beams, so that nothing is downloaded."""
    return read_channels(shipped("instrument")[instrument], locate=lambda _: None)


@cache
def _frequency_range(instrument: str) -> str:
    nu = [channel.frequency for channel in _channels(instrument)]
    return f"{len(nu)} channels, {min(nu):g} to {max(nu):g} GHz"


def _file(kind: str, name: str) -> Iterator[str]:
    """Show a suite or a dataset as its file, which is short and has comments."""
    path = shipped(kind)[name]
    yield f"It is defined in {path}:\n"
    for line in path.read_text(encoding="utf-8").splitlines():
        yield f"  {line}".rstrip()


def _instrument(kind: str, name: str) -> Iterator[str]:
    rows = [("Channel", "GHz", "FWHM [arcmin]", "Nside", "Depth in I, Q, U [uK_CMB arcmin]")]
    for channel in _channels(name):
        depth = ", ".join(f"{each:.4g}" for each in channel.depth or ())
        numbers = f"{channel.frequency:g}", f"{channel.beam.fwhm:g}", str(channel.nside or "")
        rows.append((channel.name, *numbers, depth))
    yield from aligned(rows)
    yield f"The instrument table is {shipped(kind)[name]}."


def _model(_: str, name: str) -> Iterator[str]:
    """Describe a model, or each model of a set."""
    rows = [("Model", "Frequency law", "References", "Description")]
    for each in presets().sets.get(name, [name]):
        preset = presets().models[each]
        laws = dict.fromkeys(component.law for component in preset.components)
        rows.append((each, ", ".join(laws) or "-", ", ".join(preset.cite), preset.description))
    yield from aligned(rows)
