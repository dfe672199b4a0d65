// What the book's pages do beyond the theme's. Each function stands alone.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

/** A link into a fold opens it. */
function revealTarget() {
  const target = document.getElementById(decodeURIComponent(location.hash.slice(1)));
  const folds = all("article details").filter((fold) => fold.contains(target));
  if (!folds.length) return;
  folds.forEach((fold) => (fold.open = true));
  const show = () => target.scrollIntoView({ block: "center", behavior: "instant" });
  show();
  window.MathJax?.startup?.promise?.then(show); // typesetting moves everything below a formula
}

/** Paper gets every fold open and the light theme. The screen gets back what it had. */
function prepareForPrinting() {
  const page = document.documentElement;
  let restore = null;
  function begin() {
    if (restore) return;
    const closed = all("article details:not([open])");
    const theme = page.dataset.theme;
    closed.forEach((fold) => (fold.open = true));
    page.dataset.theme = "light";
    restore = () => {
      closed.forEach((fold) => (fold.open = false));
      page.dataset.theme = theme;
    };
  }
  function end() {
    restore?.();
    restore = null;
  }
  addEventListener("beforeprint", begin);
  addEventListener("afterprint", end);
  matchMedia("print").addEventListener("change", (print) => (print.matches ? begin() : end()));
}

/** On a phone, a tap shows a figure at full size, to be panned; another tap shrinks it. */
function enlargeFiguresOnTap() {
  for (const picture of all("article figure img")) {
    picture.addEventListener("click", (event) => {
      event.preventDefault();
      picture.closest("figure").classList.toggle("enlarged");
    });
  }
}

/** The theme's menus stay open after a link within the page is followed. */
function closeMenusAfterATap() {
  document.addEventListener("click", (event) => event.target.closest("a[href]")?.closest("dialog")?.close());
}

/** A keyboard can only scroll what it can focus. */
function letTheKeyboardScroll() {
  for (const part of all("article :is(div.math, pre, .text_html, .highlight)")) {
    if (part.scrollWidth > part.clientWidth) part.tabIndex = 0;
  }
}

/** The theme's arrows that unfold a part of the contents have no text for a screen reader. */
function nameTheArrows() {
  for (const arrow of all(".has-children > details > summary")) {
    arrow.ariaLabel = `Pages under ${arrow.closest("li").querySelector("a").textContent}`;
  }
}

/** Three menus above the ledger, which hide the rows that do not match. */
function filterLedger() {
  const chapters = all("#ledger-of-claims > section");
  if (!chapters.length) return;
  const rows = chapters.flatMap((chapter) => all("tbody tr", chapter));
  const readers = {
    Kind: (row) => row.querySelector(".kind")?.textContent,
    Evidence: (row) => row.querySelector(".evidence")?.textContent,
    Chapter: (row) => row.closest("section").querySelector("h2").firstChild.textContent,
  };
  const form = Object.assign(document.createElement("form"), { className: "ledger-filter" });
  for (const [name, read] of Object.entries(readers)) {
    const menu = Object.assign(document.createElement("select"), { name });
    const choices = [...new Set(rows.map(read))].filter(Boolean);
    menu.append(new Option("all", ""), ...choices.map((choice) => new Option(choice)));
    form.appendChild(document.createElement("label")).append(`${name} `, menu);
  }
  const tally = form.appendChild(document.createElement("output"));
  function update() {
    for (const row of rows) {
      row.hidden = all("select", form).some((menu) => menu.value && menu.value !== readers[menu.name](row));
    }
    chapters.forEach((chapter) => (chapter.hidden = !chapter.querySelector("tbody tr:not([hidden])")));
    tally.value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} checks`;
  }
  form.addEventListener("change", update);
  // After Back, the browser restores the menus late, and tells no one.
  addEventListener("pageshow", () => setTimeout(update));
  chapters[0].before(form);
  update();
}

prepareForPrinting();
closeMenusAfterATap();
addEventListener("hashchange", revealTarget);
addEventListener("resize", letTheKeyboardScroll);
addEventListener("DOMContentLoaded", () => {
  enlargeFiguresOnTap();
  filterLedger();
  nameTheArrows();
  all("a.btn-download-source-button").forEach((link) => link.setAttribute("download", ""));
});
addEventListener("load", () => {
  revealTarget();
  Promise.resolve(window.MathJax?.startup?.promise).then(letTheKeyboardScroll);
});
