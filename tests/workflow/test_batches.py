"""Batches: how steps share jobs, and that a map does not depend on its company."""

import json
import os
import re
from pathlib import Path

import healpy as hp
import numpy as np
import pytest
from helpers import build, own_sky, read, relative_rms, skyloom, with_hook, write_suite, write_table
from hypothesis import given
from hypothesis import strategies as st

from skyloom.engine.batches import form_batches
from skyloom.engine.costs import Cost
from skyloom.engine.specs import Spec
from skyloom.engine.steps import Step
from skyloom.scripts.cmb.cmb_spectra import shipped_covariance
from skyloom.sky.cmb import draw_scalars

HEADING = "band,center_frequency,bandwidth,fwhm,depth_p"
ROWS = [f"c{n},{40 + 30 * n},10,{400 - 30 * n},300" for n in range(8)]


@pytest.fixture(scope="module")
def shared_work(tmp_path_factory):
    """So that CAMB runs once."""
    return str(tmp_path_factory.mktemp("work"))


def campaign(sky="dust+synch+noise", experiment=None, **more):
    table = write_table(*ROWS, heading=HEADING)
    experiments = {"name": "x", "table": table, "nside": 16} | (experiment or {})
    skies = {"name": "s", "models": sky}
    return {"skies": skies, "models": own_sky(32), "experiments": experiments} | more


def path_of(name, seed, channel):
    return f"results/{name}/maps/x/s/seed{seed:04}/c{channel}.fits"


@pytest.mark.xdist_group("campaign")
@pytest.mark.parametrize(
    "experiment",
    [{}, {"frame": "equatorial", "unit": "MJy/sr", "ordering": "nested", "pixel_window": True}],
)
def test_a_map_of_a_campaign_is_the_map_made_alone(folder, shared_work, experiment):
    suite = campaign("dust+synch+cmb+dipole+noise", experiment, folders={"work": shared_work})
    build(**suite, seeds=[3, 4, 5, 6], cmb={"r": 0.1})
    suite["experiments"]["channels"] = ["c0", "c7"]
    build(**suite, name="alone", seeds=5, cmb={"r": 0.1})
    for channel in (0, 7):
        found, expected = (read(path_of(name, 5, channel)) for name in ("t", "alone"))
        assert np.abs(found - expected).max(axis=1) / expected.std(axis=1) == pytest.approx(
            0, abs=1e-5
        )


@pytest.mark.xdist_group("campaign")
def test_the_cmb_of_a_campaign_is_healpys_in_float64(folder, shared_work):
    build(**campaign("cmb", {"lmax": 40}, folders={"work": shared_work}), seeds=[0, 1, 2])
    alm = draw_scalars(shipped_covariance("lensed"), 40, seed=2).astype(complex)
    for channel in range(8):
        smooth = hp.smoothalm(alm, np.radians((400 - 30 * channel) / 60), inplace=False)
        for pair in zip(read(path_of("t", 2, channel)), hp.alm2map(smooth, 16), strict=True):
            assert relative_rms(*pair) < 1e-5


def test_a_new_seed_or_beam_makes_only_its_maps_and_few_files(folder):
    def files():
        return [
            path for top in ("results", "work") for path in Path(top).rglob("*") if path.is_file()
        ]

    def maps_made(**changes):
        return sorted(step.name for step in build(**suite | changes) if step.rule == "channel_map")

    suite = campaign(seeds=list(range(4)))
    build(**suite)
    before = set(files())
    suite["seeds"] = list(range(5))
    assert maps_made() == [f"maps/x/s/seed0004/c{n}.fits" for n in range(8)]
    new = set(files()) - before
    assert len(new) <= 2.5 * 8
    assert sum(path.stat().st_size for path in new if path.suffix != ".fits") < 8 * 20_000
    write_table(*ROWS[:7], "c7,250,10,100,300", heading=HEADING)
    assert maps_made() == [f"maps/x/s/seed{seed:04}/c7.fits" for seed in range(5)]


KILL_AT_THE_TENTH_AND_THE_FIFTEENTH = """
import os, sys

def count_maps(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith(".fits") and "channel_map" in sys.argv:
        with open("count", "ab", buffering=0) as file:
            file.write(b".")
            if file.tell() in (10, 15):
                os.kill(os.getpid(), 9)

sys.addaudithook(count_maps)
"""


def test_a_killed_batch_keeps_the_maps_that_it_finished(folder):
    path = write_suite(**campaign("noise", seeds=list(range(4))))
    env = with_hook(KILL_AT_THE_TENTH_AND_THE_FIFTEENTH)
    command = "run", path, "maps", "--cores", "1", "--retries"
    assert "9 maps made, 0 up to date, 23 not yet made" in skyloom(
        *command, 0, succeeds=False, env=env
    )
    assert "23 maps made, 9 up to date" in skyloom(*command, 1, env=env)
    # Neither the second run nor its retry made a map again.
    assert Path("count").stat().st_size == 32 + 2
    assert "32 maps checked, 0 problems" in skyloom("verify", "results/t")
    assert not list(Path("results").rglob("*.partial"))


def test_a_map_that_is_asked_for_by_its_path_is_a_batch_of_one(folder):
    path = write_suite(**campaign("noise", seeds=list(range(4))))
    output = skyloom("run", path, "maps", path_of("t", 2, 3), "--cores", "1", "--full-output")
    assert len(re.findall(r"^localrule channel_map:", output, re.MULTILINE)) == 1
    assert "channel_map maps/x/s/seed0000/c0.fits and 30 more" in output
    assert "32 maps made" in output


@pytest.mark.slow
def test_the_memory_of_a_batch_does_not_grow_with_its_seeds(folder):
    peaks = []
    for name, seeds in (("few", 3), ("many", 30)):
        suite = campaign(experiment={"nside": 64}, name=name, seeds=list(range(seeds)))
        skyloom("run", write_suite(**suite), "maps", "--cores", "1", with_snakemake=True)
        receipts = Path(f"results/{name}/.receipts/maps").rglob("*.json")
        peaks.append(max(json.loads(each.read_text())["memory_mb"] for each in receipts))
    # 216 more maps are 127 MB.
    assert peaks[1] < peaks[0] + 10


@pytest.mark.slow
def test_a_cluster_gets_no_job_past_its_time_limit(folder):
    suite = write_suite(**campaign(experiment={"nside": 2048}, seeds=list(range(400))))
    flags = "-n", "--jobs", "200", "--cores", "128"
    few = int(re.search(r"^total +(\d+)", skyloom("run", suite, *flags), re.MULTILINE)[1])
    short = skyloom("run", suite, *flags, "--time-limit", "7")
    assert few < 200 < int(re.search(r"^total +(\d+)", short, re.MULTILINE)[1])
    refused = skyloom(
        "run", suite, *flags, succeeds=False, env=os.environ | {"SKYLOOM_TIME_LIMIT": "2h"}
    )
    assert "a whole number of minutes" in refused


class Some(Spec):
    pass


@given(
    st.lists(st.tuples(st.floats(0.001, 3000), st.floats(50, 20_000)), min_size=1, max_size=300),
    st.integers(1, 128),
    st.booleans(),
    st.integers(6, 720),
)
def test_every_step_is_in_one_batch_that_fits_the_queue(costs, cores, is_cluster, limit):
    steps = [Step(Some(), f"s{n}", "", Cost(*cost), None, {}) for n, cost in enumerate(costs)]
    batches = form_batches(steps, cores, limit if is_cluster else float("inf"))
    assert sorted(step.name for batch in batches for step in batch.steps) == sorted(
        s.name for s in steps
    )
    assert len({batch.name for batch in batches}) == len(batches)
    for batch in batches:
        assert not is_cluster or len(batch.steps) == 1 or batch.minutes(cores) <= limit + 1e-6
