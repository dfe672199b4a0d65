// The search page: ranks PASSAGES, which the build writes, against the words in the address.
"use strict";

// What each kind of match is worth. A passage that is named by the query beats all that mention it.
const NAMED = { definition: 400, claim: 300, statement: 250, name: 200, section: 200 };
const PHRASE_IN_HEADING = 30;
const PHRASE_IN_TEXT = 10;
// These pages repeat what the chapters say.
const SECOND_HAND = /\/(ledger|errata|sources|references)\.html/;
const SECOND_HAND_SHARE = 0.2;
const PLURAL = /(?<=[a-z]{3})s$/; // dropped from a query, which matches the starts of words
const QUOTES_AND_POSSESSIVES = /['’]s\b|["“”‘’']/g;
// The book cites its sources' statements in full and in short, and so may a reader.
const SHORT_FORMS = { proposition: "prop", definition: "def", example: "ex", theorem: "thm", figure: "fig", equation: "eq" };
const MOST_RESULTS = 40;
const EXCERPT_BEFORE = 70;
const EXCERPT_AFTER = 170;

/** Lower case, without accents, and with every dash a hyphen. It keeps the text's length. */
function fold(text) {
  const plain = text.replace(/[À-ž]/g, (letter) => letter.normalize("NFD")[0]);
  return plain.toLowerCase().replace(/[–—]/g, "-");
}

/** A pattern for one word, in full or in short, and with -ise or -ize. */
function spellings(word) {
  for (const [full, short] of Object.entries(SHORT_FORMS)) {
    if ([full, short, `${short}.`].includes(word)) return `(?:${full}|${short}\\.)`;
  }
  return word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&").replace(/(?<=..[iy])[sz](?=[aei])/g, "[sz]");
}

/** A pattern for `words` at the start of a word. A number must end there too: 3.4 is not 3.45. */
function patternFor(words) {
  const phrase = words.split(" ").map(spellings).join("(?:['’]s)? ");
  return new RegExp(`(?<![\\p{L}\\d])${phrase}${/\d$/.test(words) ? "(?!\\d)" : ""}`, "gu");
}

/** Whether the query names the passage. A statement's heading also holds its number and source. */
function isNamed(kind, heading, query) {
  if (kind === "statement") return query.split(" ").every((word) => count(word, heading));
  return heading === query || heading === `${query}s`;
}

function count(words, text) {
  return (text.match(patternFor(words)) || []).length;
}

function score(passage, query) {
  const heading = fold(passage.heading);
  const text = fold(passage.text);
  const counts = query.split(" ").map((word) => count(word, `${heading} ${text}`));
  if (counts.includes(0)) return 0;
  let total = Math.log1p(Math.min(...counts));
  total += PHRASE_IN_TEXT * Math.log1p(count(query, text));
  if (count(query, heading) && passage.kind !== "claim") total += PHRASE_IN_HEADING;
  if (isNamed(passage.kind, heading, query)) total += NAMED[passage.kind];
  return SECOND_HAND.test(passage.url) ? total * SECOND_HAND_SHARE : total;
}

function element(name, text) {
  return Object.assign(document.createElement(name), { textContent: text });
}

/** The words around the first match, with the match marked. */
function excerpt(text, query) {
  const folded = fold(text);
  const found = patternFor(query).exec(folded) || patternFor(query.split(" ")[0]).exec(folded);
  const [start, end] = found ? [found.index, found.index + found[0].length] : [0, 0];
  const from = start > EXCERPT_BEFORE ? text.lastIndexOf(" ", start - EXCERPT_BEFORE) + 1 : 0;
  const to = text.indexOf(" ", end + EXCERPT_AFTER);
  const paragraph = element("p", (from ? "… " : "") + text.slice(from, start));
  if (found) paragraph.append(element("mark", text.slice(start, end)));
  paragraph.append(to < 0 ? text.slice(end) : `${text.slice(end, to)} …`);
  return paragraph;
}

function showResults(typed) {
  const query = fold(typed).replace(QUOTES_AND_POSSESSIVES, "").trim().replace(/\s+/g, " ").replace(PLURAL, "");
  if (!query) return;
  const ranked = PASSAGES.map((passage) => ({ ...passage, score: score(passage, query) }))
    .filter((passage) => passage.score > 0)
    .sort((a, b) => b.score - a.score);
  for (const { page, heading, url, text } of ranked.slice(0, MOST_RESULTS)) {
    const link = element("a", heading === page ? page : `${page} › ${heading}`);
    link.href = url;
    const item = document.createElement("li");
    item.append(link, excerpt(text, query));
    document.getElementById("search-results").append(item);
  }
  const shown = ranked.length > MOST_RESULTS ? ` The best ${MOST_RESULTS} follow.` : "";
  const summary = `Passages that match “${typed}”: ${ranked.length || "none"}.${shown}`;
  document.getElementById("search-summary").textContent = summary;
}

const typed = new URLSearchParams(location.search).get("q") || "";
document.querySelector(".search-form input").value = typed;
showResults(typed);
