import json
import re
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = ROOT / "build/bin/run-op-test"


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def totals(self):
        """Passed, failed and skipped, which must be the last line."""
        match = re.fullmatch(
            r"(\d+) passed, (\d+) failed, (\d+) skipped", self.out.splitlines()[-1]
        )
        assert match, self.out + self.err
        return tuple(map(int, match.groups()))


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the program in an empty folder, which is also the test's own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPTEST_PYTHON", sys.executable)

    def run(*arguments, program=PROGRAM):
        done = subprocess.run(
            [program, *map(str, arguments)], capture_output=True, text=True, timeout=600
        )
        return Run(done.returncode, done.stdout, done.stderr)

    return run


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def python(cli):
    """Runs the cases, given by their fields, through a module of that source."""

    def run(source, *cases, flags=()):
        write("kernels.py", "import numpy as np\n" + textwrap.dedent(source))
        write("cases.textproto", "".join(f"case {{ {fields} }}\n" for fields in cases))
        return cli("cases.textproto", "--backend", "python:kernels.py", *flags)

    return run


@pytest.fixture(scope="session")
def cpp_project(tmp_path_factory):
    """Builds a CMake project against an installed copy of this build, and gives its folder."""
    prefix = tmp_path_factory.mktemp("installed")
    subprocess.run(["cmake", "--install", ROOT / "build", "--prefix", prefix], check=True)

    def build(source):
        folder = tmp_path_factory.mktemp("built")
        configure = ["-S", source, "-B", folder, "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}"]
        subprocess.run(["cmake", *configure], check=True)
        subprocess.run(["cmake", "--build", folder], check=True)
        return folder

    return build


@pytest.fixture
def version_1_plugin(cli):
    """A plugin that is built on the frozen header of version 1."""
    frozen = ROOT / "tools/tests/data/version1"
    compile_it = ["gcc", "-shared", "-fPIC", "-I", frozen / "include", frozen / "plugin.c"]
    subprocess.run([*compile_it, "-o", "libold.so"], check=True)
    return "libold.so"


def read_report(path):
    """A report as nested dictionaries of lists, decoded by protoc and not by our own code.

    The cases' times are left out, here and in `report_json`, as no two runs share them.
    """
    text = Path(path).read_bytes()
    if Path(path).suffix == ".pb":
        command = ["protoc", "--decode=optest.pb.Report", "report.proto"]
        text = subprocess.run(
            command, input=text, cwd=ROOT / "framework/report", capture_output=True, check=True
        ).stdout
    stack = [{}]
    for line in map(str.strip, text.decode().splitlines()):
        if line == "}":
            stack.pop()
        elif line.endswith(" {"):
            stack.append({})
            stack[-2].setdefault(line[:-2], []).append(stack[-1])
        else:
            name, value = line.split(": ", 1)
            stack[-1].setdefault(name, []).append(value.strip('"').replace("\\'", "'"))
    for case in stack[0].get("cases", []):
        case.pop("wall_seconds", None)
    return stack[0]


def report_json(path):
    """A report, or its journal, as `report --json` gives it."""
    done = subprocess.run([PROGRAM, "report", path, "--json", "-"], capture_output=True, check=True)
    report = json.loads(done.stdout)
    for case in report.get("cases", []):
        case.pop("wall_seconds", None)
    return report


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


# Something that each format would take for markup.
HOSTILE = (
    '=1+1,"a"; </script></pre><!-- <img src=x> <b>é</b> &amp; ]]> | `c` *d* _e_ ~~f~~ '
    "[g](h) \\ @someone {data}"
)


def hostile_report(complete=True):
    """Has that text wherever a user can put some, and control characters too."""
    text = json.dumps(HOSTILE, ensure_ascii=False)
    raw = r'"\033[2J\000\r\357\277\277\n\n# heading"'
    return write(
        "r.textproto",
        f"""
        format_version: 1
        run {{ backend: {text} contract: {text} }}
        cases {{
          name: {text} status: FAILED op: {text} dtype: "-1" message: {raw} source: "+1"
          replay: {text} accuracy {{ metrics {{ limit_used: inf max_ulp: nan }} }}
          diagnosis {{ summary: {text} evidence: {text} remedy: {text} }}
        }}
        cases {{
          name: "weak" status: PASSED message: " @x"
          accuracy {{ judged: 1 weak_to_copy: true metrics {{ bias: -0.125 }} }}
        }}
        cases {{ name: {raw} status: SKIPPED message: {text} }}
        errors: {raw}
        complete: {json.dumps(complete)}
        """,
    )
