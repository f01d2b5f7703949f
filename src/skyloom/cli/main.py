"""The command line. Each command imports what it needs, so that `run` starts at once."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from skyloom.cli.launch import OWN_SUITE, collect_garbage_rarely, default_suite, launch
from skyloom.engine.costs import TIME_LIMIT_VARIABLE
from skyloom.errors import InputError, describe
from skyloom.settings.catalogue import CONFIG, find
from skyloom.version import VERSION

Action = Callable[[argparse.Namespace], int | None]
WORTH_SAVING_SECONDS = 2.0


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit. An error that the user can correct is printed as one message."""
    parser = _parser()
    options, others = parser.parse_known_args(arguments)
    if others and options.command != "run":
        parser.error(f"unrecognised arguments: {' '.join(others)}")
    options.others = others
    collect_garbage_rarely()
    try:
        sys.exit(options.action(options))
    except BrokenPipeError:  # as under `head`
        os._exit(141)
    except (InputError, OSError) as error:
        parser.exit(2, f"skyloom: {describe(error)}\n")
    except KeyboardInterrupt:
        parser.exit(130, "skyloom: interrupted\n")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="skyloom",
        description=(
            "Simulate the sky maps that CMB experiments would observe. A suite is a YAML file that "
            "lists the sky models and the experiments; start with 'skyloom init'."
        ),
    )
    parser.add_argument("--version", action="version", version=f"skyloom {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, action: Action, summary: str, **more: Any) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            name, help=summary, description=summary, allow_abbrev=False, **more
        )
        sub.set_defaults(action=action)
        return sub

    suite_help = f"a suite file, or a name from 'skyloom list' (default: ./{OWN_SUITE}, or demo)"
    run = command(
        "run",
        _run,
        "make the maps and other results that are missing or out of date",
        usage="skyloom run [SUITE] [TARGET ...] [--cores N] [--profile NAME] [snakemake options]",
        epilog=(
            f"SUITE is {suite_help}. A TARGET is the path of one output file, or a stage to stop "
            "at: templates, recipes, skies, checks or maps. Other options go to Snakemake; -n is a "
            "dry run."
        ),
    )
    run.add_argument("-c", "--cores", metavar="N", help="how many cores to use (default: all)")
    run.add_argument("--profile", metavar="NAME", help="local, slurm, or a Snakemake profile")
    run.add_argument(
        "--time-limit",
        metavar="MINUTES",
        help="the cluster's time limit for one job (default: 720)",
    )
    run.add_argument("--full-output", action="store_true", help="show Snakemake's full output")

    plan = command("plan", _plan, "check a suite, and estimate the resources of its run")
    plan.add_argument("--memory", type=float, metavar="GB", help="fail if a job needs more memory")
    plan.add_argument("--all", action="store_true", help="do not shorten the lists of files")
    for each in (plan, command("fetch", _fetch, "download a suite's input files")):
        each.add_argument("suite", nargs="?", help=suite_help)

    listing = command("list", _list, "show the shipped suites, datasets, instruments and models")
    listing.add_argument(
        "name",
        nargs="?",
        help="suites, datasets, instruments or models; or the name of one, to describe it",
    )
    init = command("init", _init, "write a commented suite file")
    init.add_argument(
        "path",
        nargs="?",
        default=OWN_SUITE,
        type=Path,
        help=f"the file to write (default: {OWN_SUITE})",
    )
    init.add_argument("--from", dest="source", metavar="SUITE", help="copy a shipped suite instead")

    prune = command("prune", _prune, "list or delete the files that are no longer needed")
    prune.add_argument("suites", nargs="+", metavar="SUITE", help="every suite that you still use")
    prune.add_argument("--delete", action="store_true", help="delete the files that are listed")

    verify = command("verify", _verify, "check the checksums and headers in a results folder")
    verify.add_argument(
        "folder",
        nargs="?",
        type=Path,
        help=f"the results folder (default: that of ./{OWN_SUITE}, or else of demo)",
    )
    verify.add_argument(
        "--reference",
        metavar="FOLDER_OR_URL",
        help="also compare the pixels and power spectra with another run or a public release",
    )
    verify.add_argument(
        "--maps",
        action="append",
        default=[],
        metavar="PATTERN",
        help="check only the maps whose paths contain this pattern; may be repeated",
    )
    verify.add_argument(
        "--tolerance",
        type=float,
        default=1e-3,
        help="the largest relative difference allowed from the reference (default: 0.001)",
    )
    return parser


def _run(options: argparse.Namespace) -> None:
    if options.time_limit:
        os.environ[TIME_LIMIT_VARIABLE] = options.time_limit
    launch(options.others, options.cores, options.profile, options.full_output)


def _plan(options: argparse.Namespace) -> None:
    from skyloom.cli.estimate import estimate
    from skyloom.engine.runs import check_memory
    from skyloom.suite import make_plan, open_project

    plan = make_plan(open_project(options.suite or default_suite()))
    print(estimate(plan, options.all))
    if plan.graph.facts.unsaved_seconds > WORTH_SAVING_SECONDS:
        with suppress(OSError):
            plan.graph.facts.save()
    if options.memory:
        check_memory(plan.graph.pending(), int(1000 * options.memory))


def _fetch(options: argparse.Namespace) -> None:
    from skyloom.suite import make_plan, open_project, with_downloads

    plan, count = with_downloads(make_plan(open_project(options.suite or default_suite())))
    name = plan.project.suite.name
    print(f"All the input files of {name} are available; {count} were downloaded.")


def _list(options: argparse.Namespace) -> None:
    from skyloom.cli.listing import listing

    print(listing(options.name))


def _init(options: argparse.Namespace) -> None:
    source = find("suite", options.source) if options.source else CONFIG / "starter.yaml"
    try:
        with options.path.open("xb") as file:
            file.write(source.read_bytes())
    except FileExistsError:
        raise InputError(f"{options.path} already exists; give another file name") from None
    print(f"Wrote {options.path}. To build it: skyloom run {options.path}")
    if not options.source:
        print("It makes maps of the real sky, and its first run downloads about 113 MB.")
        print("Its comments explain how to switch to the PySM 3.4 models (about 2 GB).")


def _prune(options: argparse.Namespace) -> None:
    from skyloom.cli.prune import prune

    prune(options.suites, options.delete)


def _verify(options: argparse.Namespace) -> int:
    from skyloom.cli.strays import unlisted_maps
    from skyloom.cli.verify import verify

    folder = options.folder
    if not folder:
        from skyloom.suite import open_project

        folder = open_project(default_suite()).places.results
    count, faults = verify(folder, options.reference, options.tolerance, options.maps)
    for line in (*faults, *unlisted_maps(folder)):
        print(line)
    print(f"{count} maps checked, {len(faults)} problems found.")
    return 1 if faults else 0
