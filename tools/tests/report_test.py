"""Each format, read back by a parser that is not ours."""

import csv
import shlex
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import HOSTILE, PROGRAM, ROOT, hostile_report, report_json, write
from markdown_it import MarkdownIt


class Rendered(HTMLParser):
    """Markdown as a reader sees it."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.text, self.rows = set(), "", []
        self.feed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.text += "\0"

    def handle_endtag(self, tag):
        if tag in ("td", "th"):
            self.rows[-1].append(self.text.rsplit("\0", 1)[1])

    def handle_data(self, data):
        self.text += data


def test_markdown_has_the_three_tables_of_a_pull_request(cli):
    cli(ROOT / "cases/smoke", "--report", "r.pb")
    page = Rendered(cli("report", "r.pb").out)
    case = next(c for c in report_json("r.pb")["cases"] if c["name"] == "exp/float32/33x257")
    accuracy, speed = [row for row in page.rows if row[0] == case["name"]]
    assert accuracy[3] == f"{case['accuracy']['metrics']['max_ulp']:.3g}"
    assert accuracy[6] == "default contract: 3 ULP"
    assert speed[1] == case["modelled"]["cycles"]
    assert ["add/float32/3x4,5x4/refuses=shape", "shape", "passed"] in [r[:3] for r in page.rows]
    assert "Performance, modelled" in page.text and "Performance, measured" not in page.text


def test_markdown_of_many_cases_keeps_the_worst_of_each_kind(cli):
    shapes = [str(n) for n in range(1, 300)]
    cli(write("a.textproto", f'case {{ op: "exp" shape: {shapes} }}'), "--report", "r.pb")
    worst = max(report_json("r.pb")["cases"], key=lambda c: c["accuracy"]["metrics"]["limit_used"])
    rows = Rendered(cli("report", "r.pb").out).rows
    assert len(rows) == 4 and rows[1][0] == worst["name"]


def test_users_text_stays_text_in_markdown(cli):
    page = Rendered(cli("report", hostile_report()).out)
    assert not page.tags & {"a", "b", "code", "em", "img", "s", "script"}
    assert "heading" in page.text and page.tags >= {"table", "pre"}
    assert [row[0] for row in page.rows].count(HOSTILE) == 1
    assert f"cause: {HOSTILE}" in page.text and "a copy of the input would pass" in page.text
    assert "@someone" not in cli("report", "r.textproto").out.split("<pre>")[0]


def test_junit_is_well_formed_and_never_green_for_an_unfinished_run(cli):
    assert cli("report", hostile_report(complete=False), "--junit", "r.xml").code == 0
    suite = ElementTree.parse("r.xml").getroot()[0]
    cases = suite.findall("testcase")
    assert [case[0].tag for case in cases] == ["failure", "system-out", "skipped", "error", "error"]
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == list("5121")
    assert cases[0].get("name") == HOSTILE and f"cause: {HOSTILE}" in cases[0][0].text
    assert "a copy of the input would pass" in cases[1][0].text
    assert "incomplete" in cases[4][0].get("message")


def test_csv_holds_no_formula(cli):
    cli("report", hostile_report(), "--csv", "r.csv")
    with Path("r.csv").open(newline="") as file:
        failed, passed, _ = rows = list(csv.DictReader(file, strict=True))
    assert failed["name"] == "'" + HOSTILE and HOSTILE in failed["diagnosis"]
    assert passed["bias"] == "-0.125" and "a copy" in passed["remarks"]
    texts = [value for row in rows for column, value in row.items() if column != "bias"]
    assert not any(text.lstrip().startswith(("=", "+", "-", "@")) for text in texts)


def test_json_and_the_terminal_get_users_text_as_text(cli):
    case = report_json(hostile_report())["cases"][0]
    assert case["name"] == case["diagnosis"][0]["summary"] == HOSTILE
    assert case["accuracy"]["metrics"]["limit_used"] == "Infinity"
    write("empty.textproto", Path("r.textproto").read_text().split("cases")[0] + "complete: true")
    for command in (["merge", "--report", "m.pb"], ["gate", "--baseline", "empty.textproto"]):
        run = cli(*command, "r.textproto")
        assert run.code == 1 and "\\x1b[2J" in run.out and "\x1b" not in run.out + run.err


def test_a_shell_takes_the_names_in_a_replay_command_as_text(cli, monkeypatch):
    name = "$(touch ran) `touch ran`; 'x'"
    cli(write(name + ".textproto", f'case {{ name: "{name}" op: "abs" shape: "1" }}'))
    replay = report_json("optest-report.pb")["cases"][0]["replay"]
    monkeypatch.setenv("PATH", str(PROGRAM.parent), prepend=":")
    assert subprocess.run(["sh", "-c", replay]).returncode == 0 and not Path("ran").exists()


def test_a_baseline_adds_its_regressions(cli):
    write("a.textproto", 'case { op: "abs" shape: ["1", "2"] }')
    cli("a.textproto", "--report", "old.pb")
    cli("a.textproto", "--report", "new.pb", "--filter", "*/1")
    run = cli("report", "new.pb", "--baseline", "old.pb", "--junit", "r.xml", "--markdown", "-")
    assert run.code == 0
    assert ["abs/float32/2", "status", "passed -> gone"] in Rendered(run.out).rows
    assert ElementTree.parse("r.xml").getroot().get("failures") == "1"


def test_a_report_is_never_overwritten_by_its_rendering(cli):
    before = hostile_report().read_text()
    run = cli("report", "r.textproto", "--html", "./r.textproto")
    assert run.code == 2 and Path("r.textproto").read_text() == before


def test_the_sample_for_the_plots_is_bounded_and_agrees_with_the_verdict(cli):
    write("a.textproto", 'case { op: "exp" shape: ["300", "2048x2048"] data: "uniform(1, 3)" }')
    cli("a.textproto", "--report", "r.pb")
    small, large = (case["accuracy"] for case in report_json("r.pb")["cases"])
    assert sum(map(int, small["sample"]["ulp_counts"])) == 300
    assert max(small["sample"]["max_ulp_by_x"]) == pytest.approx(small["metrics"]["max_ulp"])
    assert 1 <= large["sample"]["x_min"] < large["sample"]["x_max"] <= 3
    assert 400 <= int(large["sample"]["elements"]) <= 512 and "map" not in large


@pytest.mark.parametrize("command", ["gate", "report", "merge"])
def test_the_example_in_each_help_is_a_legal_call(cli, command):
    example = shlex.split(cli(command, "--help").out.split("Example:")[1])
    assert example[:2] == ["run-op-test", command]
    assert "No such file" in cli(*example[1:]).err
