"""plan, list, init and verify; and the report's treatment of users' text."""

import re
import shutil
from pathlib import Path

import healpy as hp
import numpy as np
import pytest
from astropy.io import fits
from helpers import (
    build,
    manifest,
    own_sky,
    random_alm,
    save_map,
    skyloom,
    write_suite,
    write_table,
)

from skyloom.cli.listing import listing
from skyloom.errors import InputError
from skyloom.io.digests import file_digest
from skyloom.settings.catalogue import shipped
from skyloom.settings.variants import presets
from skyloom.suite import make_plan, open_project

pytestmark = pytest.mark.usefixtures("folder")


def test_plan_shows_the_cost_and_computes_nothing():
    output = skyloom("plan", "cmbs4-dc0")
    assert "483 maps: 0 up to date, 483 to make" in output
    for label in ("Downloads", "Disk", "Peak memory", "Core-hours"):
        assert re.search(rf"^{label}: \d", output, re.MULTILINE)
    # 23 skies of 13 maps at Nside 4096 and 8 at 512, in three float32 columns.
    disk = float(re.search(r"([\d.]+) GB of results", output)[1])
    assert disk == pytest.approx(23 * 144 * (13 * 4096**2 + 8 * 512**2) / 1e9, rel=1e-3)
    assert not list(Path().iterdir())


def test_a_job_that_cannot_fit_is_refused_at_once():
    experiments = [{"name": "so", "channels": ["LAT_f150"]}]
    write_suite(dataset="mock", skies=["d11"], model_nside=8192, experiments=experiments)
    for command in (
        ["plan", "suite.yaml", "--memory", "16"],
        ["run", "suite.yaml", "--resources", "mem_mb=16000"],
    ):
        assert "but the limit is 16000 MB" in skyloom(*command, succeeds=False)


def test_results_that_no_disk_could_hold_are_refused_at_once():
    experiments = [{"name": "litebird", "nside": 8192}]
    write_suite(skies=["noise"], seeds=list(range(500)), experiments=experiments)
    output = skyloom("run", "suite.yaml", "--resources", "mem_mb=99000", succeeds=False)
    assert "not enough disk space for" in output
    assert "106.30 TB of results" in output


def test_list():
    output = skyloom("list")
    for entry in ("cmbs4-dc0", "published", "d10 + s5", "co3"):
        assert entry in output
    rows = [line.split()[:2] for line in output.splitlines()]
    assert ["litebird", "22"] in rows
    assert ["cmbs4-chile-phase1", "15"] in rows


def test_list_describes_one_name():
    rows = [line.split()[:3] for line in skyloom("list", "LiteBIRD").splitlines()]
    assert ["L1-040", "40", "70.5"] in rows
    assert re.search(r"d10 +modified_blackbody +panex2025 +d9 with", listing("medium"))
    assert "hensley2017" in listing("d7")
    assert "keep the CIB monopole" in listing("published")
    assert "skies: [medium]" in listing("demo")
    assert re.findall(r"(?m)^(\w+) wmap:", listing("wmap")) == ["Suite", "Instrument"]
    with pytest.raises(InputError, match="did you mean 'litebird'"):
        listing("lightbird")


def test_every_listed_name_can_be_described():
    names = [*shipped("suite"), *shipped("dataset"), *shipped("instrument"), *presets().models]
    assert all(name == name.lower() for name in names)
    for name in ("bk18", "so-mbs-s0018", "co3", "noise"):  # these lack depths, laws or references
        assert f" {name}: " in listing(name)


def test_the_starter_is_a_small_download_and_says_what_the_alternative_costs():
    assert "113 MB" in skyloom("init")
    plan = make_plan(open_project("suite.yaml"))
    assert not plan.project.is_mock(*plan.project.skies)
    assert not plan.context.finder.optional_downloads
    assert round(sum(each.megabytes for each in plan.downloads)) == 113

    text = re.sub(r"(?m)^(dataset|skies):.*", "", Path("suite.yaml").read_text())
    Path("suite.yaml").write_text(re.sub(r"(?m)^# (dataset|skies):", r"\1:", text))
    plan = make_plan(open_project("suite.yaml"))
    assert plan.project.dataset_name == "published"
    assert f"about {sum(each.megabytes for each in plan.downloads) / 1000:.0f} GB" in text


def test_the_starter_makes_the_real_sky_without_warnings(mirror):
    skyloom("init")
    build("suite.yaml", report=True)
    assert [row["warnings"] for row in manifest("my-suite")] == [""] * 9
    assert "d1 amplitude" in Path("results/my-suite/report.html").read_text()


def test_bare_commands_take_the_suite_in_the_working_folder():
    assert "the demo suite is used" in skyloom("plan")
    experiment = {"name": "x", "table": write_table("a,90,20,600"), "nside": 4}
    write_suite(skies="dipole", experiments=experiment, folders={"results": "out"})
    expected = {
        "plan": "Suite t,",
        "fetch": "of t",
        "run": "1 map made",
        "verify": "1 maps checked",
    }
    for command, words in expected.items():
        output = skyloom(command)
        assert "Using ./suite.yaml" in output
        assert words in output
    shutil.copy("suite.yaml", "other.yaml")
    assert "Using" not in skyloom("run", "-n", "--configfile", "other.yaml")


@pytest.mark.parametrize(
    ("keys", "is_noted"),
    [({"nside": 64}, True), ({"nside": 64, "car_resolution": 4}, False), ({}, False)],
)
def test_car_pixels_that_are_far_finer_than_the_nside_are_noted(keys, is_noted):
    experiment = {"name": "so", "channels": "SAT_f090", "pixelization": "car"} | keys
    write_suite(skies="dipole", experiments=experiment)
    assert ("set car_resolution" in skyloom("plan", "suite.yaml")) == is_noted


def test_init_writes_a_valid_suite_and_overwrites_nothing():
    skyloom("init")
    assert "9 maps" in skyloom("plan", "suite.yaml")
    Path("suite.yaml").write_text("mine")
    assert "already exists" in skyloom("init", succeeds=False)
    assert Path("suite.yaml").read_text() == "mine"


def test_a_users_text_stays_text():
    name = "=cmd<img src=x onerror=alert(1)>$(touch pwned)\N{MICRO SIGN}.fits"
    maps = np.ones(12 * 16**2)
    maps[3] = np.nan
    save_map(name, maps, "uK_CMB")
    table = write_table("95 GHz \N{GREEK SMALL LETTER ALPHA},95,0,60")
    write_suite(
        description="<script>alert(1)</script>",
        skies=["m"],
        models=[{"name": "m", "law": "cmb", "amplitude": name, "blank": "zero"}],
        experiments=[{"name": "x", "table": table, "nside": 16}],
    )
    skyloom("run", "suite.yaml", with_snakemake=True)
    page = Path("results/t/report.html").read_text()
    assert "&lt;img src=x" in page
    assert "<script" not in page
    assert not re.search(r"src=(?!\"data:)", page.replace("&lt;img src=x", ""))
    (row,) = manifest()
    assert (row["warnings"] + row["notes"]).startswith("'=cmd")
    assert not Path("pwned").exists()
    skyloom("verify", "results/t")


class TestVerify:
    @pytest.fixture(autouse=True)
    def built(self, folder):
        experiment = {"name": "x", "table": write_table("a,90,20,60", "b,150,0,60"), "nside": 16}
        build(skies=["dust"], models=own_sky(), experiments=[experiment | {"pixelization": "both"}])
        shutil.copytree("results/t", "copy")

    def test_a_good_folder_passes_wherever_it_is(self):
        assert "4 maps checked, 0 problems" in skyloom("verify", "copy", "--reference", "results/t")

    def test_each_fault_is_named(self):
        with fits.open("copy/maps/x/dust/a.fits", mode="update") as hdus:
            hdus[1].data["Q_POLARISATION"][0, :2] = np.nan
            hdus[1].header["COORDSYS"] = "C"
        Path("copy/maps/x/dust/b.fits").unlink()
        Path("copy/maps/x/dust/b_car.fits").write_bytes(
            Path("copy/maps/x/dust/b_car.fits").read_bytes()[:9000]
        )
        output = skyloom("verify", "copy", succeeds=False)
        for fault in (
            "a.fits: its checksum",
            "2 pixels are not finite",
            "COORDSYS = 'C'",
            "b.fits: No such file",
            "b_car.fits: it is truncated",
        ):
            assert fault in output

    def test_a_fault_is_found_even_if_the_manifest_has_its_checksum(self):
        paths = [Path(f"copy/maps/x/dust/{name}.fits") for name in ("a", "b", "a_car")]
        checksums = list(map(file_digest, paths))
        with fits.open(paths[0], mode="update") as hdus:
            hdus[1].data["U_POLARISATION"][-1, -1] = np.inf
        fits.setval(paths[1], "SKY", value="dusty", ext=1)
        paths[2].write_bytes(paths[2].read_bytes()[: -2 * 2880])
        listing = Path("copy/manifest.csv")
        for path, old in zip(paths, checksums, strict=True):
            listing.write_text(listing.read_text().replace(old, file_digest(path)))
        output = skyloom("verify", "copy", succeeds=False)
        assert "4 maps checked, 3 problems" in output
        for fault in ("1 pixels are not finite", "SKY = 'dusty'", "a_car.fits: it is truncated"):
            assert fault in output

    def test_a_sound_map_is_not_parsed_in_full(self, monkeypatch):
        monkeypatch.delattr("skyloom.cli.verify.read_finished_map")
        assert "4 maps checked, 0 problems" in skyloom("verify", "copy")

    def test_doubled_small_scales_are_found(self):
        alm = random_alm(80, slope=-2)
        models = [{"name": "m", "law": "cmb", "amplitude": "m.fits"}]
        experiments = [{"name": "x", "table": write_table("a,90,0,0"), "nside": 32}]
        for name, gain in (("good", 1), ("bad", 2)):
            save_map(
                "m.fits",
                hp.alm2map(alm * np.where(hp.Alm.getlm(80)[0] > 32, gain, 1), 32),
                "uK_CMB",
            )
            build(name=name, skies=["m"], models=models, experiments=experiments)
        output = skyloom("verify", "results/bad", "--reference", "results/good", succeeds=False)
        assert "TT power ratio 1 for ell 0-32, 4 for ell 33-80" in output
        skyloom("verify", "results/bad", "--reference", "results/good", "--tolerance", "3")
