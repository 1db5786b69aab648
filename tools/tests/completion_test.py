"""Bash completion offers just what --help and `list` show."""

import re
import subprocess

from conftest import PROGRAM, ROOT, write

COMPLETE = """source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
_run_op_test "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """


def offered(*words):
    script = ROOT / "tools/cli/completion.sh"
    command = ["bash", "-c", COMPLETE, "bash", script, PROGRAM, *words]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_every_command_and_each_of_its_flags(cli):
    section = re.search(r"Subcommands:\n(.*?)\n\n", cli("--help").out, re.DOTALL | re.I)[1]
    commands = set(re.findall(r"^  (\S+)", section, re.MULTILINE))
    assert offered("") == commands >= {"run", "compare", "export", "list"}
    for command in commands:
        # Descriptions, which may name other flags, start in column 30.
        names = [line[:30].replace(",", " ") for line in cli(command, "--help").out.splitlines()]
        words = [word for line in names if re.match(" +-", line) for word in line.split()[:2]]
        flags = {word for word in words if word.startswith("--")}
        assert offered(command, "--") == flags > {"--help"}


def test_run_is_the_default_command(cli):
    write("cases.textproto", "")
    assert offered("cases", "--back") == {"--backend"}
    assert offered("cas") == {"cases.textproto"}


def test_values(cli):
    assert offered("compare", "--op", "log1") == {"log10", "log1p"}
    assert offered("cases", "--backend", "p") == {"python:", "plugin:"}
    assert offered("cases", "--seed", "-") == set()
    assert offered("cases", "--list", "--see") == {"--seed"}
