"""Where the workflow is installed, and where a suite's files go."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the workflow inside the package; in a clone it is at the top.
WORKFLOW = PACKAGE / "workflow" if (PACKAGE / "workflow/rules").is_dir() else PACKAGE.parents[1]
RECEIPTS = ".receipts"
INPUTS = "inputs"  # among the results: the suite and its files
ABOUT = "about.json"  # the receipt of an intermediate


@dataclass(frozen=True)
class Places:
    """The folders of a suite's results, intermediates and downloads."""

    results: Path
    work: Path
    cache: Path
    borrowed: Path | None = None
    """Another work folder, whose intermediates are read where they are whole."""

    @cached_property
    def receipts(self) -> Path:
        return self.results / RECEIPTS

    @cached_property
    def as_text(self) -> tuple[str, str, str]:
        """The folders of results, receipts and work as strings, which join faster than paths."""
        return str(self.results), str(self.receipts), str(self.work)

    @cached_property
    def logs(self) -> Path:
        return self.work / "logs" / self.results.name

    @property
    def runs(self) -> Path:
        """The folder for the job files of the run that holds the lock."""
        return self.work / "runs"

    def receipt_of(self, result: str) -> Path:
        """The path of a result's receipt."""
        return self.receipts / f"{result}.json"

    def log_of(self, step: str) -> Path:
        """The path of a step's or a batch's log."""
        return self.logs / f"{step}.log"
