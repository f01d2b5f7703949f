"""What the manifest, the folder's README and the report say about a suite."""

import re
from base64 import b64decode
from io import BytesIO
from pathlib import Path

import healpy as hp
import numpy as np
import pytest
from helpers import build, manifest, own_sky, save_map, write_spectra, write_suite, write_table
from PIL import Image

from skyloom.engine.receipts import Receipt
from skyloom.io.manifest import manifest_rows
from skyloom.suite import make_plan, open_project

pytestmark = pytest.mark.usefixtures("folder")


def result(name):
    return Path("results/t", name).read_text()


def findings():
    return Receipt.read("results/t/.receipts/manifest.csv.json").findings


def test_warnings_are_kept_apart_from_notes():
    experiment = {"name": "x", "table": write_table("a,90,0,0"), "nside": 16}
    settings = {"dataset": "toy.yaml", "skies": "f1+co1"}
    Path("toy.yaml").write_text("extends: mock\nmock_nside: 16\n")
    build(**settings, experiments=experiment, report=True)
    assert "contains no CO line" in manifest()[0]["notes"]
    assert not manifest()[0]["warnings"]
    assert not findings()

    build(**settings, experiments=experiment | {"lmax": 8}, report=True)
    (row,) = manifest()
    assert findings() == ["1 of 1 maps have warnings; the report lists them."]
    pages = [result("README.md").split("## Notes"), result("report.html").split("<h2>Notes")]
    for warnings, notes in [(row["warnings"], row["notes"]), *pages]:
        assert "is cut off at ell = 8" in warnings
        assert "is cut off at ell = 8" not in notes
        assert "contains no CO line" in notes
        assert "contains no CO line" not in warnings


def test_the_manifest_gives_r_for_each_map_with_one_cmb():
    build(
        skies=["cmb", "big", "dipole"],
        cmb={"r": 0.01},
        models=[{"name": "big", "extends": "cmb", "r": 0.2}],
        sums=[
            {"name": "one", "add": ["dipole", "big"]},
            {"name": "two", "add": "big", "subtract": "cmb"},
        ],
        experiments={"name": "x", "table": write_table("a,90,0,600"), "nside": 4},
    )
    found = {row["sky"]: row["r"] for row in manifest()}
    assert found == {"cmb": "0.01", "big": "0.2", "dipole": "", "one": "0.2", "two": ""}
    assert "| big | 0.2 | 1 | 0 | none | spectra |" in result("README.md")


def test_an_earlier_manifest_reads_with_empty_columns():
    rows = list(manifest_rows(Path(__file__).parents[1] / "stored/format1/results/t/manifest.csv"))
    assert {(row["r"], row["warnings"]) for row in rows} == {("", "")}


def test_the_readme_gives_the_settings_and_says_when_there_is_code(folder):
    write_spectra()
    heading = "band,center_frequency,fwhm,depth_p,ell_knee_p,alpha_p"
    experiment = {"name": "x", "table": write_table("a,90,600,5,20,-2.5", heading=heading)}
    experiment |= {"nside": 16, "splits": 2, "pixelization": "car", "car_resolution": 180}
    cmb = {"birefringence": 0.3, "spectra": f"{folder}/cls.dat"}
    build(skies="cmb+noise", cmb=cmb, experiments=experiment)
    readme = result("README.md")
    assert "| cmb | 0 | 1 | 0.3 | cls.dat | spectra |" in readme
    assert "as 2 splits" in readme
    assert "| 16 | 180 | 3.54, 5, 5 | P: knee at ell = 20, slope -2.5 |" in readme
    assert "Python code" not in readme

    Path("laws.py").write_text("def flat(nu):\n    return nu**0\n")
    model = own_sky()[1] | {"law": f"{folder}/laws.py:flat"}
    del model["beta"]
    build(skies="synch+noise", models=[model], experiments=experiment)
    assert "includes Python code" in result("README.md")
    assert "| synch | laws.py:flat |" in result("README.md")


@pytest.mark.parametrize("pixelization", ["healpix", "car"])
def test_the_report_shows_coverage_and_zooms_to_a_small_patch(pixelization):
    distance = np.degrees(
        np.arccos(hp.ang2vec(350, -40, lonlat=True) @ hp.pix2vec(64, np.arange(12 * 64**2)))
    )
    save_map("patch.fits", distance < 10, coord="G")
    save_map("wide.fits", (90 - distance).clip(0), coord="G")
    table = write_table("a,90,120,5", heading="band,center_frequency,fwhm,depth_p")
    common = {"table": table, "nside": 64, "pixelization": pixelization}
    experiments = [
        {"name": "small", "footprint": "patch.fits", **common},
        {"name": "wide", "hits": "wide.fits", **common},
        {"name": "whole", **common},
    ]
    build(skies="noise", experiments=experiments, report=True)
    page = result("report.html")
    assert "<b>whole</b> cover the whole sky" in page

    # The footprint, and I and P of its experiment's map.
    views = re.findall(r"([\d.]+) degrees across, around \((\S+), (\S+)\)", page)
    assert len(views) == 3
    for width, *centre in np.array(views, float):
        assert 20 < width < 25
        np.testing.assert_allclose(centre, [350, -40], atol=0.3)

    opaque = {}
    for data, label in re.findall(r'base64,([^"]+)" alt="(Footprint|Hit map)"', page):
        opaque[label] = np.mean(np.array(Image.open(BytesIO(b64decode(data))))[..., 3] > 0)
    assert 0.5 < opaque["Footprint"] < np.pi / 4
    assert opaque["Hit map"] == pytest.approx(np.pi / 8, abs=0.01)  # half of the ellipse


def test_the_reports_maps_have_the_users_names():
    suite = write_suite(
        dataset="mock",
        skies=["mine", "s4"],
        seeds=[7],
        model_nside=128,
        models=[{"name": "mine", "extends": "d11"}],
        experiments={"name": "x", "table": write_table("a,90,0,600"), "nside": 16},
    )
    labels = {each.label for each in make_plan(open_project(suite)).context.checked_maps.values()}
    mine = {f"mine {role}, seed 7" for role in ("amplitude", "beta", "temperature")}
    assert labels == mine | {"s4 amplitude"}


def test_the_report_of_gaussian_foregrounds(monkeypatch):
    from skyloom.report import plots

    figures = []
    monkeypatch.setattr(plots, "picture", figures.append)
    experiment = {"name": "x", "table": write_table("a,90,0,300"), "nside": 16}
    skies = "gaussian_dust+gaussian_synchrotron"
    build(skies=skies, seeds="0-2", experiments=experiment, report=True)
    page = result("report.html")

    shown = re.findall(r"<figcaption>(\w+) amplitude, seed (\d)", page)
    assert shown == [("gaussian_dust", "0"), ("gaussian_synchrotron", "0")]
    assert "Input files" not in page

    # The intensity is zero, which is white on a scale from blue to red.
    (png,) = re.findall(r'base64,([^"]+)" alt="a: I"', page)
    pixels = np.array(Image.open(BytesIO(b64decode(png))))
    assert pixels[pixels[..., 3] > 0].min() > 240

    assert len(figures) == 2
    for figure in figures:
        (axes,) = figure.axes
        low, high = axes.get_ylim()
        assert sum(low <= tick <= high for tick in axes.get_yticks()) >= 2
        drawn = figure.get_tightbbox()
        assert 0 <= drawn.x0 < drawn.x1 <= figure.get_figwidth()
