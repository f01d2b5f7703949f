"""Templates with a varying resolution and noise, from the dataset file to the regrown sky."""

from pathlib import Path

import healpy as hp
import numpy as np
import pytest
import yaml
from helpers import build, read, refusal, relative_rms, run_here, write_suite
from known_sky import (
    ARCMIN,
    PLANCK_DEPTH,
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

from skyloom.emission.units import rj_per_cmb
from skyloom.errors import InputError
from skyloom.sky.mock import MockGalaxy
from skyloom.smallscales.logtensor import to_log_tensor
from skyloom.suite import make_plan, open_project

pytestmark = pytest.mark.xdist_group("surveys")
# The quick tests have every angle four times too large.
SKY = KnownSky(MockGalaxy(16).dust, seed=11, shrink=4)
SCALES = {"dust": {"ell_0": 14}}


@pytest.fixture(scope="module")
def observed(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("surveys"))
        SKY.write_dataset()
        return Path.cwd()


@pytest.fixture
def inside(observed, monkeypatch):
    monkeypatch.chdir(observed)


def changed(**dust):
    Path("changed.yaml").write_text(yaml.safe_dump({"extends": "known.yaml", "dust": dust}))
    return "changed.yaml"


def column(name):
    return hp.read_map("known.fits", [name])


def saved(name, values, unit, **options):
    hp.write_map(name, values, column_units=unit, dtype=np.float32, overwrite=True, **options)
    return name


def splice_of(dataset, **settings):
    """Plan the job that matches the splice, and read its maps of resolution and variance."""
    suite = write_suite(dataset=dataset, skies="d9", export="d9", model_nside=16, **settings)
    graph = make_plan(open_project(suite)).graph
    (step,) = (each for each in graph.steps.values() if each.rule == "match_splice")
    run_here(
        graph, [each for each in graph.pending([step]) if each.rule in ("ingest", "inspect_map")]
    )
    return step.spec


@pytest.mark.usefixtures("inside")
def test_the_data_are_kept_where_they_are_good_and_the_rest_is_filled_in():
    recipe = dust_recipe(dataset="known.yaml", small_scales=SCALES)
    assert recipe.calibration.depolarisation > -0.1
    first, second = (realised(recipe, 64, seed) for seed in (0, 1))
    faint = apodised(SKY.rank < 0.35, 64)
    bright = apodised((SKY.rank > 0.72) & (SKY.rank < 0.92), 64)
    for mask in (faint, bright):
        truth = band_powers(SKY.truth, SKY.truth, mask, 28, 100)
        # Some 500 resolved modes set the amplitude in the faint sky, to 6%.
        assert band_powers(first, first, mask, 28, 100)[:3] == pytest.approx(truth[:3], rel=0.15)

    for other in (SKY.truth, second):
        tensors = to_log_tensor(first), to_log_tensor(other)
        assert b_correlation(*tensors, bright, 50, 80) > 0.8
        assert b_correlation(*tensors, faint, 50, 80) < 0.2
    # One seed is one sky at every Nside.
    coarse, fine = (hp.map2alm(to_log_tensor(realised(recipe, n)), 100, iter=1) for n in (64, 128))
    assert relative_rms(coarse[1:], fine[1:]) < 0.01


@pytest.mark.slow
@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("kappa", [0, -0.5])
def test_a_known_sky_is_regrown_from_plancks_noise_and_gnilcs_beams(real_data, kappa):
    dust = real_dust(real_data / "pysm-data")
    sky = KnownSky(dust, seed=21, kappa=kappa, follows_galaxy=True)
    recipe = dust_recipe(dataset=sky.write_dataset())
    assert recipe.calibration.depolarisation == pytest.approx(kappa, abs=0.1)
    maps = realised(recipe, 256)
    for mask in standard_masks(dust, 256).values():
        found, truth = (band_powers(each, each, mask, 110, 400) for each in (maps, sky.truth))
        assert found[1:3] == pytest.approx(truth[1:3], rel=0.1)


@pytest.mark.usefixtures("folder")
def test_kappa_is_that_of_the_sky_and_not_of_the_beam():
    sky = KnownSky(SKY.large, seed=12, kappa=-0.5, shrink=4)
    recipe = dust_recipe(dataset=sky.write_dataset(), small_scales=SCALES)
    assert recipe.calibration.depolarisation == pytest.approx(-0.5, abs=0.1)


@pytest.mark.slow
@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("kappa", [0, -0.5])
def test_kappa_survives_what_pysm2_did_to_its_dust(real_data, kappa):
    maps = KnownSky(real_dust(real_data / "pysm-data"), seed=22, kappa=kappa).as_in_pysm2()
    recipe = dust_recipe(dataset=write_pysm2_dataset(maps))
    assert recipe.calibration.depolarisation == pytest.approx(kappa, abs=0.1)


@pytest.mark.usefixtures("inside")
def test_any_unit_ordering_or_frame_gives_the_same_beam_and_noise():
    fwhm, variance = column("FWHM"), column("VARIANCE")
    in_cmb = 1e-12 * variance / rj_per_cmb(353) ** 2
    nested = hp.reorder(np.array([0.5 * in_cmb, 1.5 * in_cmb]), r2n=True)
    iau = [("POLCCONV", "IAU")]
    for changes in (
        {},
        {"resolution": saved("deg.fits", fwhm / 60, "deg")},
        {"resolution": {"file": saved("rad.fits", fwhm * ARCMIN, None), "unit": "rad"}},
        {"variance": saved("two.fits", nested, "(K_CMB)**2", nest=True, extra_header=iau)},
        {"variance": {"file": saved("bare.fits", variance / 1e6, None), "unit": "mK_RJ^2"}},
    ):
        beam, white = splice_of(changed(**changes)).survey.beam_and_noise(64)
        np.testing.assert_allclose(beam / ARCMIN, fwhm, rtol=1e-5)
        np.testing.assert_allclose(np.sqrt(white) / ARCMIN, 4 * PLANCK_DEPTH, rtol=1e-5)

    rotated = hp.Rotator(coord="GC").rotate_map_pixel(fwhm)
    survey = splice_of(changed(resolution=saved("c.fits", rotated, "arcmin", coord="C"))).survey
    assert np.median(np.abs(survey.beam_and_noise(64)[0] / ARCMIN / fwhm - 1)) < 1e-3
    survey = splice_of(changed(resolution="1.5 deg", variance="2e-6 mK_RJ^2")).survey
    assert (survey.resolution, survey.variance) == pytest.approx((90, 2))


@pytest.mark.usefixtures("inside")
@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        ("resolution", lambda x: np.r_[-5, x[1:]], r"dust.resolution: bad.fits has 1 pixels"),
        ("resolution", lambda x: 60 * x, "at most 1200 arcmin"),
        ("resolution", lambda x: np.r_[np.nan, x[1:]], "bad.fits has 1 blank pixels"),
        ("variance", lambda x: np.r_[0, -1, x[2:]], r"dust.variance: bad.fits has 2 pixels"),
        ("variance", lambda x: 4 * x, "'variance' is too large"),
    ],
)
def test_impossible_maps_are_refused(key, change, message):
    name, unit = {"resolution": ("FWHM", "arcmin"), "variance": ("VARIANCE", "uK_RJ^2")}[key]
    dataset = changed(**{key: saved("bad.fits", change(column(name)), unit)})
    with pytest.raises(InputError, match=message):
        dust_recipe(dataset=dataset, small_scales=SCALES)


@pytest.mark.usefixtures("folder")
def test_noise_that_is_not_stated_is_refused():
    dataset = SKY.write_dataset(depth=4 * PLANCK_DEPTH, variance=0)
    with pytest.raises(InputError, match="'variance' is too small"):
        dust_recipe(dataset=dataset, small_scales=SCALES)


@pytest.mark.usefixtures("inside")
@pytest.mark.parametrize(
    ("dust", "message"),
    [
        ({"resolution": -3}, "an FWHM of 0 to 1200 arcmin"),
        ({"resolution": "known.fits[Q]"}, "should hold angles"),
        ({"variance": "known.fits[Q]"}, "should hold variances"),
        ({"variance": "3 uK_CMB"}, "not the square of a unit"),
        ({"variance": -1}, "greater than or equal to 0"),
        ({"resolution": 0, "synthetic_small_scales": True}, "needs the 'resolution'"),
    ],
)
def test_impossible_settings_are_refused(dust, message):
    assert message in refusal(dataset=changed(**dust), skies="d9", export="d9")


@pytest.mark.usefixtures("inside")
def test_other_q_and_u_do_not_inherit_the_resolution_and_variance():
    assert splice_of(changed(polarisation="known.fits[Q, U]")).survey is None


@pytest.mark.usefixtures("inside")
def test_ell_1_follows_the_resolution_unless_the_suite_sets_it():
    Path("fine.yaml").write_text("extends: mock\nmock_nside: 512\n")
    Path("coarse.yaml").write_text("extends: fine.yaml\ndust: {resolution: 44 arcmin}\n")
    for dataset, scales, expected in (
        ("fine.yaml", {}, 400),
        ("coarse.yaml", {}, 199),
        ("fine.yaml", {"dust": {"ell_1": 100}}, 100),
    ):
        suite = write_suite(dataset=dataset, skies="d9", export="d9", small_scales=scales)
        steps = make_plan(open_project(suite)).graph.steps.values()
        assert [each.spec.scales.ell_1 for each in steps if each.rule == "match_splice"] == [
            expected
        ]


@pytest.mark.usefixtures("inside")
def test_a_patch_refines_the_sky_inside_it():
    depth = southern_depth(64)
    # As a telescope's map would be: equatorial, in its own unit, and with zeros and holes.
    patch = SKY.write_patch(np.ones(len(depth), bool))
    q, u, variance = hp.read_map("patch.fits", None)
    maps = hp.Rotator(coord="GC").rotate_map_alms([0 * q, q, u], use_pixel_weights=False, lmax=160)
    maps[:, hp.pix2vec(64, np.arange(len(q)))[2] > -np.sin(np.radians(15))] = 0
    maps[:, ::997] = hp.UNSEEN
    maps[maps != hp.UNSEEN] /= rj_per_cmb(353)
    patch |= {"polarisation": saved("south.fits", maps, "uK_CMB", coord="C")}
    patch |= {"variance": float(variance[0])}
    found = realised(dust_recipe(dataset=changed(patches=patch), small_scales=SCALES), 64)

    masks = patch_masks(depth, apodised(SKY.rank < 0.6, 64))
    for mask in masks.values():
        truth = band_powers(SKY.truth, SKY.truth, mask, 28, 100)
        # The edge has some 600 modes, which give 6%.
        assert band_powers(found, found, mask, 28, 100)[1:3] == pytest.approx(truth[1:3], rel=0.2)
    assert b_correlation(found, SKY.truth, masks["inside"], 28, 100) > 0.9
    assert b_correlation(found, SKY.truth, masks["outside"], 28, 100) < 0.7


@pytest.mark.slow
@pytest.mark.usefixtures("folder")
def test_a_finer_patch_leaves_no_seam(real_data):
    dust = real_dust(real_data / "pysm-data")
    sky = KnownSky(dust, seed=22)
    depth = southern_depth(256)
    maps = realised(dust_recipe(dataset=sky.write_dataset(patches=sky.write_patch(depth > 0))), 256)
    masks = patch_masks(depth, standard_masks(dust, 256)["GAL060"])
    for mask in masks.values():
        found, truth = (band_powers(each, each, mask, 110, 400) for each in (maps, sky.truth))
        assert found[1:3] == pytest.approx(truth[1:3], rel=0.1)
    assert b_correlation(maps, sky.truth, masks["inside"], 110, 400) > 0.9


@pytest.mark.usefixtures("inside")
def test_a_patch_that_cannot_help_is_refused():
    depth = southern_depth(64)
    patch = SKY.write_patch(depth > 0, name="p.fits")
    half = saved("half.fits", np.where(depth > 30, 1, hp.UNSEEN), "uK_RJ^2")
    for entry, message in (
        (patch | {"resolution": "6 deg"}, r"patches\[0\] \(p.fits\) is coarser than"),
        (patch | {"variance": half}, "half.fits is blank"),
        (patch | {"polarisation": "p.fits[Q]"}, "needs two columns"),
        (SKY.write_patch(depth > 73, name="dot.fits"), r"\(dot.fits\) covers too little"),
    ):
        with pytest.raises(InputError, match=message):
            dust_recipe(dataset=changed(patches=[entry]), small_scales=SCALES)
    message = refusal(dataset=changed(patches=[patch]), splice="paper", skies="d9", export="d9")
    assert "'dust.patches' of the dataset has no effect" in message


@pytest.mark.slow
@pytest.mark.usefixtures("inside")
def test_a_patch_with_filaments_parity_and_decorrelation():
    depth = southern_depth(64)
    suite = {
        "dataset": changed(patches=SKY.write_patch(depth > 0, name="all.fits")),
        "skies": "d9",
        "small_scales": {"dust": SCALES["dust"] | {"filaments": True, "decorrelation": 0.99}},
        "parity_odd": {"tb": 0.2, "eb": -0.1},
    }
    table = [{"band": str(nu), "center_frequency": nu, "fwhm": 0} for nu in (217, 353)]
    maps = {}
    for nside in (128, 256):
        experiment = {"name": "x", "table": table, "nside": 128, "unit": "uK_RJ"}
        build(name=f"n{nside}", model_nside=nside, experiments=experiment, **suite)
        maps[nside] = [read(f"results/n{nside}/maps/x/d9/{nu}.fits") for nu in (217, 353)]
    low, high = maps[256]
    faint = apodised(SKY.rank < 0.6, 128)
    assert b_correlation(low, high, faint, 50, 160) == pytest.approx(0.99, abs=0.001)
    assert b_correlation(maps[128][1], high, faint, 28, 200) > 0.99
    inside = patch_masks(southern_depth(128), faint)["inside"]
    assert b_correlation(high, hp.alm2map(SKY.alm, 128), inside, 28, 100) > 0.9
    tt, ee, bb, _, eb, tb = hp.anafast(high * faint, lmax=256, iter=0)[:, 140:].sum(axis=1)
    assert [tb / np.sqrt(tt * bb), eb / np.sqrt(ee * bb)] == pytest.approx([0.2, -0.1], abs=0.04)


@pytest.mark.usefixtures("folder")
def test_a_template_of_a_few_pixels_can_be_matched():
    saved("tiny.fits", MockGalaxy(4).dust, "uK_RJ")
    dust = {"intensity": "tiny.fits[0]", "polarisation": "tiny.fits[1, 2]", "resolution": 60}
    Path("tiny.yaml").write_text(
        yaml.safe_dump({"dust": dust | {"beta": "no", "temperature": "no"}})
    )
    assert np.isfinite(realised(dust_recipe(dataset="tiny.yaml", model_nside=4), 16)).all()
