"""Suite files: as people type them, and with the mistakes that people make."""

from pathlib import Path

import pytest
from helpers import (
    RELEASE_SUITES,
    ROOT,
    own_sky,
    save_map,
    skyloom,
    smooth_sky,
    write_suite,
    write_table,
)

from skyloom.errors import InputError
from skyloom.settings.catalogue import shipped
from skyloom.suite import json_schema, make_plan, open_project

pytestmark = pytest.mark.usefixtures("folder")
CLEAN = """\
name: t
skies: [dust]
experiments:
  - {name: x, table: table.csv, nside: 16, frame: equatorial, channels: ['030', 'no']}
models:
  - {name: dust, law: modified_blackbody, amplitude: dust.fits, frequency: 353,
     beta: 1.5, temperature: 20}
"""


@pytest.fixture(autouse=True)
def files(folder):
    own_sky()
    write_table("030,30,5,60", "no,90,20,60", "unused,150,20,60")


def keys(text, name="suite.yaml"):
    Path(name).write_bytes(text.encode())
    return {step.name: step.key for *_, step in make_plan(open_project(name)).maps}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "  \r\n\r\n"),
        CLEAN.replace("'", ""),
        CLEAN.replace("equatorial", "Equatorial")
        .replace("nside", "Nside")
        .replace("skies", "SKIES"),
        CLEAN.replace("law: modified_blackbody", "Law: Modified_Blackbody").replace("'no'", "NO"),
        CLEAN.replace("353", "0.353 THz").replace("1.5", "15e-1").replace("20", "20K"),
        CLEAN.replace("[dust]", "dust") + "seeds:\ndataset: null\n",
        CLEAN.replace("table.csv", ".\\table.csv").replace("nside: 16", "nside: '16'"),
    ],
)
def test_spellings_give_the_same_maps(text):
    assert keys(text) == keys(CLEAN)
    assert list(keys(text)) == ["maps/x/dust/030.fits", "maps/x/dust/no.fits"]


def test_the_keys_of_a_gaussian_field_may_be_in_upper_case():
    field = CLEAN.replace("dust.fits", "{ee: 2, bb: 1, alpha_ee: -0.4, alpha_bb: -0.2}")
    assert keys(field.replace("ee:", "EE:").replace("bb:", "BB:")) == keys(field)


@pytest.mark.parametrize("spelling", [str.lower, str.upper])
def test_a_dataset_inherits_whatever_the_case_of_its_keys(spelling):
    Path("own.yaml").write_text(spelling("extends: archive\ndust: {frequency: 545}\n"))
    Path("suite.yaml").write_text(CLEAN + "dataset: own.yaml\n")
    own = open_project("suite.yaml").dataset
    base = open_project("suite.yaml", {"dataset": "archive"}).dataset
    assert own.dust == base.dust.model_copy(update={"frequency": 545})
    assert own.synchrotron == base.synchrotron


def test_paths_are_relative_to_the_suite_file():
    Path("sub").mkdir()
    moved = CLEAN.replace("table.csv", "../table.csv").replace("dust.fits", "../dust.fits")
    assert keys(moved, "sub/suite.yaml") == keys(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("skies", "skys", "unknown key 'skys'; did you mean 'skies'"),
        ("nside", "nsides", r"experiments\[0\]: unknown key 'nsides'; did you mean 'nside'"),
        ("[dust]", "[d10+s55]", "unknown model 's55'; did you mean 's5'"),
        ("nside: 16", "nside: 16, file_name: '{sky:04}.fits'", "cannot be padded"),
        ("nside: 16", "nside: 16, file_name: '{chanel}.fits'", "did you mean 'channel'"),
        ("[dust]", "[medium+d10]", "includes d10 twice"),
        ("[dust]", "[dust, Dust]", "duplicate sky"),
        ("'no'", "'030'", "duplicate channel"),
        ("'no'", "unsued", "did you mean 'unused'"),
        ("name: dust,", "name: d10,", "that of a shipped model"),
        ("modified_blackbody", "modifed_blackbody", "did you mean 'modified_blackbody'"),
        ("beta: 1.5, ", "", "needs beta"),
        ("modified_blackbody", "power_law", "does not accept temperature"),
        ("temperature: 20", "temperature: '19,6 K'", "'19,6 K' is not a number"),
        ("temperature: 20", "temperature: -3", "greater than 0"),
        ("353", "353 K", "'353 K' is not a number in GHz or an equivalent unit"),
        ("dust.fits", "nothing.fits", "nothing.fits is missing"),
        ("dust.fits", "table.csv", "table.csv.* not a FITS table"),
        ("dust.fits", "dust.fits, unit: K_CMB", "contradicts the stated unit"),
        ("table.csv", "nothing.csv", "cannot read nothing.csv"),
        ("table: table.csv", "instrument: litebrd", "did you mean 'litebird'"),
        ("nside: 16", "nside: 100", "power of two"),
        ("nside: 16", "nside: 16384", "at most 8192"),
        ("nside: 16, ", "", "no Nside"),
        ("nside: 16", "nside: 16, unit: uK", "ambiguous"),
        ("nside: 16", "nside: 16, pixelization: car, car_resolution: 7", "must divide 180"),
        ("nside: 16", "nside: 16, file_name: same.fits", "both be written"),
        ("equatorial", "celestial", "'equatorial'.*not 'celestial'"),
        ("name: t", "name: t\nname: u", "line 2: the key 'name' is given twice"),
        ("name: t", "name: t\n\tdataset: mock", "line 2"),
        ("name: t", "name: t\ndataset: pysm", "did you mean 'pysm2'"),
        ("name: t", "name: t\nseeds: [-1]", "a whole number or a range"),
        ("name: t", "name: t\nheader: {NAXIS1: 3}", "cannot be set"),
        ("name: t", "name: t\nsmall_scales: {dust: {ell_1: 20}}", "ell_0 < ell_1"),
        ("name: t", "name: t\nsmall_scales: {dust_beta: {ell_2: 20}}", "does not accept ell_2"),
        ("[dust]", "[d10]\ndataset: mock\nmodel_nside: 8", "set 'model_nside: 16'"),
        ("name: t", "name: ../t", "is not a valid name"),
        ("name: x", "name: $(touch pwned)", "is not a valid name"),
        ("nside: 16", "nside: 16, file_name: '../../{channel}.fits'", "is not a valid name"),
        (CLEAN, "", "should contain lines"),
    ],
)
def test_mistakes_are_named(old, new, cause):
    with pytest.raises(InputError, match=cause):
        keys(CLEAN.replace(old, new))


@pytest.mark.parametrize("name", ["../../up", "a;rm -r b", "<script>", "=1+1", "-rf", "a{b}"])
def test_a_channels_name_cannot_escape(name):
    experiments = [{"name": "x", "table": write_table(f"{name},90,20,60"), "nside": 16}]
    with pytest.raises(InputError, match=r"table\.csv.*is not a valid name"):
        make_plan(open_project(write_suite(dataset="mock", skies=["f1"], experiments=experiments)))


def test_a_frequency_outside_a_models_range():
    experiments = [{"name": "x", "table": write_table("far,5000,0,60"), "nside": 16}]
    plan = make_plan(
        open_project(write_suite(dataset="mock", skies="d10", experiments=experiments))
    )
    (note,) = plan.maps[0].step.spec.setup.notes
    assert note == "Warning: d10 is extrapolated outside its range of 0.4 to 3000 GHz"


def test_too_many_maps():
    suite = write_suite(dataset="mock", skies=["d11"], seeds="0-49999", experiments=["litebird"])
    with pytest.raises(InputError, match=r"1100000 maps.*limit is 1000000"):
        make_plan(open_project(suite))


def test_inputs_that_no_sky_needs_are_not_looked_for():
    unused = "  - {name: lost, law: cmb, amplitude: nothing.fits}\n"
    assert keys(CLEAN + unused + "dataset: archive\n").keys() == keys(CLEAN).keys()
    suite = write_suite(dataset="archive", skies=["d9"], experiments=["spt3g"])
    assert (
        len(make_plan(open_project(suite)).downloads) == 3
    )  # I, Q and U, and the mask; not beta or T


@pytest.mark.parametrize("mistake", [("skies", "skys"), ("dust.fits", "blank.fits")])
def test_a_run_stops_with_one_message_and_makes_no_map(mistake):
    save_map("blank.fits", smooth_sky(16) * float("nan"), "uK_RJ")
    Path("suite.yaml").write_text(CLEAN.replace(*mistake))
    assert skyloom("run", "suite.yaml", succeeds=False).count("skyloom: ") == 1
    assert not list(Path().rglob("basis/*/*"))


# test_releases.py plans the releases.
@pytest.mark.parametrize("name", sorted(shipped("suite").keys() - RELEASE_SUITES))
def test_every_shipped_suite_can_be_planned(name):
    assert make_plan(open_project(name)).maps


def test_the_schema_is_up_to_date():
    assert (ROOT / "config/suite.schema.json").read_text() == json_schema() + "\n", (
        "run make schema"
    )
