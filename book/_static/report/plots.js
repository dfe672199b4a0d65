// Makes a report's scatter plots zoom, and name the row under the pointer.
// Each is an SVG picture, complete without this script. manifold_book/reports/figures.py names its
// parts, and maps.js draws what lies under the dots of a map.
"use strict";

const DEEPEST_ZOOM = 10000; // places are stored to seven digits
const BUTTON_STEP = 2;
const WHEEL_RATE = 0.003; // a notch of 100 pixels zooms by a third
const REACH = { mouse: 10, touch: 24 }; // pixels from the pointer to a dot that it names
const MOST_SHAPES = 10000; // more dots than this are drawn as squares, which is far quicker
const TOTAL_INK = 6000; // as in scatter.py: the dots in view share this area, in points²
const LARGEST_DOT = 5;
const TICK_SPACING = 55; // points
const LETTER_WIDTH = 6; // points, in a tick's label
const LONGEST_LEVEL_TICK = 4; // characters that fit beside the frame; longer numbers are turned upright

const all = (selector, within) => [...within.querySelectorAll(selector)];
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

function svgElement(name, attributes = {}) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
}

function htmlElement(name, properties) {
  return Object.assign(document.createElement(name), properties);
}

/** Put `element` inside `wrapper`, in its own place. */
function wrap(element, wrapper) {
  element.replaceWith(wrapper);
  wrapper.append(element);
  return wrapper;
}

/** Round numbers from `low` to `high`, about `count` of them, each with its text. */
function ticksBetween(low, high, count) {
  const rough = (high - low) / count;
  const power = Math.floor(Math.log10(rough));
  const step = 10 ** power * [1, 2, 5, 10].find((multiple) => multiple * 10 ** power >= rough);
  const ticks = [];
  for (let i = Math.ceil(low / step); i * step <= high && ticks.length <= count; i++) {
    const value = Number((i * step).toPrecision(14));
    ticks.push([value, String(value).replace("-", "−")]);
  }
  return ticks;
}

/** One pair of axes. Places are shares of its width and height, from the lower left corner. */
class Plot {
  constructor(box, facts, tooltip) {
    Object.assign(this, facts, { figure: box, tooltip, zoom: 1, corner: [0, 0] });
    const picture = box.querySelector("svg");
    const { width, height } = picture.viewBox.baseVal;
    const [left, bottom, across, up] = facts.box;
    this.frame = { x: left * width, y: (1 - bottom - up) * height, width: across * width, height: up * height };
    this.group = picture.querySelector(`[id="${facts.id}"]`);
    this.prepareParts();
    this.ticks = this.group.appendChild(svgElement("g", { class: "ticks when-zoomed" }));
    this.ring = this.group.appendChild(svgElement("circle", { class: "ring", r: 0 }));
    this.surface = this.group.appendChild(svgElement("rect", { class: "surface", ...this.frame }));
    this.listen();
  }

  /** Clip whatever moves to the frame, and give each layer of dots a canvas. */
  prepareParts() {
    const clip = this.group.appendChild(svgElement("clipPath", { id: `${this.figure.id}-${this.id}` }));
    clip.append(svgElement("rect", this.frame));
    const parts = all(':scope > g:is([id^="zoomed"], [id^="pinned"])', this.group);
    // What was turned into pixels has none of our ids.
    const pictures = all(':scope > :is(g:not([id]), image)', this.group);
    if (this.map) {
      // A map's pixels give way to a canvas.
      pictures.splice(0).forEach((picture) => picture.classList.add("at-rest"));
      const holder = svgElement("foreignObject", { class: "when-zoomed", ...this.frame });
      this.backdrop = new Backdrop(this, holder.appendChild(htmlElement("canvas")));
      this.group.querySelector(".at-rest").after(holder);
    }
    this.moving = [...parts, ...pictures].map((part) => wrap(part, svgElement("g", { class: "moving" })));
    this.windows = this.moving.map((part) => wrap(part, svgElement("g")));
    this.clip = `url(#${clip.id})`;
    // Markers and text move with their place, and keep their size.
    this.marks = this.moving.flatMap((part) => all("use[x]", part))
      .map((mark) => [wrap(mark, svgElement("g")), mark.x.baseVal.value, mark.y.baseVal.value]);
    for (const [id, place] of Object.entries(this.pins)) {
      const text = this.group.querySelector(`[id="${id}"]`);
      if (text) this.marks.push([text, ...this.inPicture(place)]);
    }
    for (const layer of this.layers) {
      const dots = this.group.querySelector(`[id="${layer.id}"]`);
      const holder = svgElement("foreignObject", { class: "when-zoomed", ...this.frame });
      layer.canvas = holder.appendChild(htmlElement("canvas"));
      dots.classList.add("dots-at-rest");
      dots.after(holder);
    }
  }

  /** Where a place is in the present view. */
  inView([x, y]) {
    return [(x - this.corner[0]) * this.zoom, (y - this.corner[1]) * this.zoom];
  }

  inPicture([across, up]) {
    const { x, y, width, height } = this.frame;
    return [x + across * width, y + (1 - up) * height];
  }

  pointerInView({ clientX, clientY }) {
    const { left, bottom, width, height } = this.surface.getBoundingClientRect();
    return [(clientX - left) / width, (bottom - clientY) / height];
  }

  /** Zoom by `factor`, so that what was at `from` in the view comes to be at `to`. */
  move(factor, from = [0.5, 0.5], to = from) {
    const zoom = clamp(this.zoom * factor, 1, DEEPEST_ZOOM);
    this.corner = this.corner.map((edge, i) => clamp(edge + from[i] / this.zoom - to[i] / zoom, 0, 1 - 1 / zoom));
    this.zoom = zoom;
    this.name(null);
    this.request ??= requestAnimationFrame(() => this.draw());
  }

  draw() {
    this.request = null;
    const isZoomed = this.zoom > 1;
    this.group.classList.toggle("is-zoomed", isZoomed);
    const [x, y] = this.inPicture([0, 0]);
    const [newX, newY] = this.inPicture(this.inView([0, 0]));
    const transform = `translate(${newX} ${newY}) scale(${this.zoom}) translate(${-x} ${-y})`;
    this.moving.forEach((part) => part.setAttribute("transform", transform));
    this.windows.forEach((part) => part.setAttribute("clip-path", isZoomed ? this.clip : "none"));
    for (const [mark, x, y] of this.marks) {
      mark.setAttribute("transform", `translate(${x} ${y}) scale(${1 / this.zoom}) translate(${-x} ${-y})`);
    }
    if (!isZoomed) return;
    this.layers.forEach((layer) => this.drawDots(layer));
    const labels = this.backdrop?.draw(this.clear(this.backdrop.canvas)) ?? [0, 1].flatMap((axis) => this.ticksAlong(axis));
    const isUpright = labels.some(({ axis, text }) => axis === 1 && text.length > LONGEST_LEVEL_TICK);
    this.ticks.replaceChildren(...this.spaced(labels).flatMap((label) => this.tick(label, isUpright)));
  }

  /** The labels, less each that would touch an earlier one on its axis. */
  spaced(labels) {
    const kept = [];
    for (const label of labels) {
      const length = label.axis ? this.frame.height : this.frame.width;
      const touches = ({ axis, share, text }) => axis === label.axis
        && Math.abs(share - label.share) * length < (LETTER_WIDTH * (text.length + label.text.length)) / 2;
      if (!kept.some(touches)) kept.push(label);
    }
    return kept;
  }

  /** Size a canvas to the frame, which empties it. Returns its pixels to a point. */
  clear(canvas) {
    const pixels = this.surface.getBoundingClientRect().width * Math.max(2, devicePixelRatio) / this.frame.width;
    canvas.width = Math.round(this.frame.width * pixels);
    canvas.height = Math.round(this.frame.height * pixels);
    return pixels;
  }

  drawDots({ canvas, looks, x, y }) {
    const pixels = this.clear(canvas);
    const [left, bottom] = this.corner;
    const side = 1 / this.zoom;
    const isInView = (i) => x[i] >= left && x[i] <= left + side && y[i] >= bottom && y[i] <= bottom + side;
    const visible = looks.map((look) => look.members.filter(isInView));
    const count = visible.reduce((sum, members) => sum + members.length, 0);
    const pen = canvas.getContext("2d");
    const [across, up] = [canvas.width * this.zoom, canvas.height * this.zoom];
    const bottomEdge = canvas.height;
    looks.forEach(({ colour, marker, size, grows }, group) => {
      const radius = (pixels / 2) * Math.max(size, grows ? Math.min(LARGEST_DOT, Math.sqrt(TOTAL_INK / count)) : 0);
      pen.fillStyle = colour;
      for (const i of visible[group]) {
        const shape = count > MOST_SHAPES ? "s" : marker;
        drawDot(pen, shape, (x[i] - left) * across, bottomEdge - (y[i] - bottom) * up, radius);
      }
    });
  }

  /** Ticks for the present view. */
  ticksAlong(axis) {
    if (!this.limits[axis]) return [];
    const [first, last] = this.limits[axis];
    const start = first + (last - first) * this.corner[axis];
    const span = (last - first) / this.zoom;
    const length = axis ? this.frame.height : this.frame.width;
    const count = Math.max(3, Math.round(length / TICK_SPACING));
    const ticks = ticksBetween(Math.min(start, start + span), Math.max(start, start + span), count);
    return ticks.map(([value, text]) => ({ axis, share: (value - start) / span, text }));
  }

  /** A label outside the frame, at a `share` of an `axis`, or else `at` a point in the view. */
  tick({ axis, share, at, text }, isUpright) {
    const writing = (attributes) => Object.assign(svgElement("text", attributes), { textContent: text });
    if (at) {
      const [x, y] = this.inPicture(at);
      return [writing({ x: x + 2, y: y - 2 })];
    }
    if (share < 0.03 || share > 0.97) return []; // it would meet those of the other axis
    const [x, y] = this.inPicture(axis ? [0, share] : [share, 0]);
    const end = axis ? { x2: x - 3.5, y2: y } : { x2: x, y2: y + 3.5 };
    let position = { x, y: y + 13, "text-anchor": "middle" };
    if (axis && isUpright) position = { transform: `translate(${x - 6} ${y}) rotate(-90)`, "text-anchor": "middle" };
    else if (axis) position = { x: x - 5, y: y + 3, "text-anchor": "end" };
    return [svgElement("line", { x1: x, y1: y, ...end }), writing(position)];
  }

  /** The dot in view that is nearest to the median of those in view. The centre may well be empty. */
  middleDot() {
    const dots = this.layers.flatMap(({ x, y }) => x.map((_, i) => this.inView([x[i], y[i]])))
      .filter((dot) => dot.every((share) => share >= 0 && share <= 1));
    if (!dots.length) return [0.5, 0.5];
    const [x, y] = [0, 1].map((i) => Float64Array.from(dots, (dot) => dot[i]).sort()[dots.length >> 1]);
    const gap = (dot) => Math.hypot(dot[0] - x, dot[1] - y);
    return dots.reduce((best, dot) => (gap(dot) < gap(best) ? dot : best));
  }

  /** The dot nearest to the pointer, if one is within reach. */
  nearest(event) {
    const { width, height } = this.surface.getBoundingClientRect();
    const [x, y] = this.pointerInView(event).map((share, i) => this.corner[i] + share / this.zoom);
    const [across, up] = [width * this.zoom, height * this.zoom];
    let least = (REACH[event.pointerType] ?? REACH.mouse) ** 2;
    let found = null;
    for (const layer of this.layers) {
      for (let i = 0; i < layer.x.length; i++) {
        const gap = ((layer.x[i] - x) * across) ** 2 + ((layer.y[i] - y) * up) ** 2;
        if (gap < least) [least, found] = [gap, { layer, i }];
      }
    }
    return found;
  }

  /** Ring a dot, and say which row it is. */
  name(dot) {
    this.tooltip.hidden = !dot;
    this.ring.setAttribute("r", dot ? 4.5 : 0);
    if (!dot) return;
    const { layer, i } = dot;
    const lines = layer.columns.map(({ name, texts, codes }) => [name, texts[codes[i]]]).filter(([, text]) => text);
    lines.push(layer.rows ? ["row", layer.rows[i]] : ["point", i]);
    this.tooltip.replaceChildren();
    for (const line of lines) {
      const [name, value] = line.map((textContent) => htmlElement("bdi", { textContent }));
      this.tooltip.appendChild(htmlElement("div")).append(name, ": ", value);
    }
    const [x, y] = this.inPicture(this.inView([layer.x[i], layer.y[i]]));
    this.ring.setAttribute("cx", x);
    this.ring.setAttribute("cy", y);
    const ring = this.ring.getBoundingClientRect();
    const figure = this.figure.getBoundingClientRect();
    const { offsetWidth, offsetHeight, style } = this.tooltip;
    style.left = `${clamp(ring.right - figure.left, 0, figure.width - offsetWidth)}px`;
    const above = ring.top - figure.top - offsetHeight - 4;
    style.top = `${above >= 0 ? above : ring.bottom - figure.top + 4}px`;
  }

  listen() {
    const on = (type, listener) => this.surface.addEventListener(type, listener, { passive: false });
    const held = new Map(); // where each finger, or the pressed mouse, is in the view
    on("wheel", (event) => {
      if (this.zoom === 1 && event.deltaY >= 0) return; // the reader is scrolling past
      event.preventDefault();
      const pixels = event.deltaMode ? 33 * event.deltaY : event.deltaY; // or else lines
      this.move(Math.exp(-WHEEL_RATE * pixels), this.pointerInView(event));
    });
    on("dblclick", () => this.move(0));
    on("pointerdown", (event) => {
      if (event.button) return;
      event.preventDefault();
      this.surface.setPointerCapture(event.pointerId);
      held.set(event.pointerId, this.pointerInView(event));
      this.name(this.nearest(event));
    });
    on("pointermove", (event) => {
      const isDragging = held.has(event.pointerId) && (this.zoom > 1 || held.size > 1);
      if (!isDragging) return this.name(this.nearest(event));
      const before = grip([...held.values()]);
      held.set(event.pointerId, this.pointerInView(event));
      const after = grip([...held.values()]);
      this.move(before.spread ? after.spread / before.spread : 1, before.middle, after.middle);
    });
    for (const type of ["pointerup", "pointercancel"]) on(type, (event) => held.delete(event.pointerId));
    on("pointerleave", (event) => event.pointerType === "touch" || this.name(null));
  }
}

/** The middle of one or two fingers, and how far apart they are. */
function grip([first, second = first]) {
  const middle = first.map((share, i) => (share + second[i]) / 2);
  return { middle, spread: Math.hypot(first[0] - second[0], first[1] - second[1]) };
}

function drawDot(pen, marker, x, y, radius) {
  if (marker === "s") return pen.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
  pen.beginPath();
  if (marker === "^") {
    pen.moveTo(x, y - radius);
    pen.lineTo(x + radius, y + radius);
    pen.lineTo(x - radius, y + radius);
  } else {
    pen.arc(x, y, radius, 0, 2 * Math.PI);
  }
  pen.fill();
}

/** Buttons for a keyboard or a thumb. They act on all the plots of a figure. */
function toolsFor(plots) {
  const tools = htmlElement("div", { className: "tools" });
  const hint = matchMedia("(hover: none)").matches
    ? "Tap a dot for its row. Pinch to zoom."
    : "Point at a dot for its row. Scroll to zoom, and drag to move.";
  tools.append(htmlElement("span", { textContent: hint }));
  const buttons = [["+", "Zoom in", BUTTON_STEP], ["−", "Zoom out", 1 / BUTTON_STEP], ["Reset", "Reset the zoom", 0]];
  for (const [textContent, ariaLabel, factor] of buttons) {
    const onclick = () => plots.forEach((plot) => plot.move(factor, factor > 1 ? plot.middleDot() : undefined, [0.5, 0.5]));
    tools.append(htmlElement("button", { textContent, ariaLabel, onclick }));
  }
  return tools;
}

for (const source of all(".plot > script", document)) {
  const box = source.parentElement;
  const tooltip = box.appendChild(htmlElement("div", { role: "tooltip", hidden: true }));
  const plots = JSON.parse(source.textContent).map((facts) => new Plot(box, facts, tooltip));
  box.append(toolsFor(plots));
  // Paper gets the whole plot, which is what its caption describes.
  addEventListener("beforeprint", () => {
    for (const plot of plots) {
      plot.move(0);
      plot.draw();
    }
  });
}
