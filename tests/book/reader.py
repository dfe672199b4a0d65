"""What a reader has: the pages, a phone, a desktop, and a JupyterLab of their own."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from manifold_book.site.sources import default_root

PAGES = re.findall(r"(?:root|file): (\S+)", (default_root() / "_toc.yml").read_text())
CHAPTERS = [name for name in PAGES if "/chapters/" in name]
PHONE, DESKTOP = {"width": 390, "height": 800}, {"width": 1280, "height": 800}
PATIENCE = 120_000  # milliseconds, for a server to start on a busy machine


def require(program):
    """The program's path. Without it a test is skipped, except in CI."""
    path = program and shutil.which(program)
    if not path and not os.environ.get("CI"):
        pytest.skip(f"{program or 'the browser'} is not installed")
    assert path
    return path


@contextmanager
def jupyterlab(folder):
    """A server on this machine, and its address for `chapter.ipynb` in `folder`."""
    settings = folder / "config/lab/user-settings/@jupyterlab/notebook-extension"
    settings.mkdir(parents=True)
    # Or it would only draw the cells that are on the screen.
    (settings / "tracker.jupyterlab-settings").write_text('{"windowingMode": "none"}')
    homes = {
        f"JUPYTER_{name}_DIR": str(folder / name.lower()) for name in ("CONFIG", "RUNTIME", "DATA")
    }
    token = secrets.token_hex()
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    command += [f"--IdentityProvider.token={token}", "--LabApp.expose_app_in_browser=True"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    command += ["--LabApp.news_url=", "--LabApp.extension_manager=readonly"]
    with subprocess.Popen(command, cwd=folder, env=os.environ | homes) as server:
        try:
            details = folder / f"runtime/jpserver-{server.pid}.json"
            while server.poll() is None and not (details.exists() and details.read_text()):
                time.sleep(0.1)
            yield f"{json.loads(details.read_text())['url']}lab/tree/chapter.ipynb?token={token}"
        finally:
            server.terminate()
