import re
import subprocess
import sys
import tomllib

import yaml

from manifold_book.site.sources import default_root

ROOT = default_root()


def test_conda_and_the_lock_keep_in_step_with_the_project():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    wanted = {*project["dependencies"], *extras["test"], *extras["cluster"], *extras["formats"]}
    python, pip, *conda, from_pip = yaml.safe_load((ROOT / "environment.yml").read_text())[
        "dependencies"
    ]
    assert python.startswith("python" + project["requires-python"])
    assert {name.replace("-base", "") for name in conda + from_pip["pip"]} == wanted | {"-e ."}
    locked = re.findall(r"^([\w-]+)==", (ROOT / "requirements.txt").read_text(), flags=re.M)
    assert {re.split("[<>=]", name)[0].lower() for name in wanted} <= set(locked)


def test_an_old_python_gets_one_line(tmp_path):
    for name in "Makefile", "pyproject.toml", "requirements.txt":
        (tmp_path / name).write_bytes((ROOT / name).read_bytes())
    old = tmp_path / "python"
    pretend = "import sys; sys.version_info = (3, 11, 4); exec(sys.argv[1])"
    old.write_text(f'#!/bin/sh\nexec "{sys.executable}" -c "{pretend}" "$2"\n')
    old.chmod(0o755)
    made = subprocess.run(
        ["make", "-s", "CONDA_PREFIX=", "PYTHON=./python"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert made.returncode != 0
    assert re.fullmatch(r".*needs Python 3\.11\.5 or newer.*\n", made.stdout + made.stderr)
