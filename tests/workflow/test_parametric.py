"""From a suite file to the errors of the synchrotron's spectrum."""

from pathlib import Path

import healpy as hp
import numpy as np
import pytest
from helpers import (
    build,
    columns_of,
    own_sky,
    refusal,
    rows_of,
    save_map,
    shipped_suite,
    skyloom,
    write_suite,
    write_table,
)

from skyloom.scripts.parametric import report_section

pytestmark = [pytest.mark.usefixtures("folder"), pytest.mark.xdist_group("sampler")]
HEADING = "band,center_frequency,bandwidth,fwhm,depth_p,survey"
NORTH = {"name": "north", "declination": ["50 deg", 90]}


@pytest.fixture
def suite():
    high = write_table(
        *(f"h{n},{n},{n / 4},200,40," for n in (30, 44, 100, 220, 350)), heading=HEADING
    )
    rows = "n,10,2,240,200,north", "s,10,2,240,1,south"
    experiments = [
        {"name": "high", "table": high, "nside": 16},
        {"name": "low", "table": write_table(*rows, path="low.csv", heading=HEADING), "nside": 16},
    ]
    parametric = {"data": ["high", "high + low"], "models": {"power_law": "dust+synch"}}
    parametric |= {"surveys": [NORTH], "nside": 16, "fwhm": "4 deg"}
    dust, synchrotron = own_sky()
    return {
        "models": [dust | {"beta": 1.6}, synchrotron],
        "skies": "dust+synch",
        "experiments": experiments,
        "parametric": parametric,
    }


@pytest.mark.slow
def test_the_fan_has_the_known_errors(mirror):
    settings = shipped_suite("quijote", "parametric", surveys="wide", maps=False, realisations=200)
    settings["parametric"] |= {"pixels": {"Fan": 22237}, "priors": "jeffreys"}
    settings["parametric"]["models"] = {"power_law": "d1+s1"}
    experiments = [{"name": name, "nside": 64} for name in settings["experiments"]]
    build(**settings | {"skies": "d1+s1", "experiments": experiments})

    lines = Path("results/t/case_pixels.csv").read_text().splitlines()
    assert lines[0] == "pixel,survey,data,model,prior,parameter,truth,median,sigma"
    assert lines[1].startswith("22237,wide,wmap+planck,power_law,jeffreys,beta_s,")
    assert len(lines) == 1 + 3 * 9
    rows = rows_of("results/t/case_pixels.csv", parameter="beta_s")
    # Fisher's errors, which the CMB's bounds narrow by up to a fifth.
    assert [row["sigma"] for row in rows] == pytest.approx([0.177, 0.0476, 0.0272], rel=0.25)
    assert rows[0]["truth"] == pytest.approx(-2.810, abs=0.006)  # the paper's 0.2%
    *_, fullest = rows_of("results/t/case_accuracy.csv", parameter="beta_s")
    assert abs(fullest["normalised_bias"]) < 0.3
    assert fullest["improvement"] == pytest.approx(5.3, rel=0.2)  # Table 1; 200 draws give 7%
    samples = np.load("results/t/case_samples.npz")["22237/wide/wmap+planck/power_law/jeffreys"]
    assert samples["beta_s"].std() == pytest.approx(rows[0]["sigma"], rel=0.05)


def test_any_instruments_give_maps_with_honest_errors(suite):
    suite["parametric"] |= {"pixels": {"<b>$one$": 3000}, "priors": "flat", "realisations": 20}
    build(report=True, **suite)
    folder = Path("results/t/parametric/north/power_law")
    truth, alone, both = (
        columns_of(folder / f"{n}.fits") for n in ("truth", "fit_high", "fit_high+low")
    )
    theta, _ = hp.Rotator(coord="GC")(*hp.pix2ang(16, np.arange(3072)))
    seen = np.isfinite(both["beta_s"])
    assert (seen == (theta < np.radians(40))).all()
    assert truth["beta_s"][seen] == pytest.approx(-3.1, abs=2e-3)
    for name in ("a_q_s", "a_u_d", "a_q_cmb"):
        pulls = ((both[name] - truth[name]) / both[f"sigma_{name}"])[seen]
        assert pulls.std() == pytest.approx(1, abs=0.15)  # four sigma for 360 pixels
    # The low channel sits at the pivot, and is not smoothed: 200 uK arcmin over a 220 arcmin pixel.
    assert np.nanmedian(both["sigma_a_q_s"]) < 200 / 220 < np.nanmedian(alone["sigma_a_q_s"])
    (row,) = rows_of("results/t/surveys.csv", data="high+low", region="all", parameter="beta_s")
    assert row["median_sigma"] == pytest.approx(np.nanmedian(both["sigma_beta_s"]))
    assert "&lt;b&gt;$one$" in Path("results/t/report.html").read_text()


def test_experiments_of_different_nsides_see_the_same_sky(suite, monkeypatch):
    monkeypatch.setattr(report_section, "blocks", lambda *_: [])  # the figures are slow
    suite["experiments"][1]["nside"] = 32
    suite["parametric"] |= {"data": "high+low", "nside": 4}
    build(**suite)
    truth = columns_of("results/t/parametric/north/power_law/truth.fits")["beta_s"]
    assert truth[np.isfinite(truth)] == pytest.approx(-3.1, abs=2e-4)


def test_the_truth_is_not_cut_to_the_range_of_the_fit(suite):
    suite["parametric"] |= {
        "data": "high",
        "nside": 2,
        "parameters": {"beta_s": {"range": [-2.5, -2]}},
    }
    build(report=True, **suite)
    truth = columns_of("results/t/parametric/north/power_law/truth.fits")["beta_s"]
    assert truth[np.isfinite(truth)] == pytest.approx(-3.1, abs=0.01)
    assert "the true beta_s is outside the prior range" in Path("results/t/report.html").read_text()


@pytest.mark.slow
def test_every_rule_runs_through_snakemake(suite):
    save_map("mask.fits", np.arange(48) < 24)
    suite["parametric"] |= {
        "data": "high",
        "nside": 2,
        "surveys": {"name": "half", "mask": "mask.fits"},
        "pixels": {"one": 40},
        "priors": "flat",
        "realisations": 2,
    }
    # The channel maps are made here, which is quicker; the study's own jobs are left to the run.
    build(**{key: value for key, value in suite.items() if key != "parametric"})
    skyloom("run", write_suite(**suite), with_snakemake=True)
    fit = columns_of("results/t/parametric/half/power_law/fit_high.fits")
    assert (np.isfinite(fit["beta_s"]) == (np.arange(48) < 24)).all()
    (row,) = rows_of("results/t/case_pixels.csv", parameter="beta_s")
    assert row["truth"] == pytest.approx(-3.1, abs=0.01)
    assert "Improvement factors" in Path("results/t/report.html").read_text()


def test_a_new_combination_leaves_the_fits_and_the_noise_of_the_others(suite, monkeypatch):
    monkeypatch.setattr(report_section, "blocks", lambda *_: [])  # the figures are slow
    suite["parametric"] |= {"pivot": 10, "nside": 4}
    steps = build(**suite | {"parametric": suite["parametric"] | {"data": "high"}})
    (first,) = (step for step in steps if step.rule == "parametric_map")
    (second,) = (step for step in build(**suite) if step.rule == "parametric_map")
    assert second.label == "north-power_law-high+low"

    setup = second.spec.setup
    pixels = np.arange(192).repeat(50)
    noisy = setup.observations(pixels, seed=0).values
    assert (first.spec.setup.observations(pixels, seed=0).values == noisy[:, :5]).all()
    assert not noisy[..., 0].any()
    noise = noisy - setup.observations(pixels).values
    # The rms of 9600 draws has an error of 0.7%.
    assert noise[..., 1:].std(axis=0) == pytest.approx(setup.sigma[:, 1:], rel=0.03)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"data": "low"}, "needs at least three frequencies"),
        ({"data": "high+hihg"}, "unknown experiment 'hihg'"),
        ({"data": "high+HIGH"}, "the same experiment twice"),
        ({"surveys": "deep"}, "low has no channel in the survey 'deep', only in north or south"),
        ({"surveys": {"name": "north", "radius": 3}}, "both 'centres' and 'radius'"),
        ({"pixels": {"a": 3072}}, "no pixel 3072"),
        ({"parameters": {"beta": {"range": [0, 1]}}}, "unknown parameter 'beta'"),
        ({"parameters": {"BETA_S": {"range": [-2, -4]}}}, "with low < high"),
        ({"parameters": {"A_Q_s": {"gaussian": [0, 1]}}}, "accepts only a 'range'"),
        ({"models": {"curved": "s3"}}, "unknown sky 's3'"),
        ({"parameters": {"T_d": {"gaussian": [20, 0]}}}, "parameters.T_d.gaussian[1]"),
        ({"pixels": [5]}, "'name: value' pairs"),
        ({"pivot": 23e9}, "parametric.pivot"),
        ({"nside": 32}, "too coarse"),
    ],
)
def test_mistakes_are_named(suite, change, cause):
    assert cause in refusal(**suite | {"parametric": suite["parametric"] | change})
