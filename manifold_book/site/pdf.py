"""`make pdf`: the stored outputs as one page, printed by Chromium."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup

from manifold_book.errors import FINE, StepFailed, UsageError, guarded
from manifold_book.site.build import jupyter_book
from manifold_book.site.sources import default_root

_BROWSERS = ("chromium", "chromium-browser", "google-chrome")
OFFLINE_FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


def find_chromium() -> str | None:
    """The browser that the variable CHROMIUM names, or else the first on the PATH."""
    return os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, _BROWSERS)), None)


def print_book(root: Path, target: Path) -> int:
    browser = find_chromium()
    if not browser:
        raise UsageError(
            "the PDF needs Chromium or Chrome: install one, or set CHROMIUM to its path"
        )
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        path = jupyter_book(root, Path(scratch), "singlehtml") / "book/index.html"
        path.write_text(_for_paper(path.read_text(encoding="utf-8")), encoding="utf-8")
        draft = Path(scratch, "book.pdf")
        flags = [*OFFLINE_FLAGS, "--headless", f"--user-data-dir={scratch}/profile"]
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            flags.append("--no-sandbox")  # Chromium does not start as root without it
        # Virtual time lets MathJax finish before the page is printed.
        flags += ["--virtual-time-budget=120000", "--no-pdf-header-footer"]
        flags += ["--generate-pdf-document-outline", f"--print-to-pdf={draft}"]
        printed = subprocess.run([browser, *flags, path.as_uri()], capture_output=True, text=True)
        if not draft.exists():
            raise StepFailed(f"Chromium printed nothing:\n{printed.stderr}")
        shutil.move(draft, target)
    print(f"Wrote {target}")
    return FINE


def _for_paper(html: str) -> str:
    page: Any = BeautifulSoup(html, "html.parser")
    # This builder writes its links as if the page stood at the top of the site.
    page.head.insert(0, page.new_tag("base", href="../"))
    for fold in page.select("details.sd-dropdown, details.checks"):
        fold["open"] = ""
    for link in page.select('a[href*=".html#claim-"]'):
        link["href"] = "book/index.html#" + link["href"].partition("#")[2]
    for folded in page.select("details.hide, #jb-print-docs-body"):
        folded.decompose()
    # The theme hides the title in print, in favour of the block that was just removed.
    page.h1["style"] = "display: block !important; break-before: avoid"
    return str(page)


if __name__ == "__main__":
    sys.exit(guarded(lambda: print_book(default_root(), Path("_build/manifold-book.pdf"))))
