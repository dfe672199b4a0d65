import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from bs4 import BeautifulSoup

from manifold_book.cli import main
from manifold_book.site.ledger_pages import LEDGER, pages
from manifold_book.site.update import update

# A notebook as the first release executed it, and beside it what `claims --json` then printed.
FORMAT_1 = Path(__file__).with_name("format_1") / "old.ipynb"
LAUNCH = "import sys; from manifold_book.cli import main; status = main()"


@pytest.fixture
def command(tiny_book, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([*arguments, "--source", str(tiny_book)])
        return status, *capsys.readouterr()

    return run


def test_list_shows_parameters_without_loading_heavy_packages(tiny_book):
    script = f"{LAUNCH}; print(*sys.modules)"
    printed = subprocess.check_output(
        [sys.executable, "-c", script, "list", "--source", tiny_book], text=True
    )
    assert "tiny (chapter): Sums" in printed
    assert "note: str = 'a=b'" in printed
    assert not {"GPy", "matplotlib", "numpy"} & set(printed.split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tinny"], "did you mean 'tiny'"),
        (["tiny", "-p", "sed", "1"], "did you mean 'seed'"),
        (["tiny", "-p", "seed", "1.5"], "seed must be a whole number"),
        (["tiny", "-p", "seed", "-1"], "seed must not be negative"),
        (["tiny", "-p", "answer", "nan"], "answer must be a finite number"),
        (["tiny", "-p", "crash", "maybe"], "crash must be true or false"),
        (["tiny", "-o", "tiny book/_toc.yml/out"], "not a writable folder"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(command, arguments, message, tmp_path):
    status, _, errors = command("run", *arguments)
    assert (status, errors.count("\n")) == (2, 1)
    assert message in errors
    assert not (tmp_path / "results").exists()


def test_run_writes_a_page_that_stands_alone_and_keeps_text_as_text(command, tmp_path):
    note = '<img src=x> {0} "é" \\n'
    assert command("run", "tiny", "-p", "note", note, "-o", "out {x}")[0] == 0
    page = BeautifulSoup((tmp_path / "out {x}/tiny.html").read_text(), "html.parser")
    assert note in page.select_one(".cell_output").text
    assert "is 2.00 [Eklund and Hauberg, 2019]" in page.select_one("div.body").text
    assert not page.select("script[src], link, img")


def test_a_failed_claim_exits_1_and_shows_beside_the_stored_one(command, tiny_book):
    assert update(tiny_book, []) == 0
    status, _, errors = command("run", "tiny", "-p", "answer", "3", "-p", "seed", "4")
    assert status == 1
    assert "sum FAILS" in errors
    assert command("claims")[0] == 0
    status, printed, _ = command("claims", "--json", "--from", "results")
    (row,) = json.loads(printed)
    assert (status, row["chapter"], row["measured"], row["passed"]) == (1, "tiny", 2, True)
    assert (row["rerun"]["measured"], row["rerun"]["seed"]) == (3, 4)
    assert row["rerun"]["blas"]
    assert command("claims", "--from", "results")[1].split()[-3:] == ["3", "2", "FAILS"]
    assert command("claims", "--from", "nowhere")[0] == 2


@pytest.mark.parametrize(
    ("key", "value", "status"), [("note", "bad", 2), ("note", "our fault", 3), ("crash", "true", 3)]
)
def test_a_run_that_stops_leaves_earlier_results(command, tmp_path, key, value, status):
    earlier = tmp_path / "results/tiny.ipynb"
    earlier.parent.mkdir()
    earlier.write_text("earlier")
    found, _, errors = command("run", "tiny", "-p", key, value)
    assert (found, "Traceback" in errors) == (status, status == 3)
    assert [path.read_text() for path in earlier.parent.iterdir()] == ["earlier"]


@pytest.mark.parametrize("fault", [ValueError, KeyError])
def test_a_fault_in_the_command_is_not_blamed_on_the_user(command, monkeypatch, fault):
    def broken(path):
        raise fault("ours")

    monkeypatch.setattr("manifold_book.site.sources.title", broken)
    status, _, errors = command("list")
    assert status == 3
    assert "Traceback" in errors


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_no_file_and_no_kernel(tiny_book, tmp_path, stop):
    # A shell makes its background jobs, and so their children, ignore Ctrl-C.
    heed = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    started, script = tmp_path / "pid", f"{heed}; {LAUNCH}; sys.exit(status)"
    arguments = ["run", "tiny", "-p", "started", started, "--source", tiny_book]
    with subprocess.Popen([sys.executable, "-c", script, *arguments], cwd=tmp_path) as process:
        while process.poll() is None and not (started.exists() and started.read_text()):
            time.sleep(0.05)
        process.send_signal(stop)
    assert process.returncode == 130
    assert not psutil.pid_exists(int(started.read_text()))
    assert not (tmp_path / "results").exists()


def with_code(book, code):
    """Make the tiny chapter run one more line."""
    path = book / "book/chapters/tiny.ipynb"
    path.write_text(path.read_text().replace("import os, pathlib", f"{code}; import os, pathlib"))


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.slow
def test_a_killed_run_leaves_no_worker(tiny_book, tmp_path):
    with_code(tiny_book, "import subprocess; subprocess.Popen(['sleep', '100'])")
    started = tmp_path / "pid"
    arguments = ["run", "tiny", "-p", "started", started, "--source", tiny_book]
    with subprocess.Popen([sys.executable, "-c", LAUNCH, *arguments], cwd=tmp_path) as process:
        while process.poll() is None and not (started.exists() and started.read_text()):
            time.sleep(0.05)
        (worker,) = psutil.Process(int(started.read_text())).children()
        process.kill()
    deadline = time.monotonic() + 30
    while is_running(worker.pid) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not is_running(worker.pid)


def test_the_users_backend_and_lib_folder_do_no_harm(command, tiny_book, tmp_path, monkeypatch):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/__init__.py").touch()
    (tmp_path / "helper.py").touch()
    monkeypatch.setenv("MPLBACKEND", "Agg")
    code = "import helper, sys, matplotlib.pyplot as plt; plt.plot([1, 2]); plt.show()"
    code += "; import warnings; warnings.warn('few rows')"
    # Last on the path, since the test's own PYTHONPATH would hide the fault.
    with_code(tiny_book, f"{code}; assert sys.path.index('') == len(sys.path) - 1")
    assert command("run", "tiny", "-p", "note", "-999,-99")[0] == 0
    page = BeautifulSoup((tmp_path / "results/tiny.html").read_text(), "html.parser")
    assert page.select("img")
    assert "-999,-99" in page.text
    assert page.select_one(".output.stderr").text.strip() == "Warning: few rows"  # with no path


def test_update_is_repeatable_and_keeps_a_failing_notebook_as_it_was(tiny_book):
    path = tiny_book / "book/chapters/tiny.ipynb"
    update(tiny_book, [])
    first = path.read_text()
    update(tiny_book, ["tiny"])
    assert path.read_text() == first
    assert "Add them." in (tiny_book / "book/errata.md").read_text()
    broken = first.replace("float = 2.0", "float = 3.0")
    path.write_text(broken)
    assert update(tiny_book, []) == 1
    assert path.read_text() == broken


def test_build_runs_only_what_is_stale_and_fails_on_a_warning(command, tiny_book, tmp_path):
    assert command("build")[0] == 0
    ledger = BeautifulSoup((tmp_path / "_build/html/book/ledger.html").read_text(), "html.parser")
    assert ledger.select_one('td a[href="chapters/tiny.html#claim-sum"]').text == "sum"
    assert "Rules out the product: 1" in ledger.text
    assert "1 of 1 checks hold: 0 measured by simulation, 1 measured by computation" in ledger.text
    assert "One | one is *two*." in ledger.text
    assert (
        'href="chapters/tiny.html#claim-sum"'
        in (tmp_path / "_build/html/book/index.html").read_text()
    )
    assert command("build")[::2] == (0, "")
    path = tiny_book / "book/chapters/tiny.ipynb"
    path.write_text(path.read_text().replace("eklund2019", "nobody"))
    status, _, errors = command("build")
    assert status == 3
    assert "nobody" in errors


def test_a_rerun_comes_first_with_its_seed_and_parameters(command, tiny_book):
    shutil.copy(FORMAT_1, tiny_book / "book/chapters/old.ipynb")
    assert update(tiny_book, ["tiny"]) == 0
    assert (
        command("run", "tiny", "-p", "seed", "4", "-p", "note", "new", "-p", "answer", "2")[0] == 0
    )
    lines = command("claims", "--from", "results")[1].splitlines()
    assert lines[:2] == [
        "tiny: stored with seed 0, rerun with seed 4.",
        "Other parameters that differ: note 'a=b' → 'new'.",
    ]
    assert lines[3].split() == ["sum", "2", "2", "holds", "2", "2", "holds"]
    assert lines[4:] == ["", "Not rerun: 3 more claims."]


def test_a_notebook_of_format_1_opens_whole(command, tiny_book):
    shutil.copy(FORMAT_1, tiny_book / "book/chapters/old.ipynb")
    status, printed, _ = command("claims", "--json")
    released = json.loads(FORMAT_1.with_suffix(".json").read_text(encoding="utf-8"))
    assert status == 1  # one of its claims failed
    for row, as_released in zip(json.loads(printed), released, strict=True):
        assert row.items() >= as_released.items()
        assert (row["rules_out"], row["evidence"]) == ([], None)
    assert "measured 0.51 (worst of 2); predicted ≤ 0.5 + 0.49" in pages(tiny_book)[LEDGER]


def test_one_broken_notebook_stops_those_beside_it(command, tiny_book, tmp_path):
    source, started = (tiny_book / "book/chapters/tiny.ipynb").read_text(), tmp_path / "pid"
    waits = source.replace('started: str = \\"\\"', f"started: str = {str(started)!r}")
    (tiny_book / "book/chapters/waits.ipynb").write_text(waits)
    (tiny_book / "book/chapters/tiny.ipynb").write_text(source.replace("a=b", "bad"))
    status, _, errors = command("build")
    assert status == 2
    assert errors.endswith("tiny: note is bad\n")
    assert not [
        child for child in psutil.Process().children() if "ipykernel" in str(child.cmdline())
    ]


def test_copy_never_overwrites(command, tiny_book, tmp_path):
    assert command("copy", "mine")[0] == 0
    assert (tmp_path / "mine/book/chapters/tiny.ipynb").exists()
    assert command("copy", "mine")[0] == 2
