"""Folders whose records are damaged, or point at files that skyloom did not write."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import build, own_sky, write_table

from skyloom.cli.owner import check_owner
from skyloom.cli.prune import prune
from skyloom.cli.verify import verify
from skyloom.engine.job_files import LONE_STEPS, read_finished, read_lone_steps
from skyloom.errors import InputError
from skyloom.io import digests
from skyloom.io.digests import FileFacts, file_digest
from skyloom.suite import make_plan, open_project

RESULTS = Path("results/t")
RECEIPTS = RESULTS / ".receipts"
MAP = "maps/x/synch/a.fits"
WRONG_RECORDS = ["7", '"text"', "[[1]]", "null", '{"a": 1}', '{"a": {"signature": 1}}', 10**5 * "["]


@pytest.fixture(autouse=True)
def built(folder, fresh_fingerprints):
    experiment = {"name": "x", "table": write_table("a,90,20,100"), "nside": 16}
    build(skies="synch", models=own_sky(), experiments=experiment)


def write(path, text="precious"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return Path(path)


def write_receipt(name, **fields):
    return write(RECEIPTS / f"{name}.json", json.dumps({"rule": "export", "key": "0"} | fields))


def reasons():
    graph = make_plan(open_project("suite.yaml")).graph
    return {step.name: reason for step, reason in graph.reasons.items()}


@pytest.mark.parametrize(
    "files",
    [
        [".."],
        ["."],
        ["/absent/mine.txt"],
        ["../other/mine.txt"],
        ["mine.txt"],
        ["maps"],
        [""],
        [1],
        7,
    ],
)
def test_prune_deletes_nothing_on_the_word_of_a_list_of_files(files):
    mine = [write("results/other/mine.txt"), write(RESULTS / "mine.txt"), RESULTS / MAP]
    write_receipt("sky.toml", files=files)
    prune(["suite.yaml"], delete=True)
    assert all(path.exists() for path in mine)


def test_prune_deletes_no_folder_and_no_file_that_fails_its_checksum():
    mine = [write(RESULTS / "notes/mine.txt"), write(RECEIPTS / "old.npy/mine.txt")]
    mine.append(write("work/thesis/draft-0123456789abcdef/about.json", "{}"))
    write_receipt("notes")
    write_receipt("notes/mine.txt")
    prune(["suite.yaml"], delete=True)
    assert all(path.exists() for path in mine)


def test_prune_removes_the_folder_of_a_killed_job_which_has_no_receipt():
    left = write("work/basis/old-0123456789abcdef/half.npy")
    prune(["suite.yaml"], delete=True)
    assert not left.exists()


def test_prune_follows_no_link_out_of_its_folders():
    names = ["a.txt", "b.json", "c.log", "d.npy", "e-0123456789abcdef/f"]
    mine = [write(f"home/{name}") for name in names]
    write_receipt("linked/a.txt", sha256=file_digest(mine[0]))
    shutil.rmtree("work/logs", ignore_errors=True)
    Path("work/logs").mkdir()
    for link in (
        RESULTS / "linked",
        RECEIPTS / "more",
        Path("work/logs/t"),
        Path("work/cmb_table"),
    ):
        link.symlink_to(Path("home").absolute())
    prune(["suite.yaml"], delete=True)
    assert all(path.exists() for path in mine)

    shutil.rmtree(RECEIPTS)
    RECEIPTS.symlink_to(Path("home").absolute())
    prune(["suite.yaml"], delete=True)
    assert all(path.exists() for path in mine)


def test_a_run_moves_no_file_from_outside_and_keeps_a_users_folder_called_runs():
    mine = [write("home/a.fits"), write("work/runs/monday/notes.txt")]
    shutil.rmtree((RESULTS / MAP).parent)
    (RESULTS / MAP).parent.symlink_to(Path("home").absolute())
    with pytest.raises(InputError, match="a symbolic link puts it outside"):
        build("suite.yaml")
    assert [path.read_text() for path in mine] == 2 * ["precious"]


def test_verify_reports_damaged_receipts_and_links_that_lead_outside():
    write(RECEIPTS / "README.md.json", "[1]")
    write_receipt("linked.txt", sha256=file_digest(write("home/a.txt")))
    (RESULTS / "linked.txt").symlink_to(Path("home/a.txt").absolute())
    (RESULTS / MAP).rename("home/a.fits")
    (RESULTS / MAP).symlink_to(Path("home/a.fits").absolute())
    assert verify(RESULTS, None, 1e-3)[1] == [
        f"{MAP}: it is a link that leads outside the folder",
        "README.md: its build record in .receipts/ is damaged",
        "linked.txt: it or its build record is a link that leads outside the folder",
    ]


def test_a_receipt_with_a_field_of_the_wrong_type_counts_as_none():
    path = RECEIPTS / f"{MAP}.json"
    sound = json.loads(path.read_text())
    assert MAP not in reasons()
    wrong = [{name: [[7]] if name != "signature" else 7} for name in sound]
    for change in [*wrong, {"outputs": {"a": 1}}, {"facets": {"code": 1}}]:
        path.write_text(json.dumps(sound | change))
        assert reasons()[MAP] == "no record of how it was made", change


@pytest.mark.parametrize("note", [10**5 * "x", "caf\udce9.fits"], ids=["long", "not Unicode"])
def test_an_unusual_receipt_is_read_and_checked_like_any_other(note):
    path = RECEIPTS / f"{MAP}.json"
    sound = json.loads(path.read_text()) | {"notes": [note], "inputs": {note: "0"}}
    path.write_text(json.dumps(sound))
    assert MAP not in reasons()
    for damaged in (json.dumps(sound)[:-1], json.dumps(sound | {"threads": "1"})):
        path.write_text(damaged)
        assert reasons()[MAP] == "no record of how it was made"


def test_a_folder_in_the_place_of_a_map_is_not_taken_for_it():
    (RESULTS / MAP).unlink()
    (RESULTS / MAP).mkdir()
    assert reasons()[MAP] == "not built yet"


@pytest.mark.parametrize("text", WRONG_RECORDS, ids=lambda text: text[:12])
def test_any_record_of_the_wrong_type_is_made_again(text):
    before = file_digest(RESULTS / MAP)
    records = [*Path("work").rglob("*.json"), *RECEIPTS.rglob("*.json")]
    assert {"mixing.json", "about.json", "facts.json"} <= {path.name for path in records}
    for path in records:
        path.write_text(text)
    build("suite.yaml")
    assert file_digest(RESULTS / MAP) == before

    write("run/a.progress", f'{text[:100]}\n["step", 7]\n["done", []]\n')
    assert read_finished(Path("run/a.job")) == {"done": []}
    write(f"run/{LONE_STEPS}", text)
    assert read_lone_steps(Path("run")) == {}


def test_a_stored_fact_is_used_unless_it_was_altered(monkeypatch):
    monkeypatch.setattr(digests, "SETTLING_NANOSECONDS", 0)
    store, file = Path("facts.json"), write("a.txt")
    facts = FileFacts(store)
    facts.recall(file, "shape", lambda _: (12, 34))
    facts.save()
    assert FileFacts(store).recall(file, "shape", lambda _: "found again") == [12, 34]
    store.write_text(store.read_text().replace("[12, 34]", "{}"))
    assert FileFacts(store).recall(file, "shape", lambda _: "found again") == "found again"


def test_a_damaged_record_of_the_owner():
    project = open_project("suite.yaml")
    for gone in (b"shipped suite unheard-of", b"\xff\xfe", b"[1]", b"..", b""):
        (RECEIPTS / "owner").write_bytes(gone)
        check_owner(project)
    for damaged in (b"a\0b", 5000 * b"a"):
        (RECEIPTS / "owner").write_bytes(damaged)
        with pytest.raises(InputError, match=r"is damaged.*; delete it"):
            check_owner(project)
