"""What a page folds away: its set-up, each section's verdicts, and the code of a dropdown."""

from typing import Any

from bs4 import BeautifulSoup, Tag


def fold_set_up(page: BeautifulSoup) -> None:
    """Gather the code above a chapter's answer into one fold below it."""
    for parameters in page.select("div.cell.tag_parameters"):
        answer = parameters.find_next_sibling("div", class_="tip")
        if not answer:
            continue
        fold = page.new_tag("details", attrs={"class": "hide set-up"})
        fold.append(page.new_tag("summary", string="Show the set-up"))
        for cell in reversed(answer.find_previous_siblings("div", class_="cell")):
            fold.extend(cell.select(".cell_input"))
            for emptied in cell.select("details.hide") if cell.select(".cell_output") else [cell]:
                emptied.decompose()
        answer.insert_after(holder := page.new_tag("div", attrs={"class": "cell"}))
        holder.append(fold)


def fold_into_dropdowns(page: BeautifulSoup) -> None:
    """Move each cell tagged `solution` or `aside` into the dropdown above it."""
    for cell in page.select("div.cell.tag_solution, div.cell.tag_aside"):
        if dropdown := cell.find_previous("div", class_="sd-summary-content"):
            dropdown.append(cell)


def fold_verdicts(page: BeautifulSoup) -> None:
    """Give each verdict an anchor, and gather the passed ones of an experiment under one line."""
    by_experiment: dict[int, list[Tag]] = {}
    for verdict in page.select("div.claim:has(> b)"):  # the closing tally has no id in bold
        verdict["id"] = f"claim-{verdict.b.text}"  # type: ignore[union-attr]
        if "claim-holds" in verdict.get_attribute_list("class"):
            by_experiment.setdefault(id(_cell_of(verdict)), []).append(verdict)
        else:
            for dropdown in verdict.find_parents("details"):
                dropdown["open"] = ""  # a failure is never folded away
    for verdicts in by_experiment.values():
        _fold(page, verdicts)


def _fold(page: BeautifulSoup, verdicts: list[Tag]) -> None:
    """Fold one cell's verdicts where they stand, or into the fold just above."""
    cell = _cell_of(verdicts[0])
    above, only_claims = cell.find_previous_sibling(), _only_states_claims(cell)
    if only_claims and above and "checks" in above.get_attribute_list("class"):
        fold = above
    else:
        fold = page.new_tag("details", attrs={"class": "checks"})
        fold.append(page.new_tag("summary"))
        cell.insert_after(fold)
    fold.extend([cell] if only_claims else verdicts)
    count = len(fold.select(".claim-holds"))
    fold.summary.string = "✓ 1 check holds" if count == 1 else f"✓ {count} checks hold"


def _cell_of(verdict: Tag) -> Any:
    return verdict.find_parent("div", class_="cell")


def _only_states_claims(cell: Tag) -> bool:
    """Whether the cell's code is folded, and all that it shows is verdicts that hold."""
    is_folded = "tag_hide-input" in cell.get_attribute_list("class")
    outputs = cell.select(".cell_output > *")
    return is_folded and all(output.select_one(".claim-holds") for output in outputs)
