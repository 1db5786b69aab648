// What the page says of the run as a whole.

const byStatus = groupBy(cases, (test) => test.status);
const countOf = (status) => byStatus.get(status)?.length ?? 0;
const CHANGE_KINDS = [["failed", "regression"], ["warned", "inconclusive"],
  ["passed", "improvement"], ["skipped", "new case"]];
const changes = report.gate ? groupBy(report.gate[2], ([kind]) => kind) : new Map();
const regressions = changes.get(0)?.length ?? 0;

function headline() {
  const judged = countOf("passed") + countOf("failed");
  const faults = countOf("invalid") + report.errors.length;
  let text = `${counted(judged, "case")} passed`;
  if (countOf("failed") > 0) text = `${grouped(countOf("failed"))} of ${counted(judged, "case")} failed`;
  if (judged === 0) text = "Nothing was judged";
  const troubles = [regressions > 0 && counted(regressions, "regression"),
    faults > 0 && `${counted(faults, "fault")} in the cases`].filter(Boolean);
  if (troubles.length > 0) text += `, with ${troubles.join(" and ")}`;
  return report.caveat ? `${text}, in part of a run` : text;
}

function drawSummary() {
  byId("headline").textContent = headline();
  show(byId("facts"), pairs(report.facts));
  const errors = report.errors.slice(0, 10);
  if (report.errors.length > 10) errors.push(`And ${report.errors.length - 10} more faults in files.`);
  show(byId("notices"), [report.caveat, ...errors].map((text) => text && html("p.notice", {}, text)));

  const tile = (label, value, note, kind = "plain") => html("div.card", {},
    html("p.soft", {}, label), html(`p.figure.${kind}`, {}, value), html("p.caption", { title: note }, note));
  const statusTile = (label, status, note) => (
    tile(label, grouped(countOf(status)), note, countOf(status) > 0 ? status : "skipped"));
  const operatorsOf = (status) => new Set((byStatus.get(status) ?? []).map((test) => test.op));
  const passes = byStatus.get("passed") ?? [];
  const weak = passes.filter((test) => test.weak).length;
  show(byId("summary"),
    statusTile("Passed", "passed", counted(operatorsOf("passed").size, "operator")),
    statusTile("Failed", "failed", [...operatorsOf("failed")].join(", ") || "None"),
    statusTile("Skipped", "skipped", [...operatorsOf("skipped")].join(", ") || "None"),
    tile("Weak passes", grouped(weak), weak > 0 ? "Zeros or a copy would pass too" : "None",
      weak > 0 ? "warned" : "skipped"),
    report.gate && tile("Regressions", grouped(regressions), `against ${report.gate[0]}`,
      regressions > 0 ? "failed" : "skipped"));
}

function rowFor(test, ...cells) {
  if (!test) return html("tr", {}, cells);
  const onclick = (event) => choose(test, !event.currentTarget.closest("#cases"));
  const onkeydown = (event) => event.key === "Enter" && onclick(event);
  return html("tr.chooses", { tabindex: 0, "data-index": test.index, onclick, onkeydown }, cells);
}

function drawComparison() {
  if (!report.gate) return;
  const [baseline, compared, all] = report.gate;
  const byName = new Map(all.length > 0 ? cases.map((test) => [test.name, test]) : []);
  const group = ([kind, entries], position) => {
    const [colour, noun] = CHANGE_KINDS[kind];
    const row = ([, name, subject, numbers]) => rowFor(byName.get(name),
      html("td.mono", {}, breakable(name)), html("td.soft", {}, subject),
      html("td", {}, numbers.replaceAll(" -> ", " → ")));
    const label = kind === 1 ? `${grouped(entries.length)} ${noun}` : counted(entries.length, noun);
    return html("details", { open: position === 0 ? "" : null },
      html("summary", {}, badge(colour, label)), growingTable(entries, row, 6));
  };
  show(byId("comparison"), html("h2", {}, "Comparison"),
    caption(`${counted(compared, "case")} against ${baseline}.${all.length > 0 ? "" : " Nothing changed."}`),
    [...changes].map(group));
}

function drawMargins() {
  const card = byId("margins");
  const judged = cases.filter((test) => test.share !== null);
  const operators = [...groupBy(judged, (test) => test.op)]
    .map(([op, tests]) => ({ op, tests, worst: greatest(tests, (test) => test.share) }))
    .sort((a, b) => (a.worst === b.worst ? 0 : b.worst - a.worst));
  const inexact = operators.filter(({ worst }) => worst > 0);
  if (inexact.length === 0) return;
  const over = inexact[0].worst > 1;
  const width = Math.max(innerWidthOf(card), 70 + 14 * inexact.length);
  const slanted = width / inexact.length < 7 * greatest(inexact, ({ op }) => op.length);
  const plot = new Plot("The share of its limit that each case uses", width,
    (over ? 290 : 220) + (slanted ? 66 : 0), { left: 62, right: 10, top: 10, bottom: slanted ? 90 : 24 });
  const heightOf = limitScale(plot, over);
  const step = (plot.right - plot.left) / inexact.length;
  const tip = (test) => `${shareText(test.share)} of its limit`;
  inexact.forEach(({ op, tests }, column) => {
    const x = plot.left + (column + 0.5) * step;
    // Failures first, so that no pass hides one.
    for (const failing of [true, false]) {
      for (const test of tests) {
        if ((test.status === "failed") !== failing) continue;
        const aside = ((test.index % 3) - 1) * Math.min(step / 6, 6);
        plot.dot(x + aside, heightOf(test.share), test,
          failing ? "over" : "", tip);
      }
    }
    const y = plot.bottom + (slanted ? 12 : 18);
    plot.text(x, y, op.length > 16 ? `${op.slice(0, 15)}…` : op, slanted ? "end" : "middle",
      slanted ? { transform: `rotate(-45 ${x} ${y})` } : {});
  });
  const exact = operators.length - inexact.length;
  show(card, html("h2", {}, "Error against threshold"),
    caption("Each dot is a case: the share of its limit that its worst element uses." +
      (exact > 0 ? ` Left out: ${counted(exact, "operator")} with no error in any case.` : "")),
    html("div.scrolls", {}, plot.node));
}

function drawRoofline() {
  const card = byId("roofline");
  const tests = cases.filter((test) => test.io > 0 && test.compute > 0 && test.operationRate > 0);
  if (tests.length === 0) return;
  const intensity = (test) => test.operationRate / test.byteRate;
  const bandwidth = greatest(tests, (test) => test.byteRate / test.io);
  // A chip has a peak for each unit and type. The rates are rounded, so close ones are one peak.
  const roofs = [];
  for (const test of tests) {
    const peak = test.operationRate / test.compute;
    if (roofs.every((roof) => Math.abs(Math.log(peak / roof)) > 0.2)) roofs.push(peak);
  }
  const highest = Math.max(...roofs);
  const xs = decades(least(tests, intensity), Math.max(greatest(tests, intensity), (3 * highest) / bandwidth));
  const top = Math.max(highest, greatest(tests, (test) => test.operationRate));
  const ys = decades(Math.max(least(tests, (test) => test.operationRate), top / 1e6), top * 1.3);
  const plot = new Plot("Roofline", innerWidthOf(card), 360, { left: 72, right: 14, top: 18, bottom: 40 });
  const y = plot.vertical(ys, (tick) => rateText(tick, "op/s"), logarithmic);
  const x = logarithmic(xs[0], xs.at(-1), plot.left, plot.right);
  for (const tick of xs) {
    plot.line(x(tick), plot.top, x(tick), plot.bottom, tick === xs[0] ? "axis" : "grid");
    plot.text(x(tick), plot.bottom + 16, figure(tick));
  }
  plot.text((plot.left + plot.right) / 2, plot.bottom + 34, "operations for each byte");
  const start = Math.max(xs[0], ys[0] / bandwidth);
  let lastLabel = -Infinity;
  for (const roof of roofs.sort((a, b) => b - a)) {
    plot.add("polyline", { class: "roof", points: [[start, start * bandwidth], [roof / bandwidth, roof],
      [xs.at(-1), roof]].map(([across, up]) => `${x(across)},${y(up)}`).join(" ") });
    // A label that has no room above its line goes under it.
    const at = y(roof) - lastLabel < 20 ? y(roof) + 12 : y(roof) - 4;
    if (at - lastLabel >= 11) plot.text(plot.right - 4, (lastLabel = at), rateText(roof, "op/s"), "end");
  }
  const tip = (test) => `IO ${percent(test.io)}, compute ${percent(test.compute)}`;
  const inView = tests.filter((test) => test.operationRate >= ys[0]);
  for (const test of inView) plot.dot(x(intensity(test)), y(test.operationRate), test, "", tip);
  show(card, html("h2", {}, report.measured ? "Roofline, measured" : "Roofline, modelled"),
    caption(`The slope is the memory's ${rateText(bandwidth, "B/s")}` + (report.measured
      ? ". Data that fits a cache can lie above it." : ", and each level is the peak of a unit and type.") +
      (inView.length < tests.length ? ` Below the plot: ${counted(tests.length - inView.length, "case")}.` : "")),
    plot.node);
}

function drawTilings() {
  const TILING = /\/(?:view|tile|split_k|cores|buffers)=[^/]*/g;
  const costed = cases.filter((test) => test.cost !== null);
  const groups = [...groupBy(costed, (test) => test.name.replace(TILING, ""))]
    .filter(([, tests]) => tests.length > 1)
    .sort((a, b) => b[1].length - a[1].length).slice(0, 500);
  if (groups.length === 0) return;
  const ranking = html("div.ranking");
  const draw = (position) => {
    const ranked = groups[position][1].sort((a, b) => a.cost - b.cost);
    const shown = ranked.slice(0, 50);
    const row = (test, rank) => rowFor(test,
      html("td.mono.name", {},
        (test.name.match(TILING) ?? ["/the kernel's own"]).map((part) => part.slice(1)).join(" ")),
      html("td.bar", {}, meter(ranked[0].cost / test.cost, rank === 0 ? "best" : "within")),
      html("td.number", {}, costText(test.cost)),
      html("td.number.soft", {}, rank === 0 ? "best" : `${(test.cost / ranked[0].cost).toFixed(2)}×`));
    show(ranking, html("table.plain", {}, shown.map(row)),
      ranked.length > shown.length && caption(`The best ${shown.length} of ${grouped(ranked.length)}.`));
  };
  draw(0);
  show(byId("tilings"),
    html("div.title", {}, html("h2", {}, "Tilings"),
      html("select", { "aria-label": "Case", onchange: (event) => draw(event.target.selectedIndex) },
        groups.map(([name]) => html("option", {}, name)))),
    caption(`One case under each of its tilings, ranked by ${COST_NAME.toLowerCase()}. A longer bar is faster.`), ranking);
}
