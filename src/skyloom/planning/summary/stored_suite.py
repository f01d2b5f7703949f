"""Planning the folder inputs/: a suite, with its tables and files, that makes the same maps."""

import io
from decimal import Decimal
from pathlib import Path, PurePosixPath
from typing import Any

from skyloom.engine.places import INPUTS
from skyloom.engine.specs import InputFile
from skyloom.io.digests import settled_signature
from skyloom.io.manifest import print_csv
from skyloom.io.remarks import Remarks
from skyloom.io.tables.instrument_columns import INSTRUMENT, Row, read_rows
from skyloom.io.tables.instruments import named_file, rows_by_name
from skyloom.io.text import Quoted
from skyloom.planning.observe.experiments import instrument_table
from skyloom.planning.plan import Plan
from skyloom.scripts.summary.record import Record
from skyloom.settings.suite import Experiment
from skyloom.settings.writing import as_plain, as_ranges, as_yaml, with_paths

SUITE = "suite.yaml"
TABLE = "channels.csv"
DATASET_FOLDER = "dataset"
MAX_COPY_MB = 50


class StoredSuite:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.project = plan.project
        self.texts: dict[str, str] = {}
        self.copies: dict[str, InputFile] = {}
        """The keys of `texts` and `copies` are paths under inputs/."""
        self._curves: dict[Path, list[object]] = {}
        """The bands or beams that are read from a file."""

    @property
    def too_large(self) -> dict[str, InputFile]:
        """The files that the stored suite names, and that the folder does not hold."""
        most = 1e6 * MAX_COPY_MB
        return {name: file for name, file in self.copies.items() if file.path.stat().st_size > most}

    def add_steps(self) -> None:
        self.texts[SUITE] = as_yaml(self._suite())
        # Run from within its own folder, these are the user's files, and are not written again.
        if self.project.is_stored:
            return
        graph = self.plan.graph
        for name, text in self.texts.items():
            graph.add_result(Record(text), f"{INPUTS}/{name}")
        for name in sorted(self.copies.keys() - self.too_large.keys()):
            file = self.copies[name]
            digest = graph.keys.digest(self._curves.get(file.path, [file.sha256]))
            graph.add_result(Record(digest, file), f"{INPUTS}/{name}")

    def _suite(self) -> dict[str, Any]:
        project = self.project
        suite = project.suite
        filled = {
            "model_nside": project.model_nside,
            "splice": project.splice,
        }
        content = self._with_copies(as_plain(suite.model_copy(update=filled)), is_suite=True)
        del content["folders"]
        content["seeds"] = as_ranges(suite.seeds)
        content["header"] = {
            key: Quoted(value) if isinstance(value, str) else value
            for key, value in suite.header.items()
        }
        for entry, experiment in zip(content["experiments"], suite.experiments, strict=True):
            entry.pop("instrument", None)
            entry |= {"table": self._table(experiment), "ignore_columns": [], "columns": {}}
        if project.dataset_folders:
            dataset = as_plain(project.dataset.model_copy(update={"extends": None}))
            content["dataset"] = f"{DATASET_FOLDER}/{project.dataset_name}.yaml"
            self.texts[content["dataset"]] = as_yaml(self._with_copies(dataset, is_suite=False))
        elif suite.dataset:
            content["dataset"] = project.dataset_name
        return content

    def _with_copies(self, content: dict[str, Any], is_suite: bool) -> dict[str, Any]:
        """Plan copies of the user's files. Those outside the suite's folder go in elsewhere/."""
        channels = (each.channel for each in self.plan.channels)
        of_tables = {str(Path(each.hits_file).absolute()) for each in channels if each.hits_file}
        written = str(content)
        moved: dict[str, str] = {}
        for (name, is_own), file in sorted(self.plan.context.finder.users_files.items()):
            if is_own != is_suite or (name in of_tables and name not in written):
                continue
            folder, rest = _split(name)
            if "$" in rest:
                folder = f"elsewhere/{len(moved) + 1}"
                moved[name] = f"{folder}/{file.path.name}"
            elif folder.startswith(("/", "~")) or "$" in folder or ".." in folder.split("/"):
                folder = moved.setdefault(folder, f"elsewhere/{len(moved) + 1}")
            place = PurePosixPath("" if is_suite else DATASET_FOLDER, folder, file.path.name)
            self.copies[str(place)] = file

        def move(text: str) -> str:
            folder, rest = _split(text)
            return moved.get(text) or (f"{moved[folder]}/{rest}" if folder in moved else text)

        return with_paths(content, move)

    def _table(self, experiment: Experiment) -> str:
        """A CSV of the columns that are read, in their plain units, with copies of its files."""
        table, locate = instrument_table(experiment, self.plan.context)
        folder = f"instruments/{experiment.name}"
        used = {
            each.channel.name: each for each in self.plan.channels if each.experiment is experiment
        }
        rows = []
        for channel, row in rows_by_name(
            read_rows(table, experiment.ignore_columns, Remarks())
        ).items():
            if channel not in used and not row.text("noise_group"):
                continue
            cells = _cells(row, is_used=channel in used)
            for column in [name for name in cells if name.endswith("_file")]:
                file, choice = named_file(row, locate, column)
                if file and file.is_file():
                    curves = {
                        "bandpass_file": used[channel].band,
                        "beam_file": used[channel].channel.beam,
                    }
                    if column in curves:
                        self._curves.setdefault(file, []).append(curves[column])
                    cells[column] = self._copy(file, folder) + (
                        f"[{'; '.join(choice)}]" if choice else ""
                    )
            rows.append({_heading(column): cell for column, cell in cells.items()})
        text = io.StringIO()
        filled = {heading for row in rows for heading in row}
        print_csv(text, [each for each in map(_heading, INSTRUMENT.units) if each in filled], rows)
        self.texts[f"{folder}/{TABLE}"] = text.getvalue()
        return f"{folder}/{TABLE}"

    def _copy(self, path: Path, folder: str) -> str:
        """Plan a copy of a file under its own name, and return its path relative to `folder`."""
        file = InputFile(
            path.name, path, self.plan.graph.facts.sha256(path), settled_signature(path)
        )
        name = path.name
        number = 1
        while name == TABLE or self.copies.setdefault(f"{folder}/{name}", file).path != path:
            number += 1
            name = f"{number}/{path.name}"
        return name


def _cells(row: Row, is_used: bool) -> dict[str, Any]:
    """The cells of a row. A channel that is not used keeps only its place in a noise group."""
    kept = INSTRUMENT.units if is_used else ("band", "tag", "noise_group", "noise_correlation")
    cells: dict[str, Any] = {"band": row.written("band")} if row.written("band") else {}
    for column in filter(row.text, kept):
        is_text = INSTRUMENT.units[column] is None
        cells[column] = (
            row.text(column) if is_text else Decimal(repr(row.number(column)).removesuffix(".0"))
        )
    return cells


def _heading(column: str) -> str:
    unit = INSTRUMENT.units[column]
    return f"{column} [{unit}]" if unit else column


def _split(name: str) -> tuple[str, str]:
    folder, slash, rest = name.replace("\\", "/").rpartition("/")
    return folder or slash, rest
