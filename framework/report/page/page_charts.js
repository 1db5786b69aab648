// Axes and scales, and the plots of a single case.

const linear = (from, to, start, end) => (v) => start + ((v - from) / (to - from || 1)) * (end - start);

function logarithmic(from, to, start, end) {
  const place = linear(Math.log(from), Math.log(to), start, end);
  return (value) => place(Math.log(Math.min(Math.max(value, from), to)));
}

// Round steps from zero, of which the last is at least `most`.
function roundTicks(most) {
  const power = 10 ** Math.floor(Math.log10((most || 1) / 3));
  const step = [1, 2, 5, 10].map((m) => m * power).find((s) => 3 * s >= (most || 1));
  return Array.from({ length: Math.ceil((most || 1) / step) + 1 }, (_, i) => i * step);
}

function decades(from, to) {
  const first = Math.floor(Math.log10(from));
  const count = Math.max(Math.ceil(Math.log10(to)) - first, 1) + 1;
  return Array.from({ length: count }, (_, i) => 10 ** (first + i));
}

class Plot {
  constructor(label, width, height, { left = 40, right = 6, top = 8, bottom = 22 } = {}) {
    Object.assign(this, { left, top, right: width - right, bottom: height - bottom });
    this.node = svg("svg", { width, height, role: "img", "aria-label": label });
  }

  add(tag, attributes, ...children) {
    return this.node.appendChild(svg(tag, attributes, ...children));
  }

  line(x1, y1, x2, y2, kind) {
    this.add("line", { x1, y1, x2, y2, class: kind });
  }

  text(x, y, content, anchor = "middle", more = {}) {
    this.add("text", { x, y, "text-anchor": anchor, ...more }, content);
  }

  bar(x, y, width, tip) {
    const height = Math.max(this.bottom - y, 1);
    this.add("rect", { x, y: this.bottom - height, width, height, rx: 1.5, class: "bar" },
      svg("title", {}, tip));
  }

  // Draws a line and a label for each tick, and returns the scale.
  vertical(ticks, textOf, scale = linear) {
    const y = scale(ticks[0], ticks.at(-1), this.bottom, this.top);
    for (const tick of ticks) {
      const at = Math.round(y(tick)) + 0.5;
      this.line(this.left, at, this.right, at, tick === ticks[0] ? "axis" : "grid");
      this.text(this.left - 6, at + 4, textOf(tick), "end");
    }
    return y;
  }

  // A dot that leads to its case. Of those that would cover each other, the first is drawn.
  dot(x, y, test, kind, tipOf) {
    const spot = Math.round(x / 3) * 65536 + Math.round(y / 3);
    this.spots ??= new Set();
    if (this.spots.has(spot)) return;
    this.spots.add(spot);
    this.add("circle",
      { cx: x, cy: y, r: 3.5, class: `dot chooses ${kind}`, onclick: () => choose(test, true) },
      svg("title", {}, `${test.name}\n${tipOf(test)}`));
  }
}

// Shares within the limit get most of the height, on an even scale. Those above it span decades.
function limitScale(plot, over) {
  const ceiling = plot.top;
  if (over) plot.top += 70;
  const within = plot.vertical([0, 0.25, 0.5, 0.75, 1], (tick) => (tick < 1 ? percent(tick) : "limit"));
  const beyond = logarithmic(1, 1e6, plot.top, ceiling);
  for (const [tick, label] of over ? [[1e3, "1000×"], [1e6, "≥ 10⁶×"]] : []) {
    plot.line(plot.left, beyond(tick), plot.right, beyond(tick), "grid");
    plot.text(plot.left - 6, beyond(tick) + 4, label, "end");
  }
  plot.line(plot.left, plot.top + 0.5, plot.right, plot.top + 0.5, "limit");
  return (share) => (share > 1 ? beyond(share) : within(share));
}

const ULP_BINS = ["0", "¼", "½", "1", "2", "4", "16", "256", "64k", "∞"];

function ulpHistogram({ counts }, width) {
  const plot = new Plot("Histogram of errors in ULP", width, 130, { left: 34 });
  const total = counts.reduce((sum, count) => sum + count, 0);
  const shown = counts.slice(0, Math.max(counts.findLastIndex((count) => count > 0) + 1, 6));
  const y = plot.vertical(roundTicks(greatest(shown, (c) => c / total)).filter((t) => t < 1.01), percent);
  const step = (plot.right - plot.left) / shown.length;
  shown.forEach((count, bin) => {
    const x = plot.left + bin * step;
    if (count > 0) plot.bar(x + 2, y(count / total), step - 4, `${counted(count, "element")}`);
    const crowded = step < 26;
    plot.text(x + step / 2, plot.bottom + 15, (bin > 0 && !crowded ? "≤" : "") + ULP_BINS[bin],
      "middle", crowded ? { style: "font-size:9px" } : {});
  });
  return plot.node;
}

function errorAgainstX({ maxima, min, max }, width) {
  const plot = new Plot("The greatest error in each range of values", width, 130, { left: 38 });
  const y = plot.vertical(roundTicks(greatest(maxima, (ulps) => ulps)), (tick) => figure(tick, 2));
  const step = (plot.right - plot.left) / maxima.length;
  const edge = (i) => figure(min + ((max - min) * i) / maxima.length);
  maxima.forEach((ulps, i) => {
    if (ulps < 0) return;
    plot.bar(plot.left + i * step + 1, y(ulps), step - 2, `${edge(i)} to ${edge(i + 1)}: ${ulps} ULP`);
  });
  plot.text(plot.left, plot.bottom + 15, figure(min), "start");
  plot.text(plot.right, plot.bottom + 15, figure(max), "end");
  return plot.node;
}

function sampleSeries(timing, against, width) {
  const plot = new Plot("The samples in the order that they were taken", width, 130, { left: 52 });
  const series = [[against ? against.samples : [], "dot other"], [timing.samples, "dot"]];
  // One interrupted sample would flatten all the others.
  const ceiling = 3 * Math.max(timing.median, against ? against.median : 0);
  const most = Math.min(greatest(series.flatMap(([samples]) => samples), (s) => s), ceiling);
  const y = plot.vertical(roundTicks(most), (tick) => (tick > 0 ? secondsText(tick) : "0"));
  for (const [samples, kind] of series) {
    const x = linear(0, samples.length - 1, plot.left + 6, plot.right - 4);
    samples.forEach((seconds, i) => plot.add("circle",
      { cx: x(i), cy: Math.max(y(seconds), plot.top), r: 2.5, class: kind }));
  }
  plot.text(plot.left, plot.bottom + 15, "first sample", "start");
  plot.text(plot.right, plot.bottom + 15, "last", "end");
  return plot.node;
}

const LEVELS = ["not judged", "exact", "within half the limit", "within the limit",
  "up to 10× over", "up to 1000× over", "far off", "wrong NaN or ∞"];

const legend = (entries) => html("div.legend", {}, entries.map(([colour, label]) => (
  html("span", {}, html("i", { style: `background:var(--${colour})` }), label))));

function heatMap(map, tile, worst, width) {
  const [height, length] = [1, 1, ...map.shape].slice(-2);
  const room = width - 44;
  const drawn = height > 1 ? Math.min(Math.max((room * height) / length, 110), 250) : 40;
  const plot = new Plot("Where the errors lie in the output", width, drawn + 26,
    { left: 42, right: 2, top: 6, bottom: 20 });
  const x = linear(0, length, plot.left, plot.right);
  const y = linear(0, height, plot.top, plot.bottom);
  const seen = new Set();
  map.rows.forEach((row, r) => {
    const [top, bottom] = [r, r + 1].map((i) => Math.min(i * map.cell[0], height));
    for (const { 0: run, index } of row.matchAll(/([1-7])\1*/g)) {
      const [left, right] = [index, index + run.length].map((i) => Math.min(i * map.cell[1], length));
      seen.add(run[0]);
      plot.add("rect", {
        x: x(left), y: y(top), width: x(right) - x(left), height: y(bottom) - y(top),
        fill: `var(--level-${run[0]})`, "shape-rendering": "crispEdges", "data-level": run[0],
      }, svg("title", {},
        `rows ${top} to ${bottom - 1}, columns ${left} to ${right - 1}: ${LEVELS[run[0]]}`));
    }
  });

  // Tiles start afresh in each view. Lines that are too close to tell apart are left out.
  const rule = (axis, extent, place, draw) => {
    const view = map.view[axis] || extent;
    const apart = (step) => step >= 1 && place(step) - place(0) >= 3;
    for (let start = 0; start < extent && apart(view); start += view) {
      if (start > 0) draw(place(start), "view");
      const end = Math.min(start + view, extent);
      for (let at = start + tile[axis]; at < end && apart(tile[axis]); at += tile[axis]) {
        draw(place(at), "tile");
      }
    }
  };
  rule(0, height, y, (at, kind) => plot.line(plot.left, at, plot.right, at, kind));
  rule(1, length, x, (at, kind) => plot.line(at, plot.top, at, plot.bottom, kind));
  plot.add("rect", { x: plot.left, y: plot.top, width: room, height: drawn, class: "frame" });
  if (worst) {
    const [row, column] = [0, 0, ...worst.index].slice(-2);
    plot.add("circle", { cx: x(column + 0.5), cy: y(row + 0.5), r: 6, class: "worst" });
  }
  plot.text(plot.left - 8, plot.top + 9, "0", "end");
  if (height > 1) plot.text(plot.left - 8, plot.bottom, String(height - 1), "end");
  plot.text(plot.left, plot.bottom + 16, "0", "start");
  plot.text(plot.right, plot.bottom + 16, String(length - 1), "end");
  return [plot.node, legend([...seen].sort().map((level) => [`level-${level}`, LEVELS[level]]))];
}
