"""What a page folds away: each section's verdicts, and the code of a solution."""

from typing import Any

from bs4 import BeautifulSoup, Tag


def fold_verdicts(page: BeautifulSoup) -> None:
    """Give each verdict an anchor, and gather a section's passed ones under one line."""
    by_section: dict[int, list[Tag]] = {}
    for verdict in page.select("div.claim:has(> b)"):  # the closing tally has no id in bold
        verdict["id"] = f"claim-{verdict.b.text}"  # type: ignore[union-attr]
        if "claim-holds" in verdict.get_attribute_list("class"):
            by_section.setdefault(id(verdict.find_parent("section")), []).append(verdict)
    for verdicts in by_section.values():
        _fold(page, verdicts)


def _fold(page: BeautifulSoup, verdicts: list[Tag]) -> None:
    count = len(verdicts)
    fold = page.new_tag("details", attrs={"class": "checks"})
    summary = "✓ 1 check holds" if count == 1 else f"✓ {count} checks hold"
    fold.append(page.new_tag("summary", string=summary))
    _cell_of(verdicts[-1]).insert_after(fold)
    # Decided before anything moves, since moving a verdict changes what its cell holds.
    parts = [_cell_of(v) if _only_states_claims(_cell_of(v)) else v for v in verdicts]
    for part in parts:
        fold.append(part)


def _cell_of(verdict: Tag) -> Any:
    return verdict.find_parent("div", class_="cell")


def _only_states_claims(cell: Tag) -> bool:
    """Whether the cell's code is folded, and all that it shows is verdicts that hold."""
    is_folded = "tag_hide-input" in cell.get_attribute_list("class")
    outputs = cell.select(".cell_output > *")
    return is_folded and all(output.select_one(".claim-holds") for output in outputs)


def fold_solutions(page: BeautifulSoup) -> None:
    """Move each cell tagged `solution` into the worked solution above it."""
    for cell in page.select("div.cell.tag_solution"):
        if solution := cell.find_previous("div", class_="sd-summary-content"):
            solution.append(cell)
