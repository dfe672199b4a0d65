"""A recipe's notebook, rearranged as a report. `page` says how the notebook marks its parts."""

import copy
import re
from typing import Any

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

_FIGURE, _FINDINGS, _TEXT = "report-figure", "report-findings", "report-text"
_WARNING = "Warning:"
_METHOD = "Method and code"
_HEADING = re.compile(r"\A#+ .*")


def is_report(cells: list[NotebookNode]) -> bool:
    """Whether a notebook has a main figure."""
    return any(_FIGURE in _tags(cell) for cell in cells)


def answer_first(cells: list[NotebookNode]) -> list[NotebookNode]:
    """The title, the answer, the other outputs, and last the notebook without its outputs."""
    title, _, opening = cells[0].source.partition("\n")
    title = title.lstrip("# ").removeprefix("Recipe: ")
    answer = [cell for tag in (_FIGURE, _FINDINGS) for cell in cells if tag in _tags(cell)]
    details, method = [], [new_markdown_cell(f"## {_METHOD}\n{opening}")]
    for cell in cells[1:]:
        if cell.cell_type == "code":
            details += [] if cell in answer else [_outputs_of(cell)]
            method.append(_code_of(cell))
        elif _TEXT in _tags(cell):
            details.append(cell)
        else:
            details += map(new_markdown_cell, _HEADING.findall(cell.source))
            method.append(new_markdown_cell(_HEADING.sub(r"#\g<0>", cell.source)))
    heading = new_markdown_cell(f"# {title[:1].upper()}{title[1:]}")
    return [heading, *map(_outputs_of, answer), *details, *method]


def _tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def _outputs_of(cell: NotebookNode) -> NotebookNode:
    cell = copy.deepcopy(cell)
    cell.metadata.tags = [*(tag for tag in _tags(cell) if tag != "hide-input"), "remove-input"]
    return cell


def _code_of(cell: NotebookNode) -> NotebookNode:
    return NotebookNode({**cell, "id": f"{cell.id}-code", "outputs": [], "metadata": {}})


def finish(page: Any, data: str) -> None:
    """Name the file under the title, gather the warnings, and fold the method."""
    page.body["class"] = "as-report"
    source = page.new_tag("p", attrs={"class": "source"})
    source.extend([page.new_tag("bdi", string=data or "The example data"), " · Manifold Book"])
    page.h1.insert_after(source)
    page.title.string = f"{page.h1.text}: {data or 'the example data'}"

    method = next(h for h in page.select("h2") if h.text == _METHOD).parent
    method.name, method["class"] = "details", "method"
    method.h2.wrap(page.new_tag("summary"))

    _gather_warnings(page)
    for cell in page.select(".tag_remove-input"):
        if not (cell.get_text(strip=True) or cell.select("img, svg")):
            cell.decompose()
    for section in page.select("section > section"):
        if len(section.find_all(True, recursive=False)) == 1:  # only its heading is left
            section.decompose()


def _gather_warnings(page: Any) -> None:
    texts = []
    for part in page.select(".report > p, .output.stderr"):
        if part.text.strip().startswith(_WARNING):
            text = part.extract().text.strip()
            # Warnings that nothing caught arrive together, one a line.
            texts += [text] if part.name == "p" else re.split(f"\n(?={_WARNING})", text)
    if not texts:
        return
    box, items = page.new_tag("aside", attrs={"class": "report warnings"}), page.new_tag("ul")
    items.extend(page.new_tag("li", string=text) for text in dict.fromkeys(texts))
    box.append(items)
    page.select(f".tag_{_FIGURE}, .tag_{_FINDINGS}")[-1].insert_after(box)
