// What the page says of a whole model: its calls in order, and where its time goes.

// "encoder.layers.3.mlp" belongs to the layer "encoder.layers.3".
function layerOf(module) {
  return module.match(/^.*?(?:^|\.)\d+(?=\.|$)/)?.[0] ?? module.split(".").slice(0, 2).join(".");
}

function drawLayers() {
  const card = byId("layers");
  const calls = report.model.calls.map(([index, module, backward]) => (
    { test: cases[index], layer: layerOf(words[module]), module: words[module], backward }));
  const lines = report.model.lines.map((line) => html("p", {}, line));
  if (calls.length === 0) {
    if (lines.length > 0) show(card, html("h2", {}, "Along the model"), lines);
    return;
  }
  const over = calls.some(({ test }) => test.status === "failed");
  const plot = new Plot("The share of its limit that each call uses, in the model's order",
    innerWidthOf(card), over ? 380 : 310, { left: 72, right: 10, top: 10, bottom: 110 });
  const y = limitScale(plot, over);
  const x = linear(-0.5, calls.length - 0.5, plot.left, plot.right);
  let lastLabel = -Infinity;
  calls.forEach(({ layer, backward }, i) => {
    const begins = i === 0 || layer !== calls[i - 1].layer || backward !== calls[i - 1].backward;
    if (!begins || !layer || x(i) - lastLabel < 18) return;
    lastLabel = x(i);
    plot.line(x(i - 0.5), plot.top, x(i - 0.5), plot.bottom + 4, "grid");
    const label = (backward ? "∇ " : "") + (layer.length > 18 ? `…${layer.slice(-17)}` : layer);
    plot.text(x(i), plot.bottom + 14, label, "end", { transform: `rotate(-55 ${x(i)} ${plot.bottom + 14})` });
  });
  // Failures first, so that no pass hides one. A crash has no share, and is drawn at the top.
  for (const failing of [true, false]) {
    calls.forEach(({ test, module }, i) => {
      if ((test.status === "failed") !== failing) return;
      const share = test.share ?? (failing ? Infinity : 0);
      plot.dot(x(i), y(share), test, failing ? "over" : "", () => `${module}: ${shareText(share)} of its limit`);
    });
  }
  show(card, html("h2", {}, "Along the model"), lines,
    caption("Each dot is a call, judged on the inputs that it got, so no error carries over. ∇ marks the backward pass."),
    plot.node);
}

function drawWeights() {
  const { times } = report.model;
  if (times.length === 0) return;
  const row = ([index, calls, seconds, share]) => rowFor(cases[index],
    html("td.mono", {}, breakable(cases[index].name)), html("td.bar", {}, meter(share)),
    html("td.number", {}, percent(share)), html("td.number", {}, secondsText(seconds)),
    html("td.number.soft", {}, counted(calls, "call")));
  show(byId("weights"), html("h2", {}, `The model's time, ${report.measured ? "measured" : "modelled"}`),
    caption("Each case's time, multiplied by how often the model makes that call."),
    growingTable(times, row, 10));
}
