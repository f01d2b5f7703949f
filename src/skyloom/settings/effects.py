"""Finding the settings that have no effect, and those that are probably mistakes."""

from collections.abc import Iterable, Iterator
from dataclasses import fields

from skyloom.emission.laws import LAWS
from skyloom.errors import InputError
from skyloom.io.remarks import Remarks
from skyloom.settings.models import DatasetField
from skyloom.settings.project import Project
from skyloom.settings.suite import Experiment
from skyloom.settings.variants import Model
from skyloom.smallscales.modulation import Discs
from skyloom.smallscales.tables import FieldName, amplitude_of, is_amplitude

# The keys of an experiment that affect only its output maps.
OUTPUT_KEYS = {"model_nside", "lmax", "unit", "ordering", "pixelization", "file_name", "filter"}
WEBSKY_TRACERS = {"cib1", "cib1_2023", "tsz1", "ksz1", "rg1", "rg1_2023", "rg2", "rg3"}
SUSPICIOUS_SEED = 10  # A lone seed this large may be meant as a number of realisations.


def check_effects(project: Project, remarks: Remarks) -> None:
    """Refuse a suite that has a setting with no effect, and warn of likely mistakes."""
    unused = [*_unused_in_suite(project)]
    for experiment in project.suite.experiments:
        found = idle_in_experiment(project, experiment, project.skies)
        unused += [(f"'{key}' of the experiment {experiment.name}", why) for key, why in found]
    for key, reason in unused:
        message = f"{project.path}: {key} has no effect, because {reason}"
        # A suite that was stored with its maps must still be able to make them.
        if not project.is_record:
            raise InputError(f"{message}; remove it")
        remarks.warn(message)
    for warning in _likely_mistakes(project):
        remarks.warn(warning)


def idle_in_experiment(
    project: Project, experiment: Experiment, skies: Iterable[str]
) -> Iterator[tuple[str, str]]:
    """Yield each key of an experiment that affects no study or map of `skies`, with the reason."""
    studied = {key for study in project.suite.studies.values() for key in study.uses}
    grids = {
        sky: set(experiment.pixelization) - project.refused_pixelizations(sky) for sky in skies
    }
    made = {grid for each in grids.values() for grid in each}
    has_noise = any(grids[sky] and project.generated(sky, "noise") for sky in grids)
    reasons: dict[str, str] = {}
    if not made:
        reasons |= dict.fromkeys(OUTPUT_KEYS, "the experiment observes no sky")
    if not has_noise:
        reasons |= dict.fromkeys(["splits", "hits"], "no sky includes the model 'noise'")
    if not made - {"alm"}:
        reasons["footprint"] = "it writes no HEALPix or CAR maps"
    if "healpix" not in made:
        reasons["ordering"] = "it has no HEALPix maps"
    if "car" not in made:
        reasons |= dict.fromkeys(["car_resolution", "car_dtype"], "it has no CAR maps")
    if made and "Jy" not in experiment.unit:
        reasons["radiance_convention"] = "its unit is not a multiple of Jy/sr"
    for key in sorted(experiment.changed_keys() & reasons.keys() - studied):
        yield key, reasons[key]


def _unused_in_suite(project: Project) -> Iterator[tuple[str, str]]:
    """Yield each setting outside the experiments that has no effect, with the reason."""
    suite = project.suite
    models = _models_in_use(project)
    studied = {key for study in suite.studies.values() for key in study.uses}
    cmbs = [model.cmb for model in models if model.origin == "cmb"]
    for key in sorted(suite.cmb.changed_keys()):
        value = getattr(suite.cmb, key)
        if f"cmb.{key}" not in studied and all(getattr(cmb, key) != value for cmb in cmbs):
            yield f"'cmb.{key}'", "no sky includes a model 'cmb' that uses it"
    if suite.co.changed_keys() and not any(m.preset.lines and m.preset.lines.angle for m in models):
        yield "'co'", "no sky includes co2 or co3"
    if suite.header and not (suite.skies and suite.experiments):
        yield "'header'", "the suite makes no channel maps"
    for sky in suite.skies:
        made = {grid for each in suite.experiments for grid in each.pixelization}
        if sky.pixelization and not made & set(sky.pixelization):
            yield f"'pixelization' of the sky {sky.name}", "no experiment uses that pixelization"

    realised = {field for model in models for field in _realised_fields(project, model)}
    nothing = "these skies have no small scales that skyloom generates with this dataset"
    if not realised and suite.model_lmax:
        yield "'model_lmax'", nothing
    if not realised and project.splice != project.default_splice:
        yield "'splice'", nothing
    if "dust" not in realised and suite.parity_odd.is_asked:
        yield "'parity_odd'", "no sky includes dust with generated small scales, such as d11"
    for name, inputs in (
        ("dust", project.dataset.dust),
        ("synchrotron", project.dataset.synchrotron),
    ):
        if inputs and inputs.patches and name in realised and not project.is_matched:
            yield f"'{name}.patches' of the dataset", "only 'splice: matched' uses patches"
    modulated = {amplitude_of(each) for each in realised if not is_amplitude(each)}
    for field, row in suite.small_scales.items():
        disc_keys = row.changed_keys() & {each.name for each in fields(Discs)}
        if row.changed_keys() and field not in realised:
            yield f"'small_scales.{field}'", f"these skies use no generated small scales of {field}"
        elif disc_keys and project.is_matched and field not in modulated:
            key = f"'small_scales.{field}.{min(disc_keys)}'"
            yield key, "with 'splice: matched' it affects only the maps of spectral parameters"


def _models_in_use(project: Project) -> list[Model]:
    studied = (name for study in project.suite.studies.values() for name in study.model_names)
    groups = (*project.skies.values(), *map(project.models_named, studied))
    return [project.models[name] for group in groups for name in group]


def _realised_fields(project: Project, model: Model) -> Iterator[FieldName]:
    for component in model.components:
        for source in (component.amplitude, *component.arguments.values()):
            if isinstance(source, DatasetField) and (
                model.stochastic or source.field not in project.dataset.released
            ):
                yield source.field


def _likely_mistakes(project: Project) -> Iterator[str]:
    suite = project.suite
    if suite.seed_is_bare and suite.seeds[0] >= SUSPICIOUS_SEED:
        seed = suite.seeds[0]
        yield (
            f"'seeds: {seed}' means one realisation, with seed {seed}; write 0-{seed - 1} for "
            f"{seed} realisations, or [{seed}] to silence this warning"
        )
    for sky, names in project.skies.items():
        models = {name: project.models[name] for name in names}
        for family in ("dust", "synchrotron", "the CMB"):
            alike = [name for name, model in models.items() if _family(model) == family]
            if len(alike) > 1:
                yield f"the sky {sky} includes {family} twice, as {' and '.join(alike)}"
        tracers = [name for name, model in models.items() if model.origin in WEBSKY_TRACERS]
        if tracers and any(model.cmb and model.cmb.lensing == "map" for model in models.values()):
            yield (
                f"the sky {sky} is lensed by a potential that is not correlated with {tracers[0]}; "
                "use c4 for a CMB lensed by WebSky's large-scale structure"
            )


def _family(model: Model) -> str | None:
    """Name what a sky should have only once. A user's own foregrounds may be meant to add up."""
    if model.generated == "cmb" or any(each.law == "cmb" for each in model.components):
        return "the CMB"
    if model.origin in (None, "f1") or not model.components:
        return None
    return LAWS[model.components[0].law_name].family
