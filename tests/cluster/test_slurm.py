import re
import subprocess
from pathlib import Path

import pytest
from helpers import build, manifest, skyloom

pytestmark = pytest.mark.cluster
# This Slurm keeps no accounts, and has no queue to wait in.
FLAGS = [
    "--slurm-status-command", "squeue", "--slurm-no-account",
    "--slurm-init-seconds-before-status-checks", "2", "--cores", "2",
]  # fmt: skip


def submitted():
    listing = subprocess.run(
        ["scontrol", "show", "jobs", "--oneliner"], capture_output=True, text=True
    )
    return [
        dict(re.findall(r"(\w+)=(\S*)", line))
        for line in listing.stdout.splitlines()
        if "JobId" in line
    ]


def test_the_demo_through_slurm_is_the_demo_run_locally(folder, monkeypatch):
    skyloom("run", "--profile", "slurm", *FLAGS, timeout=2400)
    jobs = submitted()
    assert len(jobs) > 120
    assert {job["JobState"] for job in jobs} == {"COMPLETED"}
    assert len({job["MinMemoryNode"] for job in jobs}) > 3
    assert "UNLIMITED" not in {job["TimeLimit"] for job in jobs}

    monkeypatch.setenv("SKYLOOM_RESULTS", "local")
    monkeypatch.setenv("SKYLOOM_WORK", "local-work")
    build("demo")
    assert manifest("demo") == manifest("demo", "local")


def test_a_retry_asks_for_more(folder):
    Path("suite.yaml").write_text(
        "skies: dipole\nexperiments: {name: spt3g, channels: 95ghz, nside: 8}\n"
    )
    before = len(submitted())
    # Slurm runs this before each task, and so kills the first.
    prolog = folder / "prolog"
    prolog.write_text(
        f"#!/bin/sh\nmkdir {folder}/once 2>/dev/null && "
        "scancel --signal=KILL --full $SLURM_JOB_ID\nexit 0\n"
    )
    prolog.chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLURM_TASK_PROLOG", str(prolog))
        skyloom("run", "suite.yaml", "--profile", "slurm", *FLAGS, timeout=600)
    first, retry, _ = submitted()[before:]
    assert float(retry["MinMemoryNode"][:-1]) > 1.4 * float(first["MinMemoryNode"][:-1])
    assert retry["TimeLimit"] > first["TimeLimit"]
