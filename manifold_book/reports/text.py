"""A result's sentences and tables, under a notebook's cell. A user's own text stays plain text."""

from collections.abc import Sequence
from html import escape

import pandas as pd

from lib.study.display import show


def show_paragraphs(paragraphs: Sequence[str], kind: str = "notes") -> None:
    """Show text that wraps. The style sheet knows the kinds "findings" and "warnings"."""
    if paragraphs:
        html = "".join(f"<p>{escape(text)}</p>" for text in paragraphs)
        _show("\n".join(paragraphs), html, kind)


def show_table(table: pd.DataFrame) -> None:
    """Show a table, with four digits of each number."""
    digits = "{:.4g}".format
    text = table.to_string(index=False, float_format=digits, na_rep="")
    _show(text, table.to_html(index=False, float_format=digits, na_rep="", border=0), "listing")


def _show(text: str, html: str, kind: str) -> None:
    wrapped = f'<div class="report {kind} tex2jax_ignore mathjax_ignore">{html}</div>'
    show({"text/plain": text, "text/html": wrapped})
