// The failures as a few findings, the most severe first.

const findings = report.findings.map(([example, count, dtypes, output, cause, withCause, seen, smallest], index) => (
  { index, example: cases[example], count, dtypes, output, cause, withCause, seen, smallest }));

function findingRow(finding) {
  const { example, count, dtypes, output, cause, withCause, seen, smallest } = finding;
  const onclick = () => {
    showOnly(finding);
    choose(example, true);
  };
  const onkeydown = (event) => event.key === "Enter" && onclick();
  return html("tr.chooses", { tabindex: 0, onclick, onkeydown },
    html("td", {}, statusBadge(example)),
    html("td.name", {}, html("strong", {}, example.op), output && ` → ${output}`,
      html("p.soft", {}, dtypes)),
    html("td.name", {},
      cause ? html("p", {}, cause) : html("p.soft", {}, "No cause was found"),
      cause && withCause < count && html("p.soft", {}, `Shown in ${grouped(withCause)} of these cases`),
      html("p.soft.mono", {}, seen),
      smallest && html("p.soft.mono", {}, `smallest: ${smallest}`)),
    html("td.number", {}, counted(count, "case")));
}

function drawFindings() {
  if (findings.length === 0) return;
  const tally = [...groupBy(findings, (finding) => finding.example.severity)]
    .filter(([severity]) => severity).map(([severity, some]) => `${some.length} ${severity}`);
  show(byId("findings"), html("h2", {}, counted(findings.length, "finding")),
    caption(`${tally.join(", ")}${tally.length > 0 ? ". " : ""}Choose one to see its cases.`),
    growingTable(findings, findingRow, 12));
}
