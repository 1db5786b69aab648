"""The HTML page, in headless Chromium."""

import json
import shutil
from pathlib import Path

import optest
import pytest
import torch
from conftest import HOSTILE, ROOT, hostile_report, report_json, write
from playwright.sync_api import sync_playwright
from torch import nn


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        program = shutil.which("chromium")
        if program is None and not Path(playwright.chromium.executable_path).exists():
            pytest.skip("needs chromium on the PATH, or `playwright install chromium`")
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def open_page(browser, cli):
    """Renders a report and opens it. It may raise no error, and fetch nothing but itself."""
    page = browser.new_page(viewport={"width": 1440, "height": 900}, offline=True)
    troubles = []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("console", lambda message: troubles.append(message.text))
    page.on("request", lambda r: "/page.html" in r.url or troubles.append(r.url))

    def run(*arguments):
        assert cli("report", *arguments, "--html", "page.html").code == 0
        page.goto(Path("page.html").resolve().as_uri())
        assert page.get_attribute("body", "data-ready") == "true", troubles
        return page

    yield run
    page.close()
    assert not troubles


def names(page):
    return page.locator("#cases tbody .name").all_text_contents()


def test_the_table_filters_sorts_and_leads_to_each_case(cli, open_page):
    cli(ROOT / "cases/smoke", "--report", "r.pb")
    cases = report_json("r.pb")["cases"]
    page = open_page("r.pb")
    assert page.inner_text("h1") == f"{len(cases)} cases passed"
    page.click("#next")
    assert names(page) == [case["name"] for case in cases[20:40]]
    page.click("th >> text=Modelled cycles")
    slowest = max(cases, key=lambda case: int(case.get("modelled", {"cycles": 0})["cycles"]))
    assert names(page)[0] == slowest["name"]
    page.fill("#search", "EXP/*/33x")
    page.select_option("#dtype", "float16")
    assert names(page) == ["exp/float16/33x257"]

    page.click("#cases tbody tr")
    page.reload()
    case = next(case for case in cases if case["name"] == "exp/float16/33x257")
    assert page.text_content("#replay") == case["replay"]
    assert "From a sample of" in page.inner_text("#detail")
    filled = sum(count != "0" for count in case["accuracy"]["sample"]["ulp_counts"])
    assert page.locator("#histogram .bar").count() == filled
    assert page.locator("#against-input .bar").count() > 8
    assert "Roofline, modelled" in page.inner_text("#roofline")
    for plot in ("#roofline", "#margins"):
        dot = page.locator(f"{plot} .dot").last
        dot.dispatch_event("click")
        assert page.text_content("#detail h2") == dot.text_content().split("\n")[0]


def test_a_failure_shows_its_wrong_tile_under_the_grid(python, open_page):
    source = """
        def add(a, b):
            y = a + b
            y[16:32, 32:64] = np.nan
            return y
    """
    python(source, 'op: "add" shape: "48x96" tile: "16x32"', flags=["--report", "r.pb"])
    page = open_page("r.pb")

    def numbers(selector, *attributes):
        found = page.locator(f"#heat-map {selector}").all()
        return [[float(node.get_attribute(name)) for name in attributes] for node in found]

    lines = numbers(".tile", "x1", "x2", "y1")
    rows = [y for x1, x2, y in lines if x1 != x2]
    columns = [x1 for x1, x2, _ in lines if x1 == x2]
    wrong = numbers("[data-level='7']", "x", "width", "y", "height")
    assert len(wrong) == 16 and [wrong[0][2], sum(wrong[-1][2:])] == pytest.approx(rows)
    assert all([x, x + width] == pytest.approx(columns) for x, width, _, _ in wrong)
    page.fill("#detail input", "8x48")
    assert page.locator("#heat-map .tile").count() == 5 + 1


def test_the_page_opens_on_the_findings_and_the_worst_is_first(cli, open_page):
    source = "def amax(x): return np.fmax.reduce(x, -1, initial=np.finfo(x.dtype).min)"
    write("kernels.py", f"import numpy as np\n{source}")
    cli("check", "--backend", "python:kernels.py", "--dtype", "float32", "--report", "r.pb")
    cases = report_json("r.pb")["cases"]
    page = open_page("r.pb")
    assert page.locator("#findings .badge").all_text_contents() == ["wrong", "convention"]
    assert (
        page.locator("#findings").bounding_box()["y"] < page.locator("#cases").bounding_box()["y"]
    )
    assert "-3.40282347e+38" in page.text_content("#message")
    for row, severity in enumerate(["WRONG", "CONVENTION"]):
        page.locator("#findings tr").nth(row).click()
        assert names(page) == [c["name"] for c in cases if c.get("severity") == severity][:20]


def test_a_case_shows_each_of_its_outputs(cli, open_page):
    write("kernels.py", "def add_to_rows(table, x):\n old = -table; table += x; return old")
    cases = write("a.textproto", 'case { op: "add_to_rows" shape: "5x37, 37" }')
    flags = ["--backend", "python:kernels.py", "--report", "r.pb"]
    cli(cases, *flags, program=ROOT / "build/bin/own-operators")
    page = open_page("r.pb")
    assert page.locator("#outputs .badge").all_text_contents() == ["passed", "wrong"]
    assert "add_to_rows → before" in page.inner_text("#findings")


def test_tilings_are_ranked_and_a_baseline_is_compared(cli, open_page):
    write("a.textproto", 'case { op: "exp" shape: "64x512" tile: ["1x8", "8x512", "4x64"] }')
    cli("a.textproto", write("b.textproto", 'case { op: "abs" shape: "1" }'), "--report", "old.pb")
    cli("a.textproto", "--report", "r.pb")
    page = open_page("r.pb", "--baseline", "old.pb")
    ranked = sorted(report_json("r.pb")["cases"], key=lambda case: int(case["modelled"]["cycles"]))
    shown = page.locator("#tilings .name").all_text_contents()
    assert shown == [case["name"].rsplit("/", 1)[1] for case in ranked]
    assert page.inner_text("h1") == "3 cases passed, with 1 regression"
    assert "passed → gone" in page.inner_text("#comparison")


def test_measured_time_is_never_called_modelled(cli, open_page):
    plugin = f"plugin:{ROOT}/build/plugins/libtutorial.so"
    write("a.textproto", 'case { op: "relu" shape: "999" }')
    flags = ["--peak-gbps", 10, "--peak-gflops", 10, "--perf-seconds", 0.05, "--report", "r.pb"]
    cli("a.textproto", "--backend", plugin, "--against", plugin, *flags)
    page = open_page("r.pb")
    assert page.locator("#samples .dot").count() == 2 * page.locator("#samples .other").count() > 0
    text = page.inner_text("body")
    assert "Roofline, measured" in text and "odelled" not in text


def test_users_text_stays_text(open_page):
    page = open_page(hostile_report(complete=False))
    assert page.text_content("#detail h2") == HOSTILE
    assert HOSTILE in page.text_content(".finding") and HOSTILE in page.text_content("#facts")
    assert page.locator("img, a, b").count() == 0
    assert "incomplete" in page.inner_text("#notices")
    page.click("#cases tbody tr:has(.passed)")
    assert "a copy of the input would pass too" in page.inner_text("#detail")


def test_any_case_of_a_larger_report_can_be_shown_on_a_phone(cli, open_page):
    cases = {"op": ["exp", "abs"], "shape": [str(n) for n in range(300)]}
    cli(write("a.json", json.dumps({"case": cases})), "--report", "r.pb")
    page = open_page("r.pb")
    page.set_viewport_size({"width": 390, "height": 800})
    page.fill("#search", "abs/float32/299")
    page.click("#cases tbody tr")
    assert page.text_content("#replay").endswith("--filter abs/float32/299")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_an_empty_report_and_a_text_baseline_open(open_page):
    empty = write("r.textproto", "format_version: 1 complete: true")
    assert open_page(empty).inner_text("h1") == "Nothing was judged"
    assert open_page(ROOT / "golden/baseline.textproto").inner_text("h1").endswith("cases passed")


def test_an_audit_is_plotted_along_its_layers_and_a_replay_is_weighted(cli, open_page):
    model = nn.Sequential(nn.Linear(8, 8), nn.Sequential(nn.Tanh(), nn.Linear(8, 3)))
    model.add_module("<b>head", nn.Sigmoid())
    x = torch.randn(5, 8)
    with optest.audit("calls", report="r.pb"):
        model(x).sum().backward()
    page = open_page("r.pb")
    labels = page.locator("#layers svg text").all_text_contents()
    assert {"0", "1", "<b>head", "∇ <b>head", "∇ 0"} <= set(labels)
    assert "(100%)" in page.inner_text("#layers") and page.is_hidden("#weights")
    page.locator("#layers .dot").first.click()
    assert "aten::addmm" in page.inner_text("#detail")

    cli("calls", "--report", "replay.pb")
    page = open_page("replay.pb")
    assert "The model's time, modelled" in page.inner_text("#weights")
    assert "1 call" in page.inner_text("#weights") and page.is_hidden("#layers")
