// The report's data, as render/html.cc packs it, and helpers for text and elements. Users' text
// only ever goes into text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const parsed = (id) => JSON.parse(byId(id).textContent);

const report = parsed("report");
const words = report.words;
const STATUSES = ["", "passed", "failed", "skipped", "invalid"];
const SEVERITIES = ["", "convention", "imprecise", "wrong"];

// `cost` is modelled cycles, or seconds in a report that was measured.
const cases = report.rows.map((row, index) => ({
  index, name: row[0], status: STATUSES[row[1]], op: words[row[2]], dtype: words[row[3]],
  share: row[4], maxUlp: row[5], weak: row[6] === 1, severity: SEVERITIES[row[7]] ?? "",
  finding: row[8], cost: row[9] ?? null,
  io: row[10], compute: row[11], byteRate: row[12], operationRate: row[13],
}));

function unpackAccuracy([judged, remarks, metrics, thresholds, worst, sample, map]) {
  return {
    judged, remarks: words[remarks], metrics,
    thresholds: thresholds.map(([metric, value, threshold, source, passed]) => (
      { metric: words[metric], value, threshold, source: words[source], passed })),
    worst: worst && { index: worst[0], got: worst[1], expected: worst[2] },
    sample: sample &&
      { counts: sample[0], maxima: sample[1], min: sample[2], max: sample[3], byInput: sample[4] },
    map: map && {
      shape: map[0], cell: map[1], tile: map[2], view: map[3], rows: map[4].map((i) => words[i]),
    },
  };
}

function unpackTiming([median, spread, count, clock, settled, samples]) {
  return { median, spread, count, clock: words[clock], settled, samples };
}

function detailsOf(test) {
  const chunk = parsed(`chunk-${Math.floor(test.index / report.chunk)}`);
  const [message, source, replay, checks, diagnosis, accuracy, timing, against, output, outputs, notes] =
    chunk[test.index % report.chunk];
  return {
    message: words[message], source: words[source], checks: words[checks], diagnosis,
    replay: replay.map((i) => words[i]).join(test.name),
    accuracy: accuracy && unpackAccuracy(accuracy),
    timing: timing && unpackTiming(timing),
    against: against && unpackTiming(against),
    output: words[output], notes: words[notes],
    outputs: outputs.map(([name, dtype, verdict, share, maxUlp]) => (
      { name: words[name], dtype: words[dtype], verdict: words[verdict], share, maxUlp })),
  };
}

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== null) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

// A tag may carry classes, as in "td.number". Children that are falsy are left out.
function html(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  if (classes.length > 0) node.className = classes.join(" ");
  return fill(node, attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function show(node, ...children) {
  node.replaceChildren();
  node.hidden = false;
  return fill(node, {}, children);
}

const grouped = (number) => number.toLocaleString("en-US");
const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;

function figure(value, digits = 3) {
  if (value === null) return "NaN";
  if (!Number.isFinite(value)) return value > 0 ? "∞" : "-∞";
  const rounded = Number(value.toPrecision(digits));
  const size = Math.abs(rounded);
  return size !== 0 && (size < 1e-3 || size >= 1e5)
    ? rounded.toExponential().replace("e+", "e") : String(rounded);
}

const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
const shareText = (share) => (
  share < 9.995 ? percent(share) : figure(share, 2) + (Number.isFinite(share) ? "×" : ""));

function withPrefix(value, prefixes, unit) {
  let step = 0;
  for (; value >= 999.5 && step + 1 < prefixes.length; ++step) value /= 1000;
  return `${figure(value)} ${prefixes[step]}${unit}`;
}

const secondsText = (seconds) => withPrefix(seconds * 1e9, ["n", "µ", "m", ""], "s");
const rateText = (rate, unit) => withPrefix(rate, ["", "k", "M", "G", "T", "P"], unit);
const costText = (cost) => (report.measured ? secondsText(cost) : grouped(cost));
const COST_NAME = report.measured ? "Measured time" : "Modelled cycles";

const badge = (kind, text = kind) => html(`span.badge.${kind}`, {}, text);
const statusBadge = (test) => badge((test.status === "failed" && test.severity) || test.status);
const caption = (text) => html("p.caption", {}, text);
// Long names break after a slash rather than inside a word.
const breakable = (name) => name.split(/(?<=\/)/).map((part) => [part, html("wbr")]);
const pairs = (entries) => entries.map(
  ([label, value]) => html("div", {}, html("dt", {}, label), html("dd", {}, value)));

function meter(share, kind = share > 1 ? "over" : "within") {
  return html(`span.meter.${kind}`, {}, html("i", { style: `width:${Math.min(100 * share, 100)}%` }));
}

// Shows the first `count` items, and a button for more.
function growingTable(items, rowOf, count) {
  const table = html("table.plain");
  const more = html("button.small", { onclick: () => extend(100) }, "Show more");
  const extend = (added) => {
    const shown = table.children.length;
    fill(table, {}, items.slice(shown, shown + added).map(rowOf));
    more.hidden = table.children.length === items.length;
  };
  extend(count);
  return [table, more];
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

// Math.max(...items) would overflow the stack on a large report.
const greatest = (items, valueOf) => items.reduce((most, x) => Math.max(most, valueOf(x)), -Infinity);
const least = (items, valueOf) => -greatest(items, (x) => -valueOf(x));
