// The table of cases, a page at a time, and the start of it all.

const PAGE_ROWS = 20;
const URGENCY = { failed: 0, invalid: 1, passed: 2, skipped: 3 };
// Failures come in the order of their findings.
const urgencyOf = (test) => (test.finding < 0 ? URGENCY[test.status] : test.finding - findings.length);
const efficiencyOf = (test) => Math.max(test.io ?? 0, test.compute ?? 0) || null;

const COLUMNS = [
  { label: "Status", tag: "td", key: urgencyOf, cell: statusBadge },
  { label: "Case", tag: "td.name.mono", key: (test) => test.name,
    cell: (test) => [breakable(test.name), test.weak && [" ", badge("warned", "weak")]] },
  { label: "Limit used", key: (test) => test.share,
    cell: (test) => [shareText(test.share), meter(test.share)] },
  { label: "Max ULP", key: (test) => test.maxUlp, cell: (test) => figure(test.maxUlp) },
  { label: COST_NAME, key: (test) => test.cost, cell: (test) => costText(test.cost) },
  { label: "Efficiency", key: efficiencyOf, cell: (test) => [
    html("span.soft", {}, test.io >= test.compute ? "IO " : "compute "), percent(efficiencyOf(test))] },
].filter((column) => column.tag || cases.some((test) => column.key(test) !== null));

const listing = { column: COLUMNS[0], rising: true, sorted: [], matching: [], page: 0, finding: null };

// Cases without a value come last, whichever the direction.
function sortCases() {
  const keys = cases.map(listing.column.key);
  const sign = listing.rising ? 1 : -1;
  listing.sorted = [...cases].sort(({ index: i }, { index: j }) => {
    if (keys[i] === keys[j]) return i - j;
    if (keys[i] === null || keys[j] === null) return keys[i] === null ? 1 : -1;
    return keys[i] < keys[j] ? -sign : sign;
  });
  const heading = (column) => {
    const onclick = () => {
      // Figures start with the greatest.
      listing.rising = listing.column === column ? !listing.rising : Boolean(column.tag);
      listing.column = column;
      sortCases();
      byId("cases").querySelector("[aria-sort] button").focus();
    };
    const direction = listing.rising ? "ascending" : "descending";
    return html(column.tag ? "th" : "th.number",
      { "aria-sort": listing.column === column ? direction : null },
      html("button", { onclick }, column.label));
  };
  show(byId("cases").querySelector("thead"), html("tr", {}, COLUMNS.map(heading)));
  filterCases();
}

function holdsInOrder(text, pieces) {
  let from = 0;
  for (const piece of pieces) {
    const at = text.indexOf(piece, from);
    if (at < 0) return false;
    from = at + piece.length;
  }
  return true;
}

function filterCases() {
  const terms = byId("search").value.toLowerCase().split(" ").filter(Boolean).map((t) => t.split("*"));
  const wanted = ["status", "severity", "op", "dtype"].map((id) => [id, byId(id).value])
    .filter(([, value]) => value);
  if (listing.finding) wanted.push(["finding", listing.finding.index]);
  listing.matching = listing.sorted.filter((test) => (
    wanted.every(([field, value]) => test[field] === value) &&
    terms.every((pieces) => holdsInOrder(test.name.toLowerCase(), pieces))));
  turnTo(0);
}

// Lists the cases of one finding, or with null those of any.
function showOnly(finding) {
  listing.finding = finding;
  byId("all-cases").hidden = finding === null;
  for (const id of ["search", "status", "severity", "op", "dtype"]) byId(id).value = "";
  filterCases();
}

function turnTo(page) {
  listing.page = page;
  const first = page * PAGE_ROWS;
  const shown = listing.matching.slice(first, first + PAGE_ROWS);
  const cell = (column, test) => html(column.tag ?? "td.number", {},
    column.key(test) === null ? html("span.soft", {}, "–") : column.cell(test));
  show(byId("cases").querySelector("tbody"),
    shown.map((test) => rowFor(test, COLUMNS.map((column) => cell(column, test)))));
  byId("shown").textContent = shown.length === 0 ? "No case matches"
    : `${grouped(first + 1)}–${grouped(first + shown.length)} of ${grouped(listing.matching.length)}`;
  byId("previous").disabled = page === 0;
  byId("next").disabled = first + PAGE_ROWS >= listing.matching.length;
  markChosenRow();
}

function markChosenRow() {
  for (const row of byId("cases").querySelectorAll("tbody tr")) {
    if (Number(row.dataset.index) === chosen?.index) row.setAttribute("aria-current", "true");
    else row.removeAttribute("aria-current");
  }
}

function caseInAddress() {
  const wanted = location.hash.slice(1);
  return wanted && cases.find((test) => encodeURIComponent(test.name) === wanted);
}

function drawPlots() {
  drawCase();
  drawLayers();
  drawMargins();
  drawRoofline();
}

function start() {
  const filters = { status: "Any status", severity: "Any severity", op: "Any operator", dtype: "Any type" };
  for (const [field, label] of Object.entries(filters)) {
    const values = [...new Set(cases.map((test) => test[field]))].filter(Boolean).sort();
    show(byId(field), html("option", { value: "" }, label),
      values.map((value) => html("option", { value }, value)));
    byId(field).addEventListener("change", filterCases);
  }
  byId("severity").hidden = byId("severity").options.length === 1;
  byId("all-cases").addEventListener("click", () => showOnly(null));
  byId("search").addEventListener("input", filterCases);
  byId("previous").addEventListener("click", () => turnTo(listing.page - 1));
  byId("next").addEventListener("click", () => turnTo(listing.page + 1));
  drawSummary();
  drawFindings();
  drawComparison();
  sortCases();
  chosen = caseInAddress() || findings[0]?.example || listing.sorted[0] || null;
  markChosenRow();
  drawWeights();
  drawTilings();
  drawPlots();
  let width = innerWidth;
  addEventListener("resize", () => {
    if (width !== innerWidth) drawPlots();
    width = innerWidth;
  });
  document.body.dataset.ready = "true";
}

start();
