"""`skyloom run`, which calls Snakemake in this process."""

import atexit
import gc
import os
import re
import sys
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from platformdirs import user_cache_path

from skyloom.engine.places import WORKFLOW
from skyloom.errors import InputError
from skyloom.io.text import read_yaml
from skyloom.settings.catalogue import find, shipped

SUITE_VARIABLE = "SKYLOOM_SUITE"  # tells the Snakefile which suite `skyloom run` was given
OWN_SUITE = "suite.yaml"  # what `skyloom init` writes
# With any of these options, Snakemake's own output is shown in place of the progress bar.
OUTPUT_OPTIONS = r"-[a-zA-Z]*[npq][a-zA-Z]*|--(dry-?run|quiet|verbose|printshellcmds|logger)(=.*)?"


def launch(words: list[str], cores: str | None, profile: str | None, full_output: bool) -> None:
    """Run Snakemake, which then exits. `words` hold the suite, if any, and its options."""
    suite = _take_suite(words)
    os.environ[SUITE_VARIABLE] = str(find("suite", suite, Path()).absolute())
    _avoid_read_only_home()

    flags = [f"--snakefile={WORKFLOW / 'Snakefile'}", *_profile_flags(profile or "local")]
    if cores:
        flags.append(f"--cores={cores}")
    if not full_output and not any(re.fullmatch(OUTPUT_OPTIONS, word) for word in words):
        flags.append("--logger=skyloom")
    if not sys.flags.safe_path:
        del sys.path[0]  # Under `python -m`, the user's files could otherwise pass for modules.
    # Threads of BLAS would only spin while NumPy is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    import_module("snakemake.cli").main([*flags, *words])  # The user's words go last, and win.


def default_suite() -> str:
    """Choose the suite for a command that names none, and tell the user which it is."""
    if Path(OWN_SUITE).is_file():
        print(f"Using ./{OWN_SUITE}.", file=sys.stderr)
        return OWN_SUITE
    print(f"There is no ./{OWN_SUITE}, so the demo suite is used.", file=sys.stderr)
    return "demo"


def collect_garbage_rarely() -> None:
    """Make garbage collection rare: it is slow on a large plan, and finds nothing to free."""
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)  # Otherwise the exit would search the whole plan.


def _take_suite(words: list[str]) -> str:
    for index, word in enumerate(words):
        previous = words[index - 1] if index else ""
        looks_like_suite = word.endswith((".yaml", ".yml")) or word in shipped("suite")
        follows_option = previous.startswith(("--configfile", "--workflow-profile", "-d", "--dir"))
        if not word.startswith("-") and (index == 0 or (looks_like_suite and not follows_option)):
            return words.pop(index)
    if any(word.startswith(("--configfile", "suite=")) for word in words):
        return "demo"  # never read, because Snakemake's own options name the suite
    return default_suite()


def _profile_flags(name: str) -> list[str]:
    """Turn a shipped profile into options, as Snakemake would print a long line about it."""
    if name not in ("local", "slurm"):
        return [f"--profile={name}"]
    if name == "slurm" and not find_spec("snakemake_executor_plugin_slurm"):
        raise InputError("the Slurm plugin is missing; install skyloom with its 'slurm' extra")
    os.environ.pop("SNAKEMAKE_PROFILE", None)
    options = {"workflow-profile": "none"}
    for profile in (name, "default"):
        options |= read_yaml(WORKFLOW / "profiles" / profile / "config.yaml")
    return [f"--{key}" if value == "true" else f"--{key}={value}" for key, value in options.items()]


def _avoid_read_only_home() -> None:
    """Move the caches of Snakemake, numba and matplotlib if they cannot be written."""
    cache = user_cache_path()
    with suppress(OSError):
        cache.mkdir(parents=True, exist_ok=True)
    if not os.access(cache, os.W_OK):
        # What was downloaded before is still found.
        os.environ.setdefault("SKYLOOM_CACHE", str(cache / "skyloom"))
        os.environ["XDG_CACHE_HOME"] = str(Path(".snakemake/cache").absolute())
