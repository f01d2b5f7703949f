"""The figures of docs/methods/splice.md. They need PySM 2's templates in PYSM_LOCAL_DATA."""

import os
import sys
from pathlib import Path

import healpy as hp
import numpy as np
from common import options
from matplotlib.figure import Figure
from PIL import Image

from skyloom.api import load_sky
from skyloom.smallscales.bands import blurred, filtered_map
from skyloom.smallscales.layers import CALIBRATION_ELL_RANGE
from skyloom.smallscales.tables import SCALES
from skyloom.sphere.alm import band_correlation
from skyloom.sphere.analysis import analyse
from skyloom.sphere.grid import directions
from skyloom.sphere.masks import masked_alm
from skyloom.sphere.resample import resample
from skyloom.validation.masks import dust_taper, faintest_dust, faintest_synchrotron, tapered

sys.path.append(str(Path(__file__).absolute().parents[1] / "tests"))

from helpers import write_suite
from known_sky import (
    PYSM2_FWHM,
    KnownSky,
    apodised,
    b_correlation,
    band_powers,
    dust_recipe,
    patch_masks,
    real_dust,
    realised,
    southern_depth,
    standard_masks,
    write_pysm2_dataset,
)
from morphology import morphology
from seam import latitude_cut, levels, step

SEEDS = range(100, 104)  # none was used while the methods were designed
PERCENTS = (20, 40, 60, 80)
LATITUDES = (25, 50)
FILAMENTS = {"dust": {"filaments": True}}
REGIONS = ((345, 45), (170, -38), (310, -58))  # Galactic longitude and latitude


def dust() -> np.ndarray:
    return real_dust(os.environ["PYSM_LOCAL_DATA"].split(os.pathsep)[0])


def show(label: str, values: object) -> None:
    print(f"  {label:<40}{np.round(values, 2)}", flush=True)


def show_ratios(maps: np.ndarray, truth: np.ndarray, masks: dict[str, np.ndarray]) -> None:
    for name, mask in masks.items():
        found, expected = (band_powers(each, each, mask, 110, 400) for each in (maps, truth))
        show(f"{name}: TT, EE, BB, TE over the truth", found / expected)


def known() -> None:
    """Regrow known skies that were observed with Planck's noise and GNILC's beams."""
    masks = standard_masks(dust(), 256)
    depolarised = [
        (seed, {"kappa": -0.5, "follows_galaxy": follows})
        for follows in (True, False)
        for seed in range(103, 107)
    ]
    for seed, case in [(100, {}), (101, {}), (102, {"patchiness": 0.125}), *depolarised]:
        sky = KnownSky(dust(), seed, **case)
        recipe = dust_recipe(dataset=sky.write_dataset())
        print(f"\nKnown sky {seed} {case}: kappa = {recipe.calibration.depolarisation:.2f}")
        show_ratios(realised(recipe, 256), sky.truth, masks)


def patch() -> None:
    """Add a southern survey at 9 arcmin, with an eighth of Planck's noise."""
    sky = KnownSky(dust(), 104)
    depth = southern_depth(256)
    maps = realised(dust_recipe(dataset=sky.write_dataset(patches=sky.write_patch(depth > 0))), 256)
    masks = patch_masks(depth, standard_masks(dust(), 256)["GAL060"])
    print("\nKnown sky with a patch")
    show_ratios(maps, sky.truth, masks)
    show("correlation of B", [b_correlation(maps, sky.truth, m, 110, 400) for m in masks.values()])


def diluted_kappa(maps: np.ndarray) -> float:
    """Regress (q, u) on (q, u) di at ell = 50 to 100, without deconvolving PySM 2's beam."""
    ell = np.arange(101)
    intensity = hp.smoothing(maps[0], PYSM2_FWHM).clip(maps[0].min())
    alm = analyse(np.array([np.log(maps[0]), *(maps[1:] / intensity)]), ell[-1]).alm
    band = filtered_map(alm, ell >= 50, 64)
    cause = filtered_map(alm[1:], ell < 40, 64) * band[0]
    weight = faintest_dust(maps[:1], 80) / blurred((band[1:] ** 2).sum(axis=0), np.radians(15))
    return (weight * cause * band[1:]).sum() / (weight * cause**2).sum()


def smoothed() -> None:
    """Fit kappa on known skies that were smoothed and refilled as PySM 2's dust was."""
    print("\nkappa as the splice fits it, and without deconvolving the beam")
    for seed, kappa in zip(range(100, 106), (0, 0, -0.25, -0.25, -0.5, -0.5), strict=True):
        maps = KnownSky(dust(), seed, kappa=kappa).as_in_pysm2()
        fitted = dust_recipe(dataset=write_pysm2_dataset(maps)).calibration.depolarisation
        show(f"known sky with kappa = {kappa}", [fitted, diluted_kappa(maps)])
    fitted = dust_recipe(dataset="pysm2").calibration.depolarisation
    show("pysm2", [fitted, diluted_kappa(dust())])


def masks_of(field: str, maps: np.ndarray) -> dict[str, np.ndarray]:
    """The masks of the validation study, and plain cuts in latitude."""
    nside = hp.get_nside(maps)
    if field == "dust":
        cuts = {n: tapered(faintest_dust(dust()[:1], n), dust_taper(64)) for n in PERCENTS}
        masks = {f"{n}%": resample(mask[None], nside)[0] for n, mask in cuts.items()}
    else:
        masks = {f"{n}%": faintest_synchrotron(maps, n) for n in PERCENTS}
    return masks | {f"b > {b}": latitude_cut(nside, b) for b in LATITUDES}


def draw_levels(panels: np.ndarray, field: str, splice: str, level: dict[str, np.ndarray]) -> None:
    ell_1 = SCALES[field].ell_1
    edges = (np.arange(0.3, 2.61, 0.2) * ell_1).astype(int)
    for row, panel in enumerate(panels, 1):
        for colour, mask in enumerate(("20%", "60%", "b > 25")):
            curve = level[mask][row] / level[mask][row, ell_1 // 2 : ell_1].mean()
            bins = np.add.reduceat(curve, edges)[:-1] / np.diff(edges)
            style = f"C{colour}{'--' if splice == 'paper' else '-'}"
            panel.plot((edges[1:] + edges[:-1]) / 2, bins, style, label=f"{mask}, {splice}")
        panel.axvline(ell_1, color="grey", lw=0.6)
        panel.set(title=f"{field} {'TEB'[row] * 2}", xlabel="$\\ell$", ylim=(0.4, 2.6))
    panels[0].set_ylabel("$D_\\ell / \\ell^\\alpha$, over its level below $\\ell_1$")


def pysm2() -> None:
    """Measure the step in power at ell_1, kappa and TE on the real sky, for both splices."""
    figure = Figure(figsize=(9, 5.6), layout="constrained")
    fields = {"dust": ("d9", 128, range(100, 106)), "synchrotron": ("s4", 64, range(100, 116))}
    for field, panels in zip(fields, figure.subplots(2, 2, sharey="row"), strict=True):
        model, nside, seeds = fields[field]
        for splice in ("paper", "matched"):
            recipe = dust_recipe(dataset="pysm2", splice=splice, skies=model, export=model)
            skies = [realised(recipe, nside, seed) for seed in seeds]
            if splice == "paper":
                masks = masks_of(field, skies[0])
            kappa = recipe.calibration.depolarisation
            print(f"\n{field}, {splice}: kappa = {kappa:.2f}; {', '.join(masks)}")
            level = np.mean([levels(each, masks.values(), SCALES[field]) for each in skies], axis=0)
            for name, steps in zip("TEB", step(level, SCALES[field].ell_1).T, strict=True):
                show(f"step in {name * 2}", steps)
            draw_levels(panels, field, splice, dict(zip(masks, level, strict=True)))
            if field == "dust":
                show_te([realised(recipe, 256, seed) for seed in seeds[:2]])
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig("splice.png", dpi=100)


def show_te(skies: list[np.ndarray]) -> None:
    for name, mask in standard_masks(dust(), 256).items():
        bands = [
            np.sum([band_powers(m, m, mask, *band) for m in skies], 0)
            for band in ((50, 99), (100, 400))
        ]
        tt, ee, bb, te = np.transpose([*bands, sum(bands)])
        show(f"{name}: TE at 50-100, 100-400, both", te / np.sqrt(tt * ee))
        show(f"{name}: BB / EE", bb / ee)


def filaments() -> None:
    """Compare one seed with and without filaments, and draw zooms of both."""
    nside = 1024
    skies = {
        name: realised(dust_recipe(dataset="pysm2", small_scales=scales), nside, SEEDS[0])
        for name, scales in (("Gaussian", {}), ("filaments: true", FILAMENTS))
    }
    mask = apodised(faintest_dust(dust()[:1], 60), 512)
    plain, ridged = (resample(each, 512) for each in skies.values())
    print("\nFilaments, on the faintest 60% of the sky")
    for band in ((110, 400), (400, 1000)):
        found, expected = (band_powers(each, each, mask, *band) for each in (ridged, plain))
        show(f"TT, EE, BB, TE over Gaussian at {band}", found / expected)
    for name, maps, centre in (
        ("Gaussian", plain, 320),
        *(("filaments", ridged, n) for n in (160, 320, 640)),
    ):
        found = morphology(maps, centre, mask > 0.5)
        show(f"{name} at {centre}", list(found.values()))
    print(f"  ({', '.join(found)})")
    draw_zooms(skies)


def draw_zooms(skies: dict[str, np.ndarray]) -> None:
    figure = Figure(figsize=(9, 6.15), layout="constrained")
    for column, region in zip(figure.subplots(2, 3).T, REGIONS, strict=True):
        view = hp.projector.GnomonicProj(rot=region, xsize=300, reso=3)
        images = [
            np.log(view.projmap(m[0], lambda *v: hp.vec2pix(1024, *v))) for m in skies.values()
        ]
        low, high = np.percentile(images[0], [0.5, 99.9])
        for panel, image, name in zip(column, images, skies, strict=True):
            panel.imshow(image, cmap="magma", origin="lower", vmin=low, vmax=high)
            panel.set(xticks=[], yticks=[], ylabel=name if region == REGIONS[0] else None)
        column[0].set_title(f"l = {region[0]}°, b = {region[1]}°", fontsize=10)
    figure.savefig("filaments.png", dpi=100)
    Image.open("filaments.png").convert("RGB").quantize(64).save("filaments.png", optimize=True)


def decorrelation() -> None:
    """Measure the decorrelation of single seeds, on masks that the calibration does not use."""
    z = directions(128)[:, 2]
    masks = standard_masks(dust(), 128) | {
        f"b > {b}": latitude_cut(128, b) for b in (15, 35, 50, 65)
    }
    masks |= {"north": latitude_cut(128, 40) * (z > 0), "south": latitude_cut(128, 40) * (z < 0)}
    print(f"\n1 - R over that asked for: {', '.join(masks)}")
    for wanted in (0.9979, 0.9930):
        scales = {"dust": {"decorrelation": wanted}}
        suite = write_suite(
            dataset="pysm2", skies="d11", export="d11", model_nside=128, small_scales=scales
        )
        found = []
        for seed in SEEDS:
            sky = load_sky(suite, "d11", seed)
            bands = [np.asarray(sky.in_band(nu))[1:] for nu in (217, 353)]
            pairs = [[masked_alm(b, m, 160)[-1] for b in bands] for m in masks.values()]
            found.append([band_correlation(*pair, CALIBRATION_ELL_RANGE) for pair in pairs])
        ratios = (1 - np.array(found)) / (1 - wanted)
        show(f"{wanted}, lowest seed", ratios.min(axis=0))
        show(f"{wanted}, highest seed", ratios.max(axis=0))


if __name__ == "__main__":
    measurements = known, patch, smoothed, pysm2, filaments, decorrelation
    cases = {each.__name__: each for each in measurements}
    for case in options(__doc__, list(cases)).only:
        cases[case]()
