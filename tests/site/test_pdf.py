import os

import pytest
from pypdf import PdfReader

from manifold_book.errors import UsageError
from manifold_book.site.pdf import find_chromium, print_book
from manifold_book.site.update import update


@pytest.mark.skipif(not find_chromium() and not os.environ.get("CI"), reason="needs Chromium")
def test_the_pdf_has_the_numbers_the_verdicts_and_the_solutions(tiny_book, tmp_path):
    update(tiny_book, [])
    print_book(tiny_book, tmp_path / "out/book.pdf")
    pages = PdfReader(tmp_path / "out/book.pdf").pages
    text = " ".join(" ".join(page.extract_text() for page in pages).split())
    assert "is 2.00" in text
    assert "One | one is *two*." in text
    assert "Count them." in text
    assert "$" not in text and "Show the code" not in text


def test_a_missing_browser_is_named(tiny_book, tmp_path, monkeypatch):
    monkeypatch.setattr("manifold_book.site.pdf.find_chromium", lambda: None)
    with pytest.raises(UsageError, match="set CHROMIUM"):
        print_book(tiny_book, tmp_path / "book.pdf")
