import errno
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lib.geometry import InputError
from manifold_book.reports.folder import RECORD, write_run


def run(folder, recipe, files, inputs=()):
    encoded = {name: text.encode() for name, text in files.items()}
    return write_run(folder, recipe, encoded, [folder / name for name in inputs])


def held(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != RECORD)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_a_recipe_replaces_all_of_its_last_run_and_nothing_else(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    run(tmp_path, "a", {"points.csv": "1", "at.csv": "1", "a.html": "1", "a.ipynb": "1"})
    run(tmp_path, "a", {"points.csv": "2"})
    assert held(tmp_path) == {"points.csv": "2", "a.ipynb": "1", "notes.txt": "mine"}


def test_two_recipes_each_keep_their_table(tmp_path):
    run(tmp_path, "a", {"points.csv": "a1", "a.npy": "a1"})
    _, remarks = run(tmp_path, "b", {"points.csv": "b1"})
    assert held(tmp_path) == {"points.csv": "b1", "a_points.csv": "a1", "a.npy": "a1"}
    assert remarks == ["Moved the earlier points.csv to a_points.csv."]
    run(tmp_path, "a", {"points.csv": "a2", "a.npy": "a2"})
    assert held(tmp_path) == {"points.csv": "a2", "b_points.csv": "b1", "a.npy": "a2"}


def test_a_users_own_points_file_stays(tmp_path):
    (tmp_path / "points.csv").write_text("row,mine")
    for text in "row,1", "row,2":
        assert run(tmp_path, "a", {"points.csv": text})[0] == ["a_points.csv"]
        assert held(tmp_path) == {"points.csv": "row,mine", "a_points.csv": text}


@pytest.mark.parametrize(("name", "ours"), [("paths.csv", "PK,1"), ("model.npz", "PK 1")])
def test_another_file_in_the_way_stops_the_whole_run(tmp_path, name, ours):
    run(tmp_path, "a", {"points.csv": "1"})
    (tmp_path / name).write_text("PK mine")
    with pytest.raises(InputError, match=f"{name} is not listed as an earlier result"):
        run(tmp_path, "b", {"points.csv": "2", name: ours})
    assert held(tmp_path) == {"points.csv": "1", name: "PK mine"}


def test_edited_results_are_kept(tmp_path):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept/x.csv").write_text("x,released")
    run(tmp_path, "a", {"x.csv": "x,1", "at.csv": "1"})
    for name in "x.csv", "at.csv":
        (tmp_path / name).write_text("edited")
    run(tmp_path, "a", {"x.csv": "x,2"})
    kept = {"kept/x.csv": "x,released", "kept/x_2.csv": "edited", "at.csv": "edited"}
    assert held(tmp_path) == {"x.csv": "x,2", **kept}


def test_what_a_run_reads_is_never_touched(tmp_path):
    files = {"points.csv": "1", "model.npz": "1", "model.json": "1"}
    run(tmp_path, "a", files)
    run(tmp_path, "a", {"points.csv": "2", "model.json": "1"}, inputs=files)
    with pytest.raises(InputError, match="overwrite the input"):
        run(tmp_path, "a", {"model.json": "3"}, inputs=files)
    assert held(tmp_path) == files | {"a_points.csv": "2"}


def test_a_record_cannot_reach_outside_its_folder(tmp_path):
    run(tmp_path, "a", {"mine.txt": "mine"})
    checksum = json.loads((tmp_path / RECORD).read_text())["a"]["mine.txt"]
    (tmp_path / "inner").mkdir()
    for record in json.dumps({"a": {"../mine.txt": checksum}}), "[1]", "{":
        (tmp_path / "inner" / RECORD).write_text(record)
        run(tmp_path / "inner", "a", {"x.csv": "1"})
        assert held(tmp_path) == {"mine.txt": "mine", "inner/x.csv": "1"}


def test_runs_at_the_same_time_lose_no_table(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda recipe: run(tmp_path, recipe, {"points.csv": recipe}), "abcdefgh"))
    assert sorted(held(tmp_path).values()) == list("abcdefgh")


@pytest.mark.parametrize("name", [".", "new/deeper"])
def test_a_full_disk_names_the_folder_and_changes_nothing(tmp_path, monkeypatch, name):
    def write_one_file(path, content):
        path.write_text("half")
        if "b.csv" in path.name:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    run(tmp_path, "a", {"a.csv": "1", "b.csv": "1"})
    monkeypatch.setattr(Path, "write_bytes", write_one_file)
    with pytest.raises(InputError, match="Nothing was changed") as refusal:
        run(tmp_path / name, "a", {"a.csv": "2", "b.csv": "2"})
    assert f"no room in {tmp_path / name} " in str(refusal.value)
    assert held(tmp_path) == {"a.csv": "1", "b.csv": "1"} and not (tmp_path / "new").exists()
