"""From a suite file to r."""

from collections import Counter
from itertools import pairwise
from pathlib import Path

import healpy as hp
import numpy as np
import pytest
from helpers import (
    build,
    columns_of,
    manifest,
    own_sky,
    random_alm,
    read,
    refusal,
    relative_rms,
    rows_of,
    save_map,
    shipped_suite,
    skyloom,
    write_suite,
    write_table,
)

from skyloom.cli.verify import verify
from skyloom.emission.bandpass import Bandpass
from skyloom.emission.units import UK_CMB, UK_RJ
from skyloom.errors import InputError
from skyloom.scripts.bmode import cases, report_section
from skyloom.scripts.cmb.cmb_spectra import shipped_covariance
from skyloom.sphere.alm import resized
from skyloom.suite import make_plan, open_project

pytestmark = pytest.mark.xdist_group("bmode")
BANDS = {"a": 30, "b": 60, "c": 100, "d": 150, "e": 220, "f": 340}
SMALL = {"nside": 16, "lmax": 32, "simulations": 2, "masks": ["70%"], "gnilc": {"ends": [9]}}
SMALL |= {"nilc": {"ends": [10]}}
PRIOR = {"median": 3.5, "log_sigma": 0.35}
CONSTRAINTS = "results/{}/r_constraints.csv"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("bmode")


@pytest.fixture
def figures():
    """Asks for the report's figures, which take longer than the rest of a small study."""


@pytest.fixture
def suite(home, monkeypatch, request):
    """The tests share a work folder, and so their common steps."""
    monkeypatch.chdir(home)
    if not request.node.get_closest_marker("slow"):
        # test_likelihood.py tests the fine grid, which would take most of these tests' time.
        monkeypatch.setattr(cases, "POINTS", 31)
    if "figures" not in request.fixturenames:
        monkeypatch.setattr(report_section, "plot", lambda heading, *_: {"heading": heading})
        for name in ("_residuals", "_posteriors", "_contours", "_bumps"):
            monkeypatch.setattr(report_section, name, lambda *_: None)
    rows = [f"{name},{nu},{nu / 5},{3000 / nu + 60},30" for name, nu in BANDS.items()]
    table = write_table(*rows, heading="band,center_frequency,bandwidth,fwhm,depth_p")
    experiment = {"name": "x", "table": table, "nside": 16, "pixel_window": False}
    return {
        "models": own_sky(),
        "skies": ["dust+synch"],
        "experiments": [experiment],
        "bmode": SMALL,
    }


@pytest.mark.slow
def test_litebird_on_the_real_sky_gives_the_papers_r(suite, mirror, figures):
    build(report=True, **shipped_suite("bmode", simulations=6, masks=0.6))
    lines = Path(CONSTRAINTS.format("t")).read_text().splitlines()
    assert lines[0].startswith("method,sky,fsky,r_in,marginalised,median,sigma,upper_68,valid")
    assert lines[1].startswith("nilc,d1+s1,0.6,0,false,")

    def fit(method, r_in, marginalised):
        (row,) = rows_of(
            CONSTRAINTS.format("t"), method=method, r_in=r_in, marginalised=marginalised
        )
        return row

    # Six simulations leave a scatter of 0.4 sigma in r.
    plain, detection = fit("nilc", 0, "false"), fit("nilc", 0.004, "true")
    assert plain["median"] == pytest.approx(0.0067, abs=0.0009)
    assert plain["sigma"] == pytest.approx(0.0009, abs=0.00005)
    assert fit("nilc", 0, "true")["upper_68"] == pytest.approx(0.00106, rel=0.3)
    assert detection["median"] == pytest.approx(0.004, abs=detection["sigma"])
    assert fit("mcnilc", 0, "false")["median"] == pytest.approx(0.0035, abs=0.0008)

    # cmbroom's, in 1e-6 uK^2.
    expected = {
        "noise": [6.0, 5.9, 3.70, 2.58, 2.61],
        "foreground": [55, 2.67, 0.318, 0.108, 0.0568],
    }
    spectra = rows_of("results/t/bmode_spectra.csv", method="nilc", r_in=0)
    for part, values in expected.items():
        cl = np.array([0, 0, *(1e6 * row[part] for row in spectra)])
        found = [cl[low:high].mean() for low, high in pairwise((2, 11, 31, 61, 101, 151))]
        assert found == pytest.approx(values, rel=0.15)
    assert len(rows_of("results/t/r_bumps.csv")) == 16
    assert "recombination bumps separately" in Path("results/t/report.html").read_text()


def test_more_simulations_add_only_their_own_batch(suite):
    build(name="more", **suite | {"bmode": SMALL | {"simulations": 10}})
    steps = build(name="more", **suite | {"bmode": SMALL | {"simulations": 11}})
    assert Counter(step.rule for step in steps) == {
        "bmode_batch": 1,
        "bmode_constraints": 1,
        "publish": 3,
        "record": 1,
    }
    assert not build(name="more", **suite | {"bmode": SMALL | {"simulations": 11}})
    Path(CONSTRAINTS.format("more")).write_text("edited")
    assert verify(Path("results/more"), None, 1e-3)[1] == [
        "r_constraints.csv: its checksum has changed since skyloom wrote it"
    ]


def test_delensing_and_the_suites_r_reach_the_constraint(suite):
    # With little noise and no foregrounds to speak of, the error on r is that of lensing.
    rows = (f"{name},{nu},0,60,0.01" for name, nu in BANDS.items())
    write_table(*rows, heading="band,center_frequency,bandwidth,fwhm,depth_p")
    suite["models"] = [model | {"scale": 1e-6} for model in suite["models"]]
    build(name="lensed", **suite)
    build(name="delensed", **suite, cmb={"a_lens": 0.3})
    lensed, delensed = (
        np.array([row["cleaned"] for row in rows_of(f"results/{name}/bmode_spectra.csv")])
        for name in ("lensed", "delensed")
    )
    assert delensed.sum() / lensed.sum() == pytest.approx(0.3, rel=0.1)
    lensed, delensed = (rows_of(CONSTRAINTS.format(name))[0] for name in ("lensed", "delensed"))
    assert delensed["sigma"] < 0.6 * lensed["sigma"]

    build(name="tensors", **suite, cmb={"r": 0.02})
    assert {row["r_in"] for row in rows_of(CONSTRAINTS.format("tensors"))} == {0.02}


def test_a_common_rotation_of_the_channels_turns_ee_into_bb(suite):
    rows = (f"{name},{nu},0,60,0.01,10,1.1" for name, nu in BANDS.items())
    write_table(*rows, heading="band,center_frequency,bandwidth,fwhm,depth_p,angle,gain")
    suite["models"] = [model | {"scale": 1e-6} for model in suite["models"]]
    build(name="rotated", **suite | {"bmode": SMALL | {"masks": "100%", "simulations": 4}})
    rows = rows_of("results/rotated/bmode_spectra.csv")
    ell = np.array([row["ell"] for row in rows], int)
    lensed = shipped_covariance("lensed")[..., ell]
    angle = np.radians(2 * 10)
    expected = 1.1**2 * (np.sin(angle) ** 2 * lensed[1, 1] + np.cos(angle) ** 2 * lensed[2, 2])
    ratio = np.array([row["cleaned"] for row in rows]) / expected
    # 4300 modes give the power to 2.2%, and the ILC loses a few percent of it.
    assert np.average(ratio, weights=2 * ell + 1) == pytest.approx(1, abs=0.08)


def test_a_bare_section_takes_the_defaults_and_a_wide_beam_lowers_lmax(folder):
    for section, lmax in (("bmode:", 150), ("bmode: {fwhm: 3 deg, methods: MC-NILC}", 69)):
        Path("bare.yaml").write_text(
            f"dataset: mock\nskies: d1\nexperiments: litebird-15\n{section}\n"
        )
        steps = make_plan(open_project("bare.yaml")).graph.steps.values()
        assert [step.spec.lmax for step in steps if step.rule == "common_beam"] == [lmax]


def test_channels_of_different_nsides_end_before_the_coarsest_is_tapered_to_zero(suite):
    (x,) = suite["experiments"]
    suite["experiments"] = [x, x | {"name": "fine", "nside": 32}]
    suite["bmode"] = SMALL | {"lmax": 40, "designs": "x+fine"}
    steps = make_plan(open_project(write_suite(**suite))).graph.steps.values()
    assert [step.spec.lmax for step in steps if step.rule == "common_beam"] == [39]


def test_the_frame_unit_and_ordering_of_the_maps_change_nothing(suite):
    build(name="plain", **suite)
    other = {"frame": "equatorial", "unit": "MJy/sr", "ordering": "nested"}
    build(name="other", **suite | {"experiments": [suite["experiments"][0] | other]})
    plain, turned = (
        columns_of(f"results/{n}/bmode/dust+synch-r0.fits") for n in ("plain", "other")
    )
    # Least squares are good to 1e-5 of foregrounds that are a hundred times what is left of them.
    assert relative_rms(turned["nilc_cleaned"], plain["nilc_cleaned"]) < 0.01
    assert relative_rms(turned["nilc_cleaned_e"], plain["nilc_cleaned_e"]) < 0.01


def test_a_pixel_window_is_taken_out_of_the_sky_and_raises_the_noise(suite):
    build(name="plain", **suite)
    build(
        name="window", **suite | {"experiments": [suite["experiments"][0] | {"pixel_window": True}]}
    )
    plain, windowed = (
        rows_of(f"results/{name}/bmode_spectra.csv", ell=30)[0]["noise"]
        for name in ("plain", "window")
    )
    # HEALPix's window is 0.85 there. The weights move a little too.
    assert windowed / plain == pytest.approx(0.85**-2, rel=0.05)


def test_the_taper_is_divided_out(suite):
    whole = SMALL | {"lmax": 39}
    sharp = [suite["experiments"][0] | {"lmax": 40}]
    build(name="tapered", **suite | {"bmode": whole})
    build(name="sharp", **suite | {"bmode": whole, "experiments": sharp})
    for part in ("foreground", "noise"):
        found, expected = (
            [row[part] for row in rows_of(f"results/{name}/bmode_spectra.csv")]
            for name in ("tapered", "sharp")
        )
        assert found == pytest.approx(expected, rel=0.02)


def test_maps_that_skyloom_tapered_can_be_given_as_ones_own(suite):
    alm = 10 * random_alm(40) * [[0], [0], [1]]
    save_map("b.fits", hp.alm2map(alm, 32), "uK_CMB")
    models = [{"name": "b", "law": "cmb", "amplitude": "b.fits"}]
    build(name="b", skies=["b+noise"], models=models, experiments=suite["experiments"])
    maps = {name: f"results/b/maps/x/b+noise/seed0000/{name}.fits" for name in BANDS}
    own = {key: value for key, value in SMALL.items() if key != "lmax"}
    own |= {"maps": maps, "masks": "100%"}
    build(name="b-own", experiments=suite["experiments"], bmode=own)
    cleaned = [row["cleaned"] for row in rows_of("results/b-own/bmode_spectra.csv")]
    assert len(cleaned) == 35  # to where the taper falls below 0.3
    # The taper is 0.4 there, in amplitude. With so few modes the ILC loses a few percent.
    assert sum(cleaned[-3:]) == pytest.approx(hp.alm2cl(alm[2])[34:37].sum(), rel=0.1)
    refused = refusal(experiments=suite["experiments"], bmode=own | {"lmax": 40})
    assert "the taper of 'maps'" in refused


@pytest.mark.slow
def test_own_maps_are_cleaned_to_their_cmb_through_snakemake(suite):
    build(name="made", **suite | {"skies": ["dust+synch+noise"], "bmode": None})
    alm = 0.1 * random_alm(32) * [[0], [0], [1]]
    maps = {}
    for name, nu in BANDS.items():
        sky = read(f"results/made/maps/x/dust+synch+noise/seed0000/{name}.fits")
        sky += hp.alm2map(hp.smoothalm(alm, np.radians(50 / nu + 1), inplace=False), 16)
        gain = Bandpass.top_hat(nu, nu / 5).conversion(UK_RJ, UK_CMB)
        save_map(f"{name}.fits", 1e-3 * gain * sky[1:], "mK_RJ", column_names=["Q", "U"])
        maps[name.upper()] = f"{name}.fits"
    own = SMALL | {"maps": maps, "methods": ["nilc", "mcnilc"], "mcnilc": {"clusters": 8}}
    skyloom(
        "run",
        write_suite(name="own", experiments=suite["experiments"], bmode=own),
        with_snakemake=True,
    )
    page = Path("results/own/report.html").read_text()
    for rule in ("masks", "tracer", "batch", "constraints"):
        assert f"<td>bmode_{rule}</td>" in page  # among the run times

    expected = hp.alm2map(alm[2], 16, fwhm=np.radians(160 / 60))
    # An ILC loses (channels - 1) / modes of the CMB: here 5 / 1000, or in each cluster 5 / 40.
    for method, loss in (("nilc", 0.03), ("mcnilc", 0.25)):
        found = columns_of("results/own/bmode/observed.fits")[f"{method}_cleaned"]
        assert found @ expected / (expected @ expected) == pytest.approx(1, abs=loss)
        assert relative_rms(found, expected) < 0.5
    assert {row["r_in"] for row in rows_of(CONSTRAINTS.format("own"), sky="observed")} == {""}


@pytest.mark.slow
def test_the_rules_agree_with_the_plan_on_part_of_the_sky(suite):
    save_map("north.fits", np.arange(12 * 32**2) < 6000, coord="G")
    experiment = suite["experiments"][0] | {"nside": 32, "hits": "north.fits"}
    suite |= {"experiments": experiment, "bmode": SMALL | {"nside": 32, "lmax": 48}}
    assert "observed_sky" in skyloom("run", write_suite(name="rules", **suite), "--dry-run")


def test_a_mask_file_gives_its_own_sky_fraction(suite):
    north = np.arange(3072) < 768
    save_map("mask.fits", north, coord="C")
    build(name="mask", **suite | {"bmode": SMALL | {"masks": "mask.fits"}})
    assert rows_of(CONSTRAINTS.format("mask"))[0]["fsky"] == pytest.approx(0.25, abs=0.01)
    save_map("mask.fits", 0 * north)
    with pytest.raises(InputError, match="is not a valid mask"):
        build(name="mask", **suite | {"bmode": SMALL | {"masks": "mask.fits"}})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"masks": 60}, "as in 0.6 or 60%"),
        ({"lmax": 50}, "at most 2.5 times"),
        ({"nside": 64, "lmax": 60}, "Nside 16 are too coarse"),
        ({"fwhm": "20 deg"}, "falls below 0.3 beyond ell = 10"),
        ({"gnilc": {"extra_modes": 3}}, "extra_modes to 2 or less"),
        ({"template_noise": "independent"}, "at least 50 simulations"),
        ({"maps": dict.fromkeys(BANDS, "dust.fits")}, "given for two channels"),
        ({"fwhm": 100}, "wider than the common beam"),
        ({"lmin": 30}, "only the multipoles 30 to 32"),
        ({"maps": {name: ["dust.fits"] * (1 + (name == "a")) for name in BANDS}}, "same number"),
        ({"experiment": "y"}, "unknown experiment 'y'"),
        ({"experiment": "x", "designs": "x"}, "not both"),
        ({"likelihood": "paper", "amplitude_prior": PRIOR}, "no effect with 'likelihood: paper'"),
        ({"maps": {"a": "dust.fits"}}, "maps has no entry for b, c, d, e, f"),
        ({"nilc": {"ends": [9, 4]}}, "in increasing order"),
        ({"methods": "mcnilc", "mcnilc": {"clusters": 500}}, "too few pixels"),
        ({"methods": "mcnilc", "mcnilc": {"tracer": [330, 350]}}, "select the same channel"),
    ],
)
def test_mistakes_are_named(suite, change, cause):
    assert cause in refusal(**suite | {"bmode": SMALL | change})


def test_a_tabulated_beam_must_reach_lmax(suite):
    write_table("0,1", "20,0.9", path="beam.csv", heading="ell,B")
    rows = (f"{name},{nu},beam.csv,9" for name, nu in BANDS.items())
    write_table(*rows, heading="band,center_frequency,beam_file,depth_p")
    assert "too low an ell" in refusal(**suite | {"bmode": SMALL | {"fwhm": 200}})


def test_it_needs_depths_and_a_sky_of_foregrounds_alone(suite):
    assert "counted twice" in refusal(**suite | {"skies": "dust+cmb"})
    assert "counted twice" in refusal(**suite | {"skies": "dust+c4", "dataset": "mock"})
    write_table("a,30,0,60", "b,90,0,60", "c,200,0,60")
    assert "x/a needs a depth" in refusal(**suite)


def own_maps(suite, name, **experiment):
    """A suite for the maps of a run, with their CMB and noise; and its `maps`, by splits."""
    experiment = suite["experiments"][0] | experiment
    skies = {"name": "all", "models": "dust+synch+cmb+noise"}
    build(name=name, models=suite["models"], skies=skies, experiments=experiment)
    rows = [row for row in manifest(name) if row["split"] or "splits" not in experiment]
    paths = {b: [f"results/{name}/{r['path']}" for r in rows if r["channel"] == b] for b in BANDS}
    return experiment, paths


def test_own_maps_are_set_against_their_headers(suite):
    experiment, maps = own_maps(suite, "headed")

    def refused(maps, experiment=experiment):
        return refusal(experiments=experiment, bmode=SMALL | {"maps": maps})

    assert "are two maps swapped" in refused(maps | {"c": maps["d"], "d": maps["c"]})
    assert "PIXWIN requires" in refused(maps, experiment | {"pixel_window": True})
    unstated = {key: value for key, value in experiment.items() if key != "pixel_window"}
    assert "say whether your maps have a pixel window" in refused(maps, unstated)
    save_map("wide.fits", read(*maps["f"]), "uK_CMB", extra_header=[("FWHM", 2.0, "[deg]")])
    assert "a beam of 120 arcmin" in refused(maps | {"f": "wide.fits"})


def test_a_bad_fit_comes_first_and_is_not_valid(suite, figures):
    experiment, maps = own_maps(suite, "loud")
    maps = {name: {"file": path, "scale": 1.4} for name, (path,) in maps.items()}
    steps = build(name="bad", report=True, experiments=experiment, bmode=SMALL | {"maps": maps})
    (fit,) = (step for step in steps if step.rule == "bmode_constraints")
    # The terminal shows a job's findings at the end of the run.
    assert "The fit of r is NOT VALID for observed, NILC" in fit.result.receipt().findings[0]
    assert "channels that contain only noise" in fit.result.receipt().findings[0]
    page = Path("results/bad/report.html").read_text()
    assert page.index("NOT VALID") < page.index("<h2>")
    assert {row["valid"] for row in rows_of(CONSTRAINTS.format("bad"))} == {"false"}


def test_each_row_is_judged_on_its_own_and_the_terminal_shows_it(suite):
    # The dust's index varies over the sky, which leaves a residual that the plain fit takes for r.
    path = write_suite(name="judged", **suite)
    first = skyloom("run", path)
    plain, fitted = rows_of(CONSTRAINTS.format("judged"))
    assert plain["bias_r"] > plain["sigma"]
    assert (plain["valid"], fitted["valid"]) == ("false", "true")
    assert "NOT VALID" not in first

    again = skyloom("run", path)
    assert "Nothing to be done" in again
    (line,) = (each for each in again.splitlines() if "±" in each)
    assert line in first
    assert line.count("not valid") == 1
    r, _, sigma = line.split()[-3:]
    expected = [fitted["median"], fitted["sigma"]]
    assert [float(r), float(sigma)] == pytest.approx(expected, abs=0.05 * fitted["sigma"])

    build(name="prior", **suite | {"bmode": SMALL | {"amplitude_prior": PRIOR}})
    assert rows_of(CONSTRAINTS.format("prior"))[-1]["sigma"] < fitted["sigma"]


@pytest.mark.slow
def test_the_monte_carlo_error_is_the_scatter_between_seeds(suite):
    rows = []
    for seed in range(16):
        build(name="seeded", seeds=[seed], **suite | {"bmode": SMALL | {"simulations": 4}})
        rows.append(rows_of(CONSTRAINTS.format("seeded"))[0])
    scatter = np.std([row["median"] for row in rows], ddof=1)
    # Sixteen seeds give the scatter to 18%, and the stated error to 10%.
    stated = np.mean([row["monte_carlo_error"] ** 2 for row in rows]) ** 0.5
    assert scatter / stated == pytest.approx(1, abs=0.45)
    assert np.std([row["bias_r"] for row in rows]) < 0.5 * scatter


def skies_of(**settings):
    """The planned simulations of each design."""
    steps = make_plan(open_project(write_suite(**settings))).graph.steps.values()
    (fit,) = (step.spec for step in steps if step.rule == "bmode_constraints")
    return {each.design: each.cleaning.sky for each in fit.sets}


def test_designs_share_their_random_numbers_and_joined_experiments_do_not(suite):
    (x,) = suite["experiments"]
    # With no foregrounds to remove, twice the channels give half the noise power.
    suite["models"] = [model | {"scale": 1e-6} for model in suite["models"]]
    twin = x | {"name": "twin", "unit": "mK_CMB", "frame": "equatorial"}
    bmode = SMALL | {"designs": ["x", "twin"]}
    build(name="alone", **suite)
    build(name="twins", **suite | {"experiments": [x, twin], "bmode": bmode})
    alone = rows_of(CONSTRAINTS.format("alone"))
    assert rows_of(CONSTRAINTS.format("twins"), design="x") == alone
    same = rows_of(CONSTRAINTS.format("twins"), design="twin")[0]
    assert same["median"] == pytest.approx(alone[0]["median"], abs=0.02 * same["sigma"])
    assert Path("results/twins/bmode/twin/dust+synch-r0.fits").exists()

    bmode = SMALL | {"designs": "x+twin"}
    build(name="joined", **suite | {"experiments": [x, twin], "bmode": bmode})
    single, double = (
        np.mean([row["noise"] for row in rows_of(f"results/{name}/bmode_spectra.csv")[10:]])
        for name in ("alone", "joined")
    )
    assert double / single == pytest.approx(0.5, abs=0.1)


def test_designs_that_end_at_different_multipoles_still_share_their_random_numbers(suite):
    (x,) = suite["experiments"]
    Path("wide.csv").write_text(Path("table.csv").read_text().replace("160.0", "400"))
    bmode = {key: value for key, value in SMALL.items() if key != "lmax"}
    suite |= {"experiments": [x, x | {"name": "wide", "table": "wide.csv"}], "bmode": bmode}
    build(name="beams", **suite)
    fine, wide = (sky.open() for sky in skies_of(name="beams", **suite).values())
    assert len(wide.beam) < len(fine.beam)
    for draw in ("draw_cmb", "draw_noise"):
        first, second = (getattr(sky.nuisance, draw)(0, "test") for sky in (fine, wide))
        # Only the beams differ, and they do not change a coefficient's phase.
        assert np.angle(resized(first, wide.nuisance.lmax) * second.conj()) == pytest.approx(0)


def test_an_experiment_has_the_same_noise_in_all_its_designs(suite):
    (x,) = suite["experiments"]
    suite["experiments"] = [x, x | {"name": "y"}, x | {"name": "z"}]
    skies = skies_of(**suite | {"bmode": SMALL | {"designs": ["x", "y", "z", "x+z"]}})
    streams = {name: {each.stream for each in sky.noises} for name, sky in skies.items()}
    assert streams["x"] == streams["y"] == {f"noise of x/{band}" for band in BANDS}
    assert not streams["x"] & streams["z"]
    assert streams["x+z"] == streams["x"] | streams["z"]


def test_a_fit_that_subtracts_too_much_is_not_valid(suite):
    prior = {"median": 30, "log_sigma": 0.01}
    steps = build(name="strong", **suite | {"bmode": SMALL | {"amplitude_prior": prior}})
    row = rows_of(CONSTRAINTS.format("strong"))[-1]
    assert row["bias_r"] < -row["sigma"]
    assert row["valid"] == "false"
    (fit,) = (step for step in steps if step.rule == "bmode_constraints")
    warning = fit.result.receipt().findings[0]
    assert "NOT VALID for dust+synch, NILC, with x and an input r of 0:" in warning


def test_mistakes_in_joined_designs_are_named(suite):
    (x,) = suite["experiments"]
    y = x | {"name": "y"}
    joined = SMALL | {"designs": "x+y"}

    def refused(experiments, bmode):
        return refusal(**suite | {"experiments": experiments, "bmode": bmode})

    assert "x+y: give its experiments the same number" in refused([x, y | {"splits": 2}], joined)
    assert "belong to one design" in refused([x, y], SMALL | {"maps": {"a": "dust.fits"}})
    assert "maps has no entry for y/a, x/b" in refused(
        [x, y], joined | {"maps": {"x/a": "dust.fits"}}
    )
    save_map("north.fits", np.arange(3072) < 2000, coord="G")
    save_map("south.fits", np.arange(3072) > 1000, coord="G")
    north = x | {"footprint": "north.fits"}
    assert "different footprints" in refused([north, y | {"footprint": "south.fits"}], joined)
    equatorial = y | {"hits": "south.fits", "frame": "equatorial"}
    assert "the same 'frame'" in refused([north, equatorial], joined)


def test_three_channels_give_the_plain_result_and_say_so(suite):
    experiment = suite["experiments"][0] | {"channels": ["a", "c", "f"]}
    build(name="three", report=True, **suite | {"experiments": experiment})
    assert [row["marginalised"] for row in rows_of(CONSTRAINTS.format("three"))] == ["false"]
    assert "a template needs at least 4 channels" in Path("results/three/report.html").read_text()


def test_splits_on_a_hit_map_need_no_model_of_their_noise(suite):
    theta, _ = hp.pix2ang(32, np.arange(12 * 32**2))
    save_map("hits.fits", np.cos(theta / 1.2).clip(0))
    partial = {"nside": 32, "hits": "hits.fits", "splits": 3, "frame": "equatorial"}
    experiment, maps = own_maps(suite, "split", **partial)
    bmode = SMALL | {"maps": maps, "nside": 32, "lmax": 48}
    build(name="cross", experiments=experiment, bmode=bmode)
    Path("wrong.csv").write_text(Path("table.csv").read_text().replace(",30\n", ",90\n"))
    build(name="wrong", experiments=experiment | {"table": "wrong.csv"}, bmode=bmode)
    right, wrong = (rows_of(CONSTRAINTS.format(name))[-1] for name in ("cross", "wrong"))
    assert right == wrong
    assert right["valid"] == "true"
    assert abs(right["median"]) < 3 * right["sigma"]
    assert rows_of("results/cross/bmode_spectra.csv")[0]["ell"] == 10

    whole = {key: value for key, value in experiment.items() if key != "hits"}
    with pytest.raises(InputError, match="blank or zero on the observed sky"):
        build(name="blank", experiments=whole, bmode=bmode)
