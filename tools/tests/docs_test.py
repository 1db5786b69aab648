"""What the manual shows is what the product does."""

import re

import pytest
from conftest import ROOT, write


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_operator_table_is_generated_from_the_registry(cli):
    assert cli("list", "--markdown").out in (ROOT / "docs/operators.md").read_text()


def test_the_readme_shows_real_output(cli):
    shown = [line for line in blocks("README.md", "text")[0].splitlines() if line != "..."]
    assert len(shown) > 3
    assert set(shown) <= set(cli(ROOT / "cases/smoke").out.splitlines())


@pytest.mark.parametrize("text", blocks("docs/case-files.md", "(?:textproto|json)"))
def test_the_example_cases_pass(cli, text):
    assert cli(write("a.textproto", text)).code == 0


def test_the_example_contract_and_chip_load(cli):
    contract = write("contract.textproto", blocks("docs/contracts.md", "textproto")[0])
    chip = write("chip.textproto", blocks("docs/npu-model.md", "textproto")[0])
    assert cli(ROOT / "cases/smoke", "--contract", contract, "--backend", f"npu:{chip}").code == 0


def test_a_new_unary_operator_takes_at_most_25_lines(cli):
    source = (ROOT / "tools/examples/own_operators/softsign.cc").read_text()
    assert source in blocks("docs/adding-an-operator.md", "cpp")
    assert len(source.splitlines()) <= 25
    cases = ROOT / "tools/examples/own_operators/cases.textproto"
    run = cli(cases, program=ROOT / "build/bin/own-operators")
    assert run.code == 0, run.out + run.err
    assert "PASS softsign" in run.out and "PASS add_scalar" in run.out


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\w\]\(([^)#:]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def shows(page, index, run):
    return set(blocks(page, "text")[index].splitlines()) - {"..."} <= set(run.out.splitlines())


def test_the_readme_finds_the_triton_kernels_bug(cli, monkeypatch):
    example = (ROOT / "tools/examples/reference/add_rms_norm.py").read_text()
    assert blocks("README.md", "python")[0] in example
    write("add_rms_norm.py", example)
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    run = cli(*blocks("README.md", "sh")[1].splitlines()[-1].split()[1:], "--budget", 100)
    assert run.code == 1 and shows("README.md", 1, run), run.out


def test_the_readme_gates_a_kernel(cli):
    commands = [
        line.split("#")[0].split()[1:] for line in blocks("README.md", "sh")[2].splitlines()
    ]
    write("kernels.py", "def neg(x): return -x")
    assert [cli(*command).code for command in commands] == [0, 0, 0, 0]
    write("kernels.py", "def neg(x): return 0 - x")
    assert [cli(*command).code for command in commands[::2]] == [1, 1]


def test_the_example_of_a_reference_shows_real_output(cli):
    page = "docs/any-kernel.md"
    write("rope.py", blocks(page, "python")[0])
    run = cli(*blocks(page, "sh")[0].split()[1:], "--budget", 100)
    assert run.code == 1 and shows(page, 0, run), run.out


def test_the_example_of_check_shows_real_output(cli):
    page = "docs/check.md"
    write("kernels.py", blocks(page, "python")[0])
    check, sweep = (command.split()[1:] for command in blocks(page, "sh"))
    assert cli(*check).out == blocks(page, "text")[0]
    assert cli(*sweep).code == 0


def test_the_walk_through_reaches_its_verdicts(cli):
    page = "docs/your-kernel.md"
    first, mended = blocks(page, "python")[:2]
    write("softmax.textproto", blocks(page, "textproto")[0])
    arguments = blocks(page, "sh")[0].split()[1:]
    write("kernels.py", first)
    run = cli(*arguments)
    assert run.code == 1 and shows(page, 0, run), run.out
    write("kernels.py", mended)
    assert cli(*arguments).totals == (8, 0, 0)


def test_no_header_becomes_public_by_being_included():
    section = (ROOT / "docs/architecture.md").read_text().partition("| Public headers |")[2]
    rows = re.findall(r"^\| `([\w/]+)` \| (.*) \|$", section, re.MULTILINE)
    public = {f"{folder}/{name}" for folder, row in rows for name in re.findall(r"`(\w+\.h)`", row)}
    assert "op/operator.h" in public
    for header in public:
        path = ROOT / header if header.startswith("ops/") else ROOT / "framework" / header
        included = set(re.findall(r'#include "optest/(.+)"', path.read_text()))
        assert included <= public, header


def test_the_audit_page_shows_real_output_and_a_case_that_passes(cli):
    run = cli("audit", write("model.py", blocks("docs/audit.md", "python")[0]))
    shown = [line for line in blocks("docs/audit.md", "text")[0].splitlines() if line != "..."]
    assert set(shown) <= set(run.out.splitlines()), run.out
    assert cli(write("a.textproto", blocks("docs/audit.md", "textproto")[0])).totals == (1, 0, 0)
