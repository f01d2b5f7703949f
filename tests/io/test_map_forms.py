"""Maps in other forms than three columns of floats: masks, parts of the sky, tables and a_lm."""

import gzip
from pathlib import Path
from unittest.mock import patch

import healpy as hp
import numpy as np
import pytest
from astropy.io import fits
from helpers import build, random_alm, read, relative_rms, save_map, smooth_sky, write_table

from skyloom.errors import InputError
from skyloom.io.maps.channel_cards import read_stated
from skyloom.io.maps.ingest import Reading, read_map

pytestmark = pytest.mark.usefixtures("folder")
SKY = smooth_sky(8)
PATH = Path("m.fits")


def ingest(**stated):
    return read_map([(PATH, Reading(**{"quantity": "brightness"} | stated))], print)[0]


def table(*columns, **cards):
    made = [
        each if isinstance(each, fits.Column) else fits.Column(each[0], "E", array=each[1])
        for each in columns
    ]
    hdu = fits.BinTableHDU.from_columns(made)
    hdu.header.update({"ORDERING": "RING", "NSIDE": 8, "BUNIT": "uK_RJ"} | cards)
    return hdu


def save(*tables):
    fits.HDUList([fits.PrimaryHDU(), *tables]).writeto(PATH, overwrite=True)


def stokes(**cards):
    save(table(*zip("IQU", SKY, strict=True), **cards))


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int16, np.int64])
def test_masks(dtype):
    mask = np.arange(768) < 100
    hp.write_map(PATH, mask.astype(dtype), dtype=dtype)
    np.testing.assert_array_equal(ingest(quantity="number")[0], mask)


def test_integers_with_blanks_and_scales():
    counts = np.arange(768, dtype=np.int16)
    save(table(fits.Column("I", "I", null=7, array=counts)))
    fits.setval(PATH, "TSCAL1", value=0.5, ext=1)
    with pytest.raises(InputError, match="1 blank"):
        ingest()
    np.testing.assert_array_equal(ingest(blank="zero")[0], np.where(counts == 7, 0, counts / 2))
    save(table(fits.Column("I", "J", bzero=2**31, array=counts.astype(np.uint32))))
    np.testing.assert_array_equal(ingest()[0], counts)


@pytest.mark.parametrize("sentinel", [-32768, -9999, -999.9])
def test_a_sentinel_is_a_blank(sentinel):
    marked = np.where(np.arange(768) < 5, sentinel, SKY[0])
    save(table(("I", marked)))
    with pytest.raises(InputError, match=rf"5 blank pixels \(marked {sentinel:.5g}.*'blank: zero'"):
        ingest()
    np.testing.assert_array_equal(ingest(blank="zero")[0], np.r_[np.zeros(5), SKY[0, 5:]])


def test_a_value_among_its_neighbours_is_no_sentinel():
    save(table(("I", np.arange(768) - 999)))
    assert ingest().min() == -999


@pytest.mark.parametrize("name", ["POL_{}", "POLARISATION_{}", "{}map", "{} STOKES", "dust_{}"])
def test_spellings_of_q_and_u(name):
    names = ["TEMPERATURE", name.format("U"), name.format("Q")]
    save(table(*zip(names, SKY[[0, 2, 1]], strict=True)))
    np.testing.assert_array_equal(ingest(), SKY)


@pytest.mark.parametrize("by_title", [False, True])
def test_stokes_in_three_extensions(by_title):
    names = ["TEMPERATURE", "Q_POLARISATION", "U_POLARISATION"]
    rows = zip(names, SKY, strict=True)
    save(*(table(("SIGNAL" if by_title else name, row), EXTNAME=name) for name, row in rows))
    np.testing.assert_array_equal(ingest(), SKY)
    np.testing.assert_array_equal(ingest(extension=2), SKY[1:2])
    PATH.write_bytes(gzip.compress(PATH.read_bytes()))
    np.testing.assert_array_equal(ingest(), SKY)


@pytest.mark.parametrize(
    "tables",
    [
        [["TEMPERATURE", "RE", "IM"]],
        [["I", "Q"]],
        [["I_030", "I_044", "I_070"]],
        [["I_090", "Q_090", "U_090", "I_150", "Q_150", "U_150"]],
        [["T"], ["T"], ["T"]],
        [["I", "Q", "U"], ["I", "Q", "U"]],
    ],
    ids=str,
)
def test_columns_that_may_be_skies_must_be_settled(tables):
    save(*(table(*((name, SKY[0]) for name in names)) for names in tables))
    with pytest.raises(InputError, match=r"m\.fits.*set 'columns'"):
        ingest()
    np.testing.assert_array_equal(ingest(columns=[0]), SKY[:1])


@pytest.mark.parametrize("nest", [False, True])
def test_part_of_the_sky(nest):
    part = np.where(np.arange(768) % 3, SKY, hp.UNSEEN)
    save_map(PATH, hp.reorder(part, r2n=True) if nest else part, "uK_RJ", nest=nest, partial=True)
    with pytest.raises(InputError, match="256 blank pixels"):
        ingest()
    expected = np.where(np.arange(768) % 3, SKY, 0)
    np.testing.assert_array_equal(ingest(blank="zero"), expected)
    np.testing.assert_array_equal(ingest(blank="zero", columns=[1]), expected[1:2])


@pytest.mark.parametrize("block_bytes", [8, 2**20])
def test_a_pixel_that_is_listed_twice(block_bytes):
    def read_listed(values):
        pixels = fits.Column("PIXEL", "J", array=[3, 4, 3])
        table = fits.BinTableHDU.from_columns(
            [pixels, fits.Column("I", "E", "uK_RJ", array=values)]
        )
        table.header.update(ORDERING="RING", NSIDE=1, INDXSCHM="EXPLICIT")
        table.writeto(PATH, overwrite=True)
        with patch("skyloom.io.maps.healpix_files.BLOCK_BYTES", block_bytes):
            return ingest(blank="zero")

    np.testing.assert_array_equal(read_listed([1, 2, 1])[0, 2:6], [0, 1, 2, 0])
    with pytest.raises(InputError, match="lists a pixel twice"):
        read_listed([1, 2, 5])


def test_older_keys():
    stokes(POLCONV="IAU", COORD="C", BUNIT="mK", TEMPTYPE="ANTENNA")
    maps, frame = read_map([(PATH, Reading("brightness"))], print)
    np.testing.assert_allclose(maps, 1e3 * SKY * [[1], [1], [-1]], rtol=1e-6)
    assert frame == "equatorial"


@pytest.mark.parametrize(
    ("cards", "stated", "cause"),
    [
        ({"BUNIT": "mK_RJ"}, {"unit": "uK_RJ"}, "'mK_RJ', which contradicts the stated unit"),
        ({"COORDSYS": "G", "COORD": "C"}, {}, "COORDSYS and COORD contradict"),
        ({"WEIGHTED": True}, {}, "holds weighted maps"),
        ({"ORDERING": "NUNIQ"}, {}, "multi-order"),
    ],
)
def test_keys_that_change_the_meaning(cards, stated, cause):
    stokes(**cards)
    with pytest.raises(InputError, match=rf"m\.fits.*{cause}"):
        ingest(**stated)


def test_two_units_in_one_header():
    save(table(fits.Column("I", "E", "mK_RJ", array=SKY[0])))
    with pytest.raises(InputError, match="TUNIT, 'mK_RJ', contradicts its BUNIT, 'uK_RJ'"):
        ingest()
    np.testing.assert_array_equal(ingest(unit="uK_RJ", header_unit="ignore"), SKY[:1])


def test_other_kinds_of_file_are_named():
    image = fits.PrimaryHDU(np.ones((3, 9, 16)))
    image.header["CTYPE1"] = "RA---CAR"
    image.writeto(PATH)
    with pytest.raises(InputError, match="not a HEALPix table; convert it"):
        ingest()
    with PATH.open("wb") as file:
        np.save(file, SKY)
    with pytest.raises(InputError, match="is a NumPy array; give a FITS table"):
        ingest()


def observe(nside, fwhm, models, **experiment):
    write_table(f"a,30,0,{fwhm}")
    experiment = {"name": "x", "table": "table.csv", "nside": nside, "unit": "uK_RJ"} | experiment
    common = {"law": "power_law", "frequency": 15, "unit": "mK_RJ", "beta": -3}
    sky = {"name": "s", "models": "+".join(models)}
    models = [common | {"name": name} | keys for name, keys in models.items()]
    build(skies=[sky], models=models, experiments=[experiment])
    return read("results/t/maps/x/s/a.fits") * 2**3 / 1e3


@pytest.mark.parametrize(("nside", "fwhm"), [(4, 0), (32, 0), (32, 300)])
def test_coefficients_need_no_analysis(nside, fwhm):
    alm = random_alm(20)
    hp.write_alm("a.fits", alm)
    with patch("skyloom.sphere.analysis.analyse_batch", side_effect=AssertionError):
        found = observe(nside, fwhm, {"m": {"amplitude": "a.fits"}})
    expected = hp.alm2map(hp.smoothalm(alm, np.radians(fwhm / 60)), nside)
    assert relative_rms(found, expected) < 1e-5


def test_coefficients_beside_a_map_and_under_a_varying_law():
    alm = random_alm(12)
    hp.write_alm("a.fits", alm)
    save_map("i.fits", hp.alm2map(alm[0], 16))
    save_map("beta.fits", np.full(768, -2.0))
    models = {
        "uniform": {"amplitude": "a.fits", "scale": 3},
        "varying": {"amplitude": "a.fits", "beta": "beta.fits"},
        "intensity": {"amplitude": "i.fits"},
    }
    found = observe(16, 600, models, frame="ecliptic")
    total = hp.Rotator(coord="GE").rotate_alm(alm * [[3 + 2 + 1], [3 + 2], [3 + 2]])
    assert relative_rms(found, hp.alm2map(hp.smoothalm(total, np.radians(10)), 16)) < 1e-4


@pytest.mark.parametrize(
    ("fwhm", "frequency"),
    [
        ((30, "[arcmin] of the degraded map"), (150, "")),
        ((30, "twice the beam's radius"), (1.5e11, "[Hz]")),
        ((0.5, "in degrees"), (150000, "[MHz]")),
        (("1800 arcsec", ""), ("0.15 THz", "")),
    ],
)
def test_the_beam_and_frequency_in_a_header(fwhm, frequency):
    stokes(FWHM=fwhm, FREQ=frequency)
    assert read_stated(PATH) == pytest.approx({"fwhm": 30, "frequency": 150})
