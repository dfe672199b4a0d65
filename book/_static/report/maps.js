// Draws a zoomed map: its land and shading from their outlines, and a graticule that suits the view.
// The two projections are those of manifold_book/reports/maps/views.py.
"use strict";

const DEGREE = Math.PI / 180;
const SQUEEZE = Math.sqrt(3) / 2;
const HEIGHT = [[1, 1.340264], [3, -0.081106], [7, 0.000893], [9, 0.003796]]; // powers, coefficients
const NEWTON_STEPS = 6; // they invert that polynomial to rounding error
const LATTICE = 20; // steps a side, at which the view's range of degrees is found
const LINE_STEPS = 400; // along a line of the graticule, which then meets the frame within a pixel
const MOST_LINES = 9; // each way

const sum = (numbers) => numbers.reduce((a, b) => a + b);
const centred = (degrees) => ((((degrees + 180) % 360) + 360) % 360) - 180;
const steps = (count) => Array.from({ length: count + 1 }, (_, i) => i / count);

/** Equal Earth, from [latitude, degrees east of `meridian`] to the page and back. */
function equalEarth(meridian) {
  const height = (t) => sum(HEIGHT.map(([power, c]) => c * t ** power));
  const slope = (t) => sum(HEIGHT.map(([power, c]) => power * c * t ** (power - 1)));
  const stretch = (t) => (DEGREE * Math.cos(t)) / (SQUEEZE * slope(t));
  return {
    meridian,
    forward([latitude, east]) {
      const t = Math.asin(SQUEEZE * Math.sin(latitude * DEGREE));
      return [east * stretch(t), height(t)];
    },
    inverse([x, y]) {
      let t = y / HEIGHT[0][1];
      for (let i = 0; i < NEWTON_STEPS; i++) t -= (height(t) - y) / slope(t);
      return [Math.asin(clamp(Math.sin(t) / SQUEEZE, -1, 1)) / DEGREE, clamp(x / stretch(t), -180, 180)];
    },
  };
}

/** The same for Lambert's projection, whose `axes` point right, up and at its centre. */
function azimuthal(axes) {
  const meridian = Math.atan2(axes[2][1], axes[2][0]) / DEGREE;
  return {
    meridian,
    forward([latitude, east]) {
      const [up, round] = [latitude * DEGREE, (east + meridian) * DEGREE];
      const point = [Math.cos(up) * Math.cos(round), Math.cos(up) * Math.sin(round), Math.sin(up)];
      const [x, y, z] = axes.map((axis) => sum(axis.map((part, i) => part * point[i])));
      return [x, y].map((part) => part * Math.sqrt(2 / (1 + z)));
    },
    inverse([x, y]) {
      const square = x * x + y * y;
      const local = [x * Math.sqrt(1 - square / 4), y * Math.sqrt(1 - square / 4), 1 - square / 2];
      const [a, b, c] = [0, 1, 2].map((i) => sum(local.map((part, k) => part * axes[k][i])));
      return [Math.atan2(c, Math.hypot(a, b)) / DEGREE, centred(Math.atan2(b, a) / DEGREE - meridian)];
    },
  };
}

const packedOutlines = JSON.parse(document.getElementById("outlines").textContent);

/** An outline as `_packed` in figures.py stores it. */
async function unpack(name) {
  const bytes = Uint8Array.from(atob(packedOutlines[name]), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const numbers = new Int32Array(await new Response(stream).arrayBuffer());
  const count = numbers.length / 3;
  const path = new Path2D();
  for (let i = 0, x = 0, y = 0; i < count; i++) {
    x += numbers[i];
    y += numbers[count + i];
    if (numbers[2 * count + i]) path.moveTo(x, y);
    else path.lineTo(x, y);
  }
  return path;
}

/** What lies under the dots of a `plot` that is a map. */
class Backdrop {
  constructor(plot, canvas) {
    Object.assign(this, plot.map, { plot, canvas });
    this.projection = this.axes ? azimuthal(this.axes) : equalEarth(this.meridian);
  }

  /** The outlines are unpacked at the first zoom, so that the page opens at once. */
  async load() {
    this.paths = await Promise.all([this.edge, ...this.shapes.map(({ outline }) => outline)].map(unpack));
    this.plot.draw();
  }

  /** Draw the present view, and return the graticule's labels. */
  draw(pixels) {
    this.loading ??= this.load();
    const { plot, canvas } = this;
    const pen = canvas.getContext("2d");
    if (this.paths) {
      const [edge, ...paths] = this.paths;
      const [left, bottom] = plot.inView([0, 0]);
      const [across, up] = [canvas.width, canvas.height].map((side) => (side * plot.zoom) / this.steps);
      pen.setTransform(across, 0, 0, -up, left * canvas.width, (1 - bottom) * canvas.height);
      pen.clip(edge);
      pen.lineJoin = "round";
      this.shapes.forEach(({ colour, width }, i) => {
        pen.fillStyle = pen.strokeStyle = colour;
        // A filled shape gets a hairline too, or the ground would show between two bands.
        pen.lineWidth = ((width || 0.2) * pixels) / Math.sqrt(across * up);
        if (!width) pen.fill(paths[i]);
        pen.stroke(paths[i]);
      });
      pen.resetTransform();
    }
    const lines = this.graticule();
    Object.assign(pen, { strokeStyle: "#999", lineWidth: 0.4 * pixels });
    for (const { points } of lines) {
      pen.beginPath();
      points.forEach(([x, y]) => pen.lineTo(x * canvas.width, (1 - y) * canvas.height));
      pen.stroke();
    }
    return lines.flatMap(label);
  }

  inView(degrees) {
    return this.plot.inView(this.projection.forward(degrees).map((x, i) => (x / this.corner[i] + 1) / 2));
  }

  degreesAt(shares) {
    const { corner, zoom } = this.plot;
    return this.projection.inverse(shares.map((x, i) => (2 * (corner[i] + x / zoom) - 1) * this.corner[i]));
  }

  /** Parallels (kind 0) and meridians (kind 1) at round degrees, as points in the view. */
  graticule() {
    const seen = steps(LATTICE).flatMap((x) => steps(LATTICE).map((y) => this.degreesAt([x, y])));
    const ranges = [90, 180].map((most, kind) => {
      const values = seen.map((degrees) => degrees[kind]);
      const [low, high] = [Math.min(...values), Math.max(...values)];
      const margin = (high - low) / LATTICE;
      return [Math.max(low - margin, -most), Math.min(high + margin, most)];
    });
    return ranges.flatMap(([low, high], kind) => {
      const offset = kind ? this.projection.meridian : 0;
      const [start, end] = ranges[1 - kind];
      return ticksBetween(low + offset, high + offset, MOST_LINES).map(([value]) => {
        const along = steps(LINE_STEPS).map((share) => start + share * (end - start));
        const points = along.map((other) => this.inView(kind ? [other, value - offset] : [value, other]));
        return { kind, points, text: this.name(value, kind) };
      });
    });
  }

  name(value, kind) {
    const tidy = (degrees) => Number(degrees.toFixed(9));
    const degrees = tidy(centred(value));
    if (this.sky && kind) return `${tidy((degrees + 360) % 360)}°`;
    const size = Math.abs(degrees);
    const side = size % 180 ? (this.sky ? "+−" : kind ? "EW" : "NS")[Number(degrees < 0)] : "";
    return this.sky ? `${side}${size}°` : `${size}°${side}`;
  }
}

/** A parallel is named where it meets the left side, a meridian at the bottom, or else on the line. */
function label({ kind, points, text }) {
  const inside = points.filter((point) => point.every((share) => share >= 0 && share <= 1));
  if (!inside.length) return [];
  const nearest = inside.reduce((a, b) => (b[kind] < a[kind] ? b : a));
  if (nearest[kind] < 0.01) return [{ axis: 1 - kind, share: nearest[1 - kind], text }];
  return nearest.every((share) => share < 0.9) ? [{ at: nearest, text }] : [];
}
