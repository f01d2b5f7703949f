"""The base class of jobs, and the files that a job can refer to."""

import json
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, dataclass_transform

import numpy as np

from skyloom.engine.costs import Cost
from skyloom.engine.places import PACKAGE
from skyloom.engine.receipts import Receipt
from skyloom.errors import InputError
from skyloom.io.arrays import DiskArray
from skyloom.io.digests import Signature, file_digest, signature
from skyloom.sphere.grid import Array

if TYPE_CHECKING:
    from skyloom.engine.job import Job, Jobs

UNKEYED = {"unkeyed": True}
"""The metadata of a field that says where something is found, and not what it is."""


@dataclass_transform(frozen_default=True)
class Spec:
    """A job: everything that decides its result, an estimate of its cost, and its code.

    Each subclass becomes a frozen dataclass. Its fields may be numbers, strings, arrays, the files
    of this module, and tuples, dictionaries and dataclasses of those. The key of a step is a
    digest of the fields and of the code.
    """

    rule: ClassVar[str]
    """The name of the job's rule, which is the name of its module."""
    makes: ClassVar[tuple[str, ...]] = ()
    """The files that the job writes in its folder under work/, or beside a result's receipt."""
    is_result: ClassVar[bool] = False
    """Whether the job writes one file in the folder of results, rather than intermediates."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False)(cls)
        cls.rule = cls.__module__.rpartition(".")[2]

    def cost(self) -> Cost:
        """Estimate the time, memory and disk space that the job needs."""
        return Cost()

    def shared_work(self) -> str:
        """Name the work that this step shares with others, so that they go in the same batch."""
        return ""

    def run(self, job: "Job") -> None:
        """Make the files of one step."""
        raise NotImplementedError

    @classmethod
    def run_batch(cls, jobs: "Jobs[Self]") -> None:
        """Make the files of many steps. A job overrides this to share work among them."""
        for spec in jobs.specs:
            with jobs.making(spec) as job:
                spec.run(job)


def spec_of(rule: str) -> type[Spec]:
    """Import the job that a rule runs, from scripts/STAGE/RULE.py."""
    for path in (PACKAGE / "scripts").glob(f"*/{rule}.py"):
        for value in vars(import_module(f"skyloom.scripts.{path.parent.name}.{rule}")).values():
            if isinstance(value, type) and getattr(value, "rule", None) == rule:
                return value
    raise InputError(f"the rule {rule} has no job: write a Spec in scripts/STAGE/{rule}.py")


@dataclass(frozen=True)
class Stored:
    """A file that an earlier step makes."""

    step: str
    identity: str
    """The text that represents the file in a key."""
    location: str = field(compare=False)
    receipt_location: str = field(compare=False)

    @property
    def path(self) -> Path:
        return Path(self.location)

    def receipt(self) -> Receipt:
        """Load the receipt of the step that made the file."""
        receipt = Receipt.read(self.receipt_location)
        if receipt is None:
            raise InputError(f"{self.receipt_location} was deleted during the run; run again")
        return receipt

    def check_unchanged(self) -> None:
        """Raise an error if it depends on a user's file that has changed since the plan."""


class StoredArray(Stored):
    """An array that an earlier step saves."""

    def load(self) -> Array:
        """Read the whole array into memory."""
        return np.load(self.path)

    def open(self) -> DiskArray:
        """Open the array to be read in blocks."""
        return DiskArray(self.path)


class StoredJson(Stored):
    """A JSON file that an earlier step saves."""

    def load(self) -> Any:
        return json.loads(self.path.read_bytes())


@dataclass(frozen=True)
class InputFile:
    """A user's file or a download. Keys hold its content, so moving it rebuilds nothing."""

    name: str
    path: Path
    sha256: str | None
    """None until it has been downloaded."""
    signature: Signature | None = field(default=None, compare=False)
    """Its signature when the plan was made, or None if it had changed too recently to trust."""

    @property
    def identity(self) -> str:
        return self.sha256 or f"awaited:{self.path}"

    def check_unchanged(self) -> None:
        """Raise an error if the file has changed since the plan was made."""
        if signature(self.path) != self.signature and file_digest(self.path) != self.sha256:
            raise InputError(f"{self.path} has changed since this run began; run again")


File = Stored | InputFile
