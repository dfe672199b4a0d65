"""Every page of the rendered book, in Chromium, and a few in Firefox and JupyterLab."""

import io
import re
from functools import cache
from urllib.parse import quote, unquote, urldefrag, urlparse

import nbformat
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect
from pypdf import PdfReader

from manifold_book.site.ledger import rows_of
from manifold_book.site.sources import default_root, notebooks, title
from tests.book.firefox import END_KEY, firefox
from tests.book.reader import CHAPTERS, DESKTOP, PAGES, PATIENCE, PHONE, jupyterlab

PROSE = """() => {
    const article = document.querySelector("article").cloneNode(true);
    article.querySelectorAll("pre, code, script, style, mjx-container").forEach(e => e.remove());
    return article.textContent;
}"""
OPEN_EVERY_FOLD = "document.querySelectorAll('article details').forEach(fold => fold.open = true)"
AXE_OPTIONS = {"preload": False, "resultTypes": ["violations"]}  # preloading fails from disk
every_chapter = pytest.mark.parametrize("name", CHAPTERS)


@cache
def anchors(path):
    with open(path, "rb") as file:  # a link may lead to a picture
        return {"", *map(bytes.decode, re.findall(rb'\bid="([^"]*)"', file.read()))}


@pytest.mark.parametrize("name", [*PAGES, "book/manual/api/stochastic/class_GPMetric"])
def test_page(visit, name):
    page = visit(name)
    assert page.locator(".math:not(:has(mjx-container)), mjx-merror").count() == 0
    assert page.locator("mjx-mtext[style*=red]").count() == 0  # how an unknown command shows
    assert not re.findall(r"\\[a-z]{2,}|\$\S+\$|\{(?:glue|cite|doc|prf)", page.evaluate(PROSE))
    images = page.eval_on_selector_all(
        "article img", "all => all.map(i => [i.alt, i.naturalWidth])"
    )
    assert all(alt and width for alt, width in images)
    for link in page.eval_on_selector_all("a[href]", "all => all.map(a => a.href)"):
        url, fragment = urldefrag(link)
        if url.startswith("file:"):
            assert unquote(fragment) in anchors(unquote(urlparse(url).path)), link
    for size in PHONE, DESKTOP:
        page.set_viewport_size(size)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]


def test_the_sidebar_button_opens_the_contents(visit):
    page = visit(PAGES[0])
    link = page.locator(".bd-sidenav a").filter(has_text="Errata")
    expect(link).not_to_be_in_viewport()
    page.locator(".primary-toggle:visible").click()
    link.click()
    expect(page.locator("article h1").last).to_contain_text("Errata")


def test_the_menu_closes_after_a_tap(visit):
    page = visit(CHAPTERS[-1])
    page.locator(".secondary-toggle:visible").tap()
    page.locator("dialog[open] a", has_text="Exercises").tap()
    expect(page.locator("dialog[open]")).to_have_count(0)
    expect(page.locator("article h2", has_text="Exercises")).to_be_in_viewport()


@every_chapter
def test_a_chapter_on_a_desktop(visit, name):
    page = visit(name, DESKTOP)
    for opening in "article figure img:visible", "article .admonition.tip":
        expect(page.locator(opening).first).to_be_in_viewport(ratio=0.99)
    expect(page.locator(".claim[id]:visible")).to_have_count(0)
    assert page.locator("article a .std-term").count() > 2
    first_fold = page.locator("article summary").first
    expect(first_fold).to_have_text("Show the set-up")
    answer = page.locator("article .admonition.tip").first
    assert first_fold.bounding_box()["y"] > answer.bounding_box()["y"]
    stray = "all => all.filter(e => /^[.,;:]/.test(e.nextSibling?.nodeValue ?? '')).length"
    assert page.eval_on_selector_all(":not(.unbroken) > span.math", stray) == 0
    page.evaluate(OPEN_EVERY_FOLD)
    page.add_style_tag(content="html .bd-article pre { white-space: pre !important }")
    too_wide = "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.textContent)"
    assert page.eval_on_selector_all(".cell_input pre", too_wide) == []


@every_chapter
def test_a_chapter_on_a_phone(visit, name):
    page = visit(name)
    slider, picture = page.locator(".slider input"), page.locator(".slider img:visible")
    slider.scroll_into_view_if_needed()
    box = slider.bounding_box()
    assert 0 <= box["x"] < box["x"] + box["width"] <= PHONE["width"]
    slider.tap(position={"x": 4, "y": box["height"] / 2})
    first = picture.get_attribute("src")
    assert first == page.locator(".slider img").first.get_attribute("src")
    slider.press("ArrowRight")
    assert picture.get_attribute("src") != first
    expect(page.locator(".slider label")).to_have_text(picture.get_attribute("title"))

    figure = page.locator("article figure img:visible").first
    figure.tap()
    assert figure.bounding_box()["width"] >= 700
    page.evaluate(OPEN_EVERY_FOLD)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    clipped = "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).length"
    assert page.eval_on_selector_all("article pre", clipped) == 0


def test_a_chapter_prints_whole_and_dark_on_white(visit):
    page = visit("book/chapters/random_distances", DESKTOP, theme="dark")
    solution = page.locator(".sd-summary-content p").last
    printed = " ".join(page.extract_text() for page in PdfReader(io.BytesIO(page.pdf())).pages)
    assert "Rules out" in printed and "Show the" not in printed
    assert "use_style()" in printed  # folded code
    assert "References" in printed and "Expected path length on random manifolds" in printed
    words = re.findall(r"[a-eg-z]{6,}", solution.text_content())  # an f may become a ligature
    assert words and all(word in printed for word in words)
    page.emulate_media(media="print")
    expect(solution).to_be_visible()
    expect(page.locator(".slider img:visible")).to_have_count(1)
    expect(page.locator(".slider input")).to_be_hidden()
    ink = solution.evaluate("e => getComputedStyle(e).color")
    assert max(map(int, re.findall(r"\d+", ink)[:3])) < 80
    page.emulate_media(media="screen")
    expect(solution).to_be_hidden()


def test_the_ledger_filters_and_links_to_the_evidence(visit):
    page = visit("book/ledger", DESKTOP)
    page.select_option("select[name=Kind]", "erratum")
    page.select_option("select[name=Evidence]", "simulation")
    page.select_option(
        "select[name=Chapter]", title(notebooks(default_root())["laplacian_convergence"])
    )
    wanted = [
        row["id"]
        for row in rows_of(notebooks(default_root())["laplacian_convergence"])
        if (row["kind"], row["evidence"]) == ("erratum", "simulation")
    ]
    links = page.locator("article tr:visible a[href*=claim-]")
    assert wanted and links.all_inner_texts() == wanted
    links.last.click()
    expect(page.locator(f"#claim-{wanted[-1]}")).to_be_in_viewport()
    page.go_back()
    expect(page.locator("select[name=Kind]")).to_have_value("erratum")
    expect(page.locator("article section section tbody tr:visible")).to_have_count(len(wanted))


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("reach", "glossary.html#term-reach"),
        ("Tangent spaces", "glossary.html#term-tangent-space"),
        ("baraniuk-wakin", "random_projections.html#claim-baraniuk-wakin"),
        ("Example 3.4", "stochastic_metrics.html"),
        ("fit_gplvm", "fit_gplvm.html"),
        ("GPMetric.decode", "GPMetric.html#lib.stochastic.GPMetric.decode"),
        ("normalization", ".html#"),
    ],
)
def test_search_from_disk(visit, query, first):
    page = visit("search", query=f"?q={quote(query)}")
    assert first in page.locator("#search-results a").first.get_attribute("href")
    excerpts = page.locator("#search-results p").all_inner_texts()
    assert all(excerpts) and not re.search(r"\\[a-z(\[]", " ".join(excerpts))


@pytest.mark.parametrize(
    ("query", "chapter"),
    [
        ("Proposition 4.6", "expected_length"),
        ('"Proposition 4.6"', "expected_length"),
        ("Prop. 4.6", "expected_length"),
        ("Pelletier", "density_rates"),
        ("Pelletier's theorem", "density_rates"),
    ],
)
def test_search_puts_the_statement_first(visit, query, chapter):
    page = visit("search", query=f"?q={quote(query)}")
    page.locator("#search-results a").first.click()
    expect(page.locator("div.proof:target")).to_be_visible()
    assert f"{chapter}.html" in page.url


def test_a_function_links_to_what_it_returns(visit):
    page = visit("book/manual/api/geometry/geodesic")
    page.locator("article a", has_text="Geodesic").last.wait_for()
    page.locator("article a[href*=class_Geodesic]").first.click()
    expect(page.locator("article")).to_contain_text("converged")


def test_a_query_stays_text(visit):
    page = visit("search", query="?q=" + quote("<img src=x> (*"))
    expect(page.locator("#search-summary")).to_contain_text("“<img src=x> (*”: none")


@pytest.mark.parametrize("theme", ["light", "dark"])
@pytest.mark.parametrize(
    "name", [PAGES[0], CHAPTERS[0], "book/ledger", "book/manual/api/atlas/class_Atlas", "search"]
)
def test_accessibility(visit, name, theme):
    page = visit(name, DESKTOP, theme=theme, query="?q=reach" if name == "search" else "")
    page.evaluate(OPEN_EVERY_FOLD)
    violations = Axe().run(page, options=AXE_OPTIONS).response["violations"]
    serious = [found for found in violations if found["impact"] in ("serious", "critical")]
    assert [(found["id"], found["nodes"][0]["html"]) for found in serious] == []


def test_firefox(site, tmp_path):
    with firefox(tmp_path) as page:
        page.open((site / "search.html").as_uri() + "?q=robot-arm")
        page.open(page.evaluate("document.querySelector('#search-results a').href"))
        page.evaluate("MathJax.startup.promise")
        top = page.evaluate("document.querySelector('#claim-robot-arm').getBoundingClientRect().y")
        assert 0 < top < page.evaluate("innerHeight")
        assert (
            page.evaluate("document.querySelectorAll('.math:not(:has(mjx-container))').length") == 0
        )
        shown = "[...document.querySelectorAll('.slider img')].at(-1).checkVisibility()"
        assert not page.evaluate(shown)
        page.evaluate("document.querySelector('.slider input').focus()")
        page.press(END_KEY)
        assert page.evaluate(shown)


def test_a_downloaded_chapter_reads_and_runs_in_jupyterlab(served, browser, tmp_path):
    page = browser.new_page(viewport=DESKTOP)
    page.goto(f"{served}/book/chapters/intrinsic_dimension.html")
    page.locator(".dropdown-download-buttons > button").click()
    with page.expect_download() as download:
        page.locator("a.btn-download-source-button").click()
    download.value.save_as(tmp_path / "chapter.ipynb")

    with jupyterlab(tmp_path) as address:
        page.goto(address)
        prose = page.locator(".jp-RenderedMarkdown")
        expect(prose.filter(has_text="Exercise 1").first).to_be_attached(timeout=PATIENCE)
        expect(prose.locator("mjx-container").first).to_be_visible(timeout=PATIENCE)
        text = " ".join(prose.all_text_contents())
        assert re.search(r"Theorem \d", text) and re.search(r"Fig\. \d", text)
        assert not re.findall(r"\{(?:glue|cite|doc|prf|term|numref)|```", text)
        page.get_by_text("| Idle").wait_for(timeout=PATIENCE)
        page.evaluate("jupyterapp.commands.execute('notebook:clear-all-cell-outputs')")
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        # Once more for the last claims, as a reader who changes something would.
        cells = nbformat.read(tmp_path / "chapter.ipynb", as_version=4).cells
        last = max(i for i, cell in enumerate(cells) if "rules_out" in cell.source)
        page.evaluate(f"jupyterapp.shell.currentWidget.content.activeCellIndex = {last}")
        page.evaluate("jupyterapp.commands.execute('notebook:run-cell')")
        expect(page.locator(".jp-OutputArea .claim-holds").last).to_contain_text("claims hold")
        expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)
    page.close()


@every_chapter
def test_a_download_keeps_the_code_and_the_numbers(site, name):
    stored = nbformat.read(default_root() / f"{name}.ipynb", as_version=4)
    plain = nbformat.read(site / f"_sources/{name}.ipynb", as_version=4)

    def sources(notebook, kind):
        return [cell.source for cell in notebook.cells if cell.cell_type == kind]

    assert sources(plain, "code") == sources(stored, "code")
    prose, cited = (" ".join(sources(notebook, "markdown")) for notebook in (plain, stored))
    assert not re.findall(r"\{(?:glue|cite|doc|prf|term|numref)", prose)
    assert "pip install ." in prose
    assert ("## References" in prose) == ("{cite" in cited)
    for output in (output for cell in stored.cells for output in cell.get("outputs", [])):
        glued = output.get("metadata", {}).get("scrapbook")
        if glued and f"`{glued['name']}`" in cited:
            assert output.data["application/papermill.record/text/plain"] in prose


def test_every_reference_that_has_an_address_is_a_link(visit):
    entries = (default_root() / "book/references.bib").read_text(encoding="utf-8").split("\n@")
    with_address = [entry for entry in entries if re.search(r"\b(doi|url|eprint) *=", entry)]
    linked = visit("book/references").locator("article .citation:has(a[href^=http])")
    assert linked.count() == len(with_address) > len(entries) / 2
