from dataclasses import replace
from typing import Any

import numpy as np

from skyloom.errors import InputError
from skyloom.files.output import write_car, write_healpix
from skyloom.observe.bandlimit import Truncation, band_limit_report
from skyloom.observe.channel import Beam
from skyloom.observe.harmonics import Mixture, healpix_map, smoothed_sum
from skyloom.observe.noise import add_white_noise
from skyloom.observe.preview import preview, statistics
from skyloom.suite.job import Job, run
from skyloom.suite.provenance import provenance_cards, save_preview


def gather(
    job: Job, beam: Beam
) -> tuple[list[tuple[Mixture, Beam]], list[Mixture], list[Truncation]]:
    """The parts that are coefficients, those that are pixels, and how each was cut."""
    settings, harmonic, plain, cuts = job.settings, [], [], []
    for part in settings["views"]:
        basis = job.upstream[part["basis"]]
        view = basis["views"][part["view"]]
        members = [job.open(f"{part['basis']}/member{n}.npy") for n in range(len(basis["members"]))]
        if not any(view["mixing"]):
            continue
        mixture = Mixture(members, settings["conversion"] * np.array(view["mixing"]))
        if basis["lmax"] is None:
            plain.append(mixture)
        else:
            harmonic.append((mixture, beam))
        cut = Truncation(
            part["label"], basis["lmax"], basis["nside"], **basis["members"][view["nearest"]]
        )
        cuts.append(replace(cut, nonnegative=basis["nonnegative"]))
    for part in settings["drawn"]:
        mixture = Mixture([job.open(part["alm"])], [settings["conversion"] * part["gain"]])
        harmonic.append((mixture, beam if part["smoothed"] else Beam(0)))
        if part["label"] == "cmb":
            cuts.append(Truncation("cmb", part["lmax"]))
    return harmonic, plain, cuts


def main(job: Job) -> None:
    settings, threads, car = job.settings, job.threads, job.settings.get("car")
    beam = Beam(settings["fwhm"], job.load(settings["beam"]) if settings["beam"] else None)
    harmonic, plain, cuts = gather(job, beam)

    maps: Any
    alm, nside = smoothed_sum(harmonic), settings["nside"]
    if car:
        from skyloom.observe.car import pixel_areas, synthesise_car

        maps = synthesise_car(alm, car["resolution"], settings["pixel_window"], threads=threads)
    else:
        maps = healpix_map(alm, plain, nside, settings["pixel_window"], threads=threads)
    del alm
    if noise := settings["noise"]:
        area = pixel_areas(maps) if car else np.pi / (3 * nside**2)
        add_white_noise(maps, noise["depth"], area, noise["seed"], noise["stream"])

    summary = statistics(maps)
    if not np.isfinite(list(summary.values())).all():
        raise InputError(f"{job.output} would have pixels that are not finite; check its models")
    signed = bool(noise or settings["drawn"])
    limits, notes = band_limit_report(
        cuts, beam, None if signed else (summary["min_i"], summary["max_i"])
    )
    for note in (*settings["notes"], *notes):
        job.note(note)
    job.facts |= {"limits": limits, "statistics": summary}
    save_preview(job, preview(maps))

    cards = provenance_cards(job, limits)
    if car:
        job.facts["sha256"] = write_car(job.output, maps, settings["unit"], cards, car["dtype"])
    else:
        job.facts["sha256"] = write_healpix(
            job.output, maps, settings["unit"], cards, settings["nested"]
        )


run(main)
