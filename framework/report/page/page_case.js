// The panel that shows the chosen case.

let chosen = null;

function diagnosisPart({ diagnosis }) {
  return diagnosis.map(([summary, evidence, remedy]) => html("div.finding", {},
    html("p", {}, html("strong", {}, "Likely cause: "), summary),
    html("p.soft", {}, evidence),
    remedy && [html("p", {}, "If the device means it, a contract can say so:"), html("pre", {}, remedy)]));
}

function outputsPart({ outputs }) {
  const row = ({ name, dtype, verdict, share, maxUlp }) => html("tr", {},
    html("td", {}, badge(verdict)), html("td.name.mono", {}, name, html("span.soft", {}, ` ${dtype}`)),
    html("td.number", {}, `${figure(maxUlp)} ULP`), html("td.number", {}, shareText(share), meter(share)));
  return [html("h3", {}, "Outputs"), html("table.plain", { id: "outputs" }, outputs.map(row))];
}

function mapPart({ map, worst }, width) {
  const canvas = html("div", { id: "heat-map" });
  const field = html("input.small", { value: map.tile.join("x"), placeholder: "16x32" });
  const draw = () => {
    const given = (field.value.match(/\d+/g) ?? []).map(Number);
    show(canvas, heatMap(map, [Infinity, Infinity, ...given].slice(-2), worst, width));
  };
  field.addEventListener("input", draw);
  draw();
  const planes = map.shape.slice(0, -2).reduce((product, extent) => product * extent, 1);
  const cell = map.cell[0] * map.cell[1] > 1 ? ` Each cell is the worst of ${map.cell.join("×")}.` : "";
  return [
    html("h3.title", {}, "Where the errors lie", html("label", {}, "Tile grid", field)),
    caption(`The output, ${map.shape.join("×") || "a scalar"}` +
      `${planes > 1 ? `, with its ${grouped(planes)} planes laid over each other` : ""}.${cell}` +
      `${map.view.length > 0 ? " Heavy lines part the views." : ""}` +
      `${worst ? " The ring marks the worst element." : ""}`),
    canvas,
  ];
}

function thresholdRow({ metric, value, threshold, source, passed }) {
  const own = metric === "limit_used";
  const share = value === 0 ? 0 : Math.abs(value) / threshold;
  return html("tr", {},
    html("td.name", {}, own ? "Each element" : metric, html("span.soft", {}, ` · ${source}`)),
    html(passed ? "td.number" : "td.number.failed", {},
      own ? shareText(value) : `${figure(value, 2)} of ${figure(threshold, 2)}`,
      meter(share, passed ? "within" : "over")));
}

function accuracyPart(test, { judged, metrics, thresholds, worst }) {
  const labels = ["Mean ULP", "Bias", "DIFF1", "DIFF2", "DIFF3", "DIFF3_2"];
  return [
    html("h3", {}, "Error against threshold"),
    html("table.plain", {}, thresholds.map(thresholdRow)),
    html("dl.pairs", {}, pairs([["Elements", grouped(judged)], ["Max ULP", figure(test.maxUlp)],
      ...labels.map((label, i) => [label, figure(metrics[i])])])),
    worst && test.status === "passed" && test.maxUlp > 0 && html("p.caption", { style: "margin-top:8px" },
      `Worst element [${worst.index.join(", ")}]: got ${worst.got}, expected ${worst.expected}`),
  ];
}

function samplePart({ sample, judged }, width) {
  const half = width > 400 ? (width - 16) / 2 : width;
  const seen = sample.counts.reduce((sum, count) => sum + count, 0);
  return [
    html("div.halves", {},
      html("div", { id: "histogram" }, html("h3", {}, "Errors in ULP"), ulpHistogram(sample, half)),
      html("div", { id: "against-input" },
        html("h3", {}, `Max ULP against ${sample.byInput ? "input" : "result"}`),
        errorAgainstX(sample, half))),
    seen < judged && caption(
      `From a sample of ${grouped(seen)} of ${counted(judged, "element")}. The verdict covers them all.`),
  ];
}

function speedPart(test, { timing, against }, width) {
  const entries = [[timing ? "Median" : "Cycles", costText(test.cost)]];
  if (timing) entries.push(["Spread", percent(timing.spread)]);
  if (test.byteRate > 0) entries.push(["Bytes", rateText(test.byteRate, "B/s")]);
  if (test.operationRate > 0) entries.push(["Operations", rateText(test.operationRate, "op/s")]);
  if (test.io > 0) entries.push(["IO efficiency", percent(test.io)]);
  if (test.compute > 0) entries.push(["Compute eff.", percent(test.compute)]);
  if (test.io > 0 && test.compute > 0) {
    entries.push(["Bottleneck", test.io >= test.compute ? "IO" : "compute"]);
  }
  if (against) entries.push(["Other build", secondsText(against.median)]);
  return [
    html("h3", {}, timing ? "Speed, measured" : "Speed, modelled"),
    html("dl.pairs", {}, pairs(entries)),
    timing && timing.samples.length > 0 && html("div", { id: "samples", style: "margin-top:12px" },
      sampleSeries(timing, against, width),
      against && legend([["accent", "this build"], ["warned", "the other build"]]),
      caption(`${counted(timing.count, "sample")} by the ${timing.clock}'s clock` +
        `${timing.settled ? "" : "; the time cap came before the noise settled"}.`)),
  ];
}

function replayPart({ replay }) {
  const command = html("pre", { id: "replay" }, replay);
  const copy = () => {
    getSelection().selectAllChildren(command);
    navigator.clipboard?.writeText(replay).catch(() => {});
  };
  return [html("h3.title", {}, "Replay", html("button.small", { onclick: copy }, "Copy")), command];
}

function drawCase() {
  const panel = byId("detail");
  panel.hidden = chosen === null;
  if (chosen === null) return;
  const details = detailsOf(chosen);
  const { accuracy } = details;
  const width = innerWidthOf(panel);
  show(panel,
    badge(chosen.status),
    chosen.severity && badge(chosen.severity),
    accuracy && accuracy.remarks && accuracy.remarks.split("; ").map((text) => badge("warned", text)),
    html("h2", {}, breakable(chosen.name)),
    caption([details.source, details.checks && `checks: ${details.checks}`].filter(Boolean).join(" · ")),
    diagnosisPart(details),
    details.message && html("pre", { id: "message" }, details.message),
    details.notes && caption(details.notes),
    details.outputs.length > 0 && outputsPart(details),
    accuracy && details.output && html("h3", {}, `The rest is of the output ${details.output}`),
    accuracy && accuracy.map && accuracy.judged > 1 && mapPart(accuracy, width),
    accuracy && accuracyPart(chosen, accuracy),
    accuracy && accuracy.sample && accuracy.judged > 1 && samplePart(accuracy, width),
    chosen.cost !== null && speedPart(chosen, details, width),
    details.replay && replayPart(details));
}

function innerWidthOf(card) {
  card.hidden = false;
  return card.clientWidth - 2 * parseFloat(getComputedStyle(card).paddingLeft);
}

// Puts the case's name in the address too, so that a link or a reload opens it.
function choose(test, reveal) {
  chosen = test;
  history.replaceState(null, "", `#${encodeURIComponent(test.name)}`);
  drawCase();
  markChosenRow();
  const panel = byId("detail");
  if (reveal || panel.offsetLeft === byId("cases").offsetLeft) panel.scrollIntoView({ block: "start" });
}
