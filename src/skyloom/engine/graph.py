"""The steps of a plan, and which of them are out of date.

A step's key is a digest of its spec and of the code that it runs. An intermediate is kept in a
folder named by its key. A result has a fixed path, so its receipt holds the key.
"""

import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import replace

from skyloom.engine.costs import Cost
from skyloom.engine.fingerprint import ARRAYS_MODULE, Fingerprints
from skyloom.engine.keys import Keys, text_digest
from skyloom.engine.places import Places
from skyloom.engine.receipts import Receipt, digest_of_checksums
from skyloom.engine.specs import Spec, Stored
from skyloom.engine.steps import Step
from skyloom.io.digests import FileFacts, signature
from skyloom.io.remarks import Remarks

MAX_LABEL = 60


class Graph:
    """The steps of a plan. `codes` holds fingerprints that are known already, and is extended."""

    def __init__(self, places: Places, codes: dict[str, str] | None = None) -> None:
        self.places = places
        self.facts = FileFacts(places.work / "digests" / "facts.json")
        self._fingerprints = Fingerprints(self.facts, codes)
        self.keys = Keys(self._fingerprints)
        self.steps: dict[str, Step] = {}
        """All the planned steps, by name."""
        self.reasons: dict[Step, str] = {}
        """For each result that is out of date, the reason."""
        self.remarks = Remarks()
        self._checksums: dict[str, str] = {}
        self._intact: dict[str, bool] = {}

    def code(self, job: type[Spec]) -> str:
        """The fingerprint of all the code that a job can reach."""
        return self._fingerprints.of_class(job) + self._fingerprints.of(ARRAYS_MODULE)

    def add(self, spec: Spec, label: str, cost: Cost | None = None) -> Step:
        """Add an intermediate, unless it is there already. `label` begins its folder's name."""
        digest, inputs = self.keys.summarise(spec)
        key = text_digest(self.code(type(spec)) + digest)
        plain = re.sub(r"[^A-Za-z0-9_+]+", "-", label)[:MAX_LABEL].strip("-")
        name = f"{plain}-{key}".lstrip("-")
        if name not in self.steps:
            self.steps[name] = self._placed(
                Step(spec, name, key, cost or spec.cost(), self.places, inputs)
            )
        return self.steps[name]

    def add_result(
        self,
        spec: Spec,
        name: str,
        cost: Cost | None = None,
        facets: Mapping[str, str] | None = None,
        *,
        examine: bool = True,
    ) -> Step:
        """Add a result, at the path `name` under the folder of results.

        `facets` are named parts of its key. `skyloom plan` names the first that has changed, so
        list causes before their effects. If they are given, they must include the job's code.

        Without `examine`, the caller must pass the step to the method of that name before it is
        used. Many results are examined much faster together than between other work.
        """
        digest, inputs = self.keys.summarise(spec)
        facets = {**(facets or {"code": self.code(type(spec))}), "settings": digest}
        key = text_digest(",".join(facets.values()))
        step = Step(spec, name, key, cost or spec.cost(), self.places, inputs, facets)
        self.steps[name] = step
        if examine:
            self.examine([step])
        return step

    def examine(self, results: Iterable[Step]) -> None:
        """Compare results with their files and receipts, and record which are out of date."""
        for step in results:
            if reason := self._why_outdated(step):
                self.reasons[step] = reason

    def needs(self, step: Step) -> list[Step]:
        """List the steps whose files this one reads."""
        needs = {self.steps[file.step]: None for file in step.inputs if isinstance(file, Stored)}
        return list(needs)

    def waits_for(self, step: Step) -> list[Step]:
        """List the steps whose files this one reads, and the checks that must pass before it."""
        return self.needs(step) + [self.steps[check.step] for check in step.after]

    def _why_outdated(self, step: Step) -> str | None:
        """Say why a result must be made, or return None if its file is up to date."""
        try:
            current = signature(step.location)
        except OSError:
            return "not built yet"
        receipt = Receipt.read(step.receipt_location)
        is_untouched = receipt is not None and receipt.signature == current
        if not (is_untouched or step.path.is_file()):
            return "not built yet"
        if receipt is None:
            return "no record of how it was made"
        results = [need for need in self.needs(step) if need.is_result]
        if not self.reasons.keys().isdisjoint(results):
            return "depends on a file that will be rebuilt"
        if not step.facets.items() <= receipt.facets.items():
            changed = [
                name for name in step.facets if receipt.facets.get(name) != step.facets[name]
            ]
            # A change of code alters the other facets too, as they cover their objects' classes.
            return f"changed {'code' if 'code' in changed else changed[0]}"
        checksums = [self._checksums[need.name] for need in results]
        if receipt.drawn_on != digest_of_checksums(checksums):
            return "depends on a file that was rebuilt"
        if not (is_untouched or receipt.vouches_for_result(step.location, self.facts)):
            return "modified since it was built"
        if step.spec.makes and not self._has_outputs(step, receipt):
            return "an auxiliary file is missing or modified"
        self._checksums[step.name] = receipt.sha256
        return None

    def is_outdated(self, step: Step) -> bool:
        """Whether the step must run, if anything asks for its files."""
        return step in self.reasons if step.is_result else not self.is_intact(step)

    def is_intact(self, intermediate: Step) -> bool:
        """Whether its files are all as its job left them. The answer is remembered."""
        if intermediate.name not in self._intact:
            self._intact[intermediate.name] = self.is_intact_now(intermediate)
        return self._intact[intermediate.name]

    def is_intact_now(self, intermediate: Step) -> bool:
        """Whether its files are all as its job left them, by looking at the disk again."""
        receipt = Receipt.read(intermediate.receipt_location)
        return receipt is not None and self._has_outputs(intermediate, receipt)

    def look_again(self) -> None:
        """Forget which intermediates are intact, as other processes may have changed them."""
        self._intact.clear()

    def pending(
        self, wanted: Iterable[Step] | None = None, forced: Container[Step] = ()
    ) -> list[Step]:
        """List the steps that must run to make `wanted`, or else all the results.

        Each step comes after those that it waits for. An intermediate is examined only if an out-
        of-date step needs it.
        """
        found: list[Step] = []
        seen: set[Step] = set()

        def visit(step: Step) -> None:
            seen.add(step)
            if step in forced or self.is_outdated(step):
                for earlier in self.waits_for(step):
                    if earlier not in seen:
                        visit(earlier)
                found.append(step)

        for step in self.reasons if wanted is None else wanted:
            if step not in seen:
                visit(step)
        return found

    def _placed(self, step: Step) -> Step:
        """Use the copy of an intermediate in the borrowed work folder, if it is intact there."""
        if self.places.borrowed is None:
            return step
        there = replace(step, places=replace(self.places, work=self.places.borrowed))
        return there if self.is_intact_now(there) else step

    def _has_outputs(self, step: Step, receipt: Receipt) -> bool:
        return all(
            receipt.vouches_for_output(name, step.path_of(name), self.facts)
            for name in step.spec.makes
        )
