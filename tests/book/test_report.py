"""A report in a browser, offline. Its 100,000 rows lie where the tests can tell."""

import io
import json

import nbformat
import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from PIL import Image
from playwright.sync_api import expect
from pypdf import PdfReader

from manifold_book.run import run
from manifold_book.site.sources import default_root
from tests.book.firefox import firefox
from tests.book.reader import DESKTOP, PHONE

SCRIPTS = ["北京", "東京タワー", "서울", "القاهرة", "दिल्ली", "กรุงเทพ", "🐟", "</script><b>$x$"]
NAMES = SCRIPTS + [f"A long name that differs from the others at its end: {i}" for i in range(12)]
SETUP = f"""
import matplotlib.pyplot as plt, numpy as np, pandas as pd
from lib.study import Points, use_style
from manifold_book.reports.figures import show_figure
from manifold_book.reports.scatter import scatter_points
from manifold_book.reports.text import show_paragraphs
use_style()
xy = np.random.default_rng(0).uniform(0, 4, (100_000, 2))
xy[[3, 7]] = [8, 6], [8.02, 6]  # far from the rest, and under two pixels apart
ids = pd.DataFrame({{"cell": [f"{{i:06}}" for i in range(100_001)]}})
labels, rows = np.resize({NAMES}, 100_000), np.arange(1, 100_001)  # row 0 was left out
points = Points(xy, ("x", "y"), labels=labels, rows=rows, named_ids=("cell",), others=ids)
show_paragraphs(["Read."])
"""
FINDINGS = """
show_paragraphs(["One.", "Two.", "Three."], "findings")
show_paragraphs(["Warning: <i>first</i>.", "Warning: second"], "warnings")
"""
FIGURE = """
fig, ax = plt.subplots(figsize=(7, 5))
ax.pcolormesh([0, 7.99, 10], [0, 10], [[0, 1]], cmap="gray_r", vmax=4)
scatter_points(ax, xy, labels, points=points)
ax.set(xlim=(0, 10), ylim=(0, 10), xlabel="北京")
show_figure(fig)
plt.close(fig)
"""
MAPS = """
from matplotlib.figure import Figure
from manifold_book.reports.maps.backdrop import draw_frame, draw_graticule, draw_land
from manifold_book.reports.maps.views import fit_view, vectors_of
for far in [[-30, -120], [60, 150]], [[33, 0], [47, 20]]:
    locations = vectors_of(np.array([[40.0, 10]] * 3 + far))
    ax, view = Figure().subplots(), fit_view(locations)
    draw_land(ax, view, outline := draw_frame(ax, view))
    draw_graticule(ax, view, outline)
    scatter_points(ax, view.projection(locations), None)
    show_figure(ax.figure)
"""
ROW_4 = ["cell: 000004", "label: القاهرة", "row: 4"]
ROW_8 = ["cell: 000008", "label: </script><b>$x$", "row: 8"]
ZOOM = np.exp(3)  # what 1,000 pixels of the wheel give
FRAME = "JSON.stringify(document.querySelector('.surface').getBoundingClientRect())"
NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    cells = [
        new_markdown_cell("# Recipe: some dots\nWhy."),
        new_markdown_cell("## The data\nHow."),
        new_code_cell(SETUP),
        new_code_cell(FINDINGS, metadata={"tags": ["report-findings"]}),
        new_code_cell(FIGURE, metadata={"tags": ["report-figure"]}),
    ]
    kernel = {"name": "python3", "display_name": "Python", "language": "python"}
    maps = [new_markdown_cell("# Maps"), new_code_cell(SETUP), new_code_cell(MAPS)]
    for name, content in {"a.ipynb": cells, "maps.ipynb": maps}.items():
        nbformat.write(new_notebook(cells=content, metadata={"kernelspec": kernel}), folder / name)
        run(folder / name, {}, default_root(), folder / "results")
    return folder / "results"


def pixel(page, x, y):
    """Where a place of the whole view is on the screen."""
    frame = json.loads(page.evaluate(FRAME))
    return frame["left"] + x / 10 * frame["width"], frame["bottom"] - y / 10 * frame["height"]


def named(page):
    return page.evaluate("document.querySelector('[role=tooltip]').innerText").splitlines()


@pytest.mark.parametrize("screen", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_answer_comes_first_and_nothing_overprints(visit, screen):
    page = visit("a", screen)
    picture = page.locator(".plot > svg").bounding_box()
    assert picture["y"] + picture["height"] <= 600
    assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"]
    lines = [line for line in page.inner_text("body").splitlines() if line.strip()]
    assert lines[0] == "Some dots"
    assert lines[lines.index("One.") :] == [
        *["One.", "Two.", "Three.", "Warning: <i>first</i>.", "Warning: second"],
        *["The data", "Read.", "Method and code"],
    ]
    keys = page.locator(".legend li")
    assert sorted(keys.all_text_contents()) == sorted(NAMES)
    assert page.locator("svg text", has_text="北京").count() == 1
    boxes = np.array([list(key.bounding_box().values()) for key in keys.all()])
    starts, ends = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
    meets = ((starts[:, None] < ends) & (starts < ends[:, None])).all(axis=2)
    assert meets.sum() == len(NAMES)  # each only with itself


def test_zooming_tells_two_near_rows_apart(visit):
    page = visit("a", DESKTOP)
    x, y = pixel(page, 8, 6)
    page.mouse.move(x - 3, y)
    assert named(page) == ROW_4
    page.mouse.move(x, y + 40)
    expect(page.get_by_role("tooltip")).to_be_hidden()

    page.mouse.move(round(x), round(y))
    page.mouse.wheel(0, -1000)
    expect(page.locator(".ticks text", has_text="7.9")).to_be_visible()
    centre = np.round([x, y])
    first, second = (centre + ZOOM * (pixel(page, east, 6) - centre) for east in (8, 8.02))
    page.mouse.move(*second)
    assert named(page) == ROW_8

    page.mouse.down()
    page.mouse.move(*second - [100, 0])
    page.mouse.up()
    page.evaluate(NEXT_FRAME)
    screen = np.array(Image.open(io.BytesIO(page.screenshot())).convert("RGB"), int)
    column, line = np.round(first - [100, 0]).astype(int).tolist()
    assert screen[line, column].tolist() == [0x55] * 3  # the colour of the 14th name
    # The shading starts at 7.99, and has moved along.
    assert screen[line, column - 25].min() == 255 > screen[line, column - 6].max()
    page.mouse.move(column, line)
    assert named(page) == ROW_4

    page.get_by_role("button", name="Reset").click()
    expect(page.locator(".dots-at-rest")).to_be_visible()


def test_a_tap_names_a_row_and_the_page_is_accessible(visit):
    page = visit("a", PHONE)
    x, y = pixel(page, 8, 6)
    page.touchscreen.tap(x - 15, y)
    assert named(page) == ROW_4
    found = Axe().run(page, options={"preload": False}).response["violations"]
    assert [fault["id"] for fault in found if fault["impact"] in ("serious", "critical")] == []


def test_the_plus_button_finds_the_dots_and_ticks_stay_outside(visit):
    page = visit("a", DESKTOP)
    for _ in range(7):
        page.get_by_role("button", name="Zoom in").click()
    page.evaluate(NEXT_FRAME)
    frame = json.loads(page.evaluate(FRAME))
    page.mouse.move(*pixel(page, 5, 5))  # the centre of the whole view has no dot
    assert named(page)
    boxes = [tick.bounding_box() for tick in page.locator(".ticks text").all()]
    assert len(boxes) >= 4
    assert all(b["x"] + b["width"] < frame["left"] or b["y"] > frame["bottom"] for b in boxes)


@pytest.mark.parametrize("view", [0, 1], ids=["world", "region"])
def test_a_zoomed_map_is_drawn_afresh_with_a_true_graticule(visit, view):
    page = visit("maps", DESKTOP)
    plot = page.locator(".plot").nth(view)
    for _ in range(5):
        plot.get_by_role("button", name="Zoom in").click()
    expect(plot.locator("image").first).to_be_hidden()
    # The middle dot is at 40°N 10°E, and + has brought it to the centre.
    frame = plot.locator(".surface").bounding_box()
    tick = plot.locator(".ticks text").get_by_text("40°N", exact=True).bounding_box()
    assert tick["y"] + tick["height"] / 2 == pytest.approx(frame["y"] + frame["height"] / 2, abs=5)
    assert plot.locator(".ticks text", has_text="°E").count() >= 2
    sea = """canvas => canvas.getContext("2d")
        .getImageData(canvas.width / 2 + 9, canvas.height / 2 + 9, 1, 1).data[0] === 0xea"""
    page.wait_for_function(sea, arg=plot.locator("canvas").first.element_handle())


def test_paper_gets_the_whole_plot_as_a_still(visit):
    page = visit("a", DESKTOP)
    page.get_by_role("button", name="Zoom in").click()
    expect(page.locator(".is-zoomed")).to_have_count(1)
    sheet = PdfReader(io.BytesIO(page.pdf())).pages[0]
    assert "10" in sheet.extract_text() and "Reset" not in sheet.extract_text()
    assert any(np.ptp(np.array(image.image.convert("RGB")), axis=2).any() for image in sheet.images)


def test_the_notebook_leaves_such_text_to_the_browser_too(site):
    (output,) = nbformat.read(site / "a.ipynb", 4).cells[-1].outputs
    assert all(f">{name}</text>" in output.data["image/svg+xml"] for name in SCRIPTS[:-1])
    assert not output.metadata


def test_firefox(site, tmp_path):
    with firefox(tmp_path) as page:
        page.open((site / "a.html").as_uri())
        x, y = pixel(page, 8, 6)
        page.point_at(x - 3, y)
        assert named(page) == ROW_4
        page.scroll_at(x, y, -1000)
        page.evaluate(NEXT_FRAME)
        centre = np.round([x, y])
        page.point_at(*centre + ZOOM * (pixel(page, 8.02, 6) - centre))
        assert named(page) == ROW_8
