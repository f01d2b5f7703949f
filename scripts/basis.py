from typing import Any

from skyloom.emission.bandpass import Bandpass
from skyloom.emission.integration import BandMap, Sky
from skyloom.observe.basis import choose_basis
from skyloom.sphere.analysis import analyse
from skyloom.sphere.grid import copy_pixels, nside_of
from skyloom.sphere.rotation import rotate
from skyloom.suite.components import open_component
from skyloom.suite.job import Job, run


def save_member(job: Job, name: str, maps: BandMap) -> dict[str, Any]:
    settings, threads = job.settings, job.threads
    if settings["lmax"] is None:
        with job.new_map(name, maps.shape[0], nside_of(maps)) as out:
            copy_pixels(maps, out, threads=threads)
        return {"method": "pixel by pixel", "residual": 0.0, "solver_error": 0.0}
    found = analyse(maps, settings["lmax"], threads=threads)
    job.save(name, rotate(found.alm, settings["source_frame"], settings["frame"], threads=threads))
    return {"method": found.method, "residual": found.residual, "solver_error": found.solver_error}


def main(job: Job) -> None:
    settings = job.settings
    sky = Sky([open_component(term, job.work, job.file) for term in settings["terms"]])
    bands = [Bandpass(*job.load(table)) for table in settings["views"].values()]
    basis = choose_basis(sky, bands)
    job.log(f"{len(basis.members)} maps give {len(bands)} bands to {basis.error.max():.1e}")

    members = [
        save_member(job, f"member{number}", BandMap(sky, bands[index]))
        for number, index in enumerate(basis.members)
    ]
    job.facts |= {"members": members, "lmax": settings["lmax"], "nside": nside_of(sky)}
    job.facts["nonnegative"] = sky.is_nonnegative
    job.facts["views"] = {
        key: {"mixing": basis.mixing[index].tolist(), "nearest": basis.nearest[index]}
        for index, key in enumerate(settings["views"])
    }


run(main)
