"""How tools/run.sh gets its tools, on stand-ins for apt and conda; and how the build is linked."""

import os
import re
import shutil
import subprocess

import pytest
from conftest import PROGRAM, ROOT, Run, write

# In place of ours: a project that needs a `library`, and whose program prints its PATH.
PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(stand_in NONE)
find_program(LIBRARY library REQUIRED NO_CMAKE_SYSTEM_PATH)
add_custom_command(OUTPUT linked COMMENT "Linking the program" COMMAND touch linked
                   COMMAND ${CMAKE_COMMAND} -E copy ${PROJECT_SOURCE_DIR}/program bin/run-op-test)
add_custom_target(run-op-test DEPENDS linked)
"""
UTILITIES = "bash cat chmod cmake dirname env grep head mkdir ninja rm sed touch uname"
CONDA = """echo "$*" >>"$HOME/conda.log"
mkdir -p "$5/bin" "$5/conda-meta"
touch "$5/bin/library" "$5/conda-meta/history" && chmod +x "$5/bin/library"
"""


def script(path, body):
    write(path, f"#!/bin/sh\n{body}\n").chmod(0o755)


class Machine:
    """A checkout, and a PATH with nothing on it but what a test adds."""

    def __init__(self, home):
        self.home, self.bin, self.root = home, home / "bin", home / "a checkout"
        self.bin.mkdir()
        for name in UTILITIES.split():
            (self.bin / name).symlink_to(shutil.which(name))
        shutil.copytree(ROOT / "tools/setup", self.root / "tools/setup")
        shutil.copy(ROOT / "tools/run.sh", self.root / "tools")
        write(self.root / "CMakeLists.txt", PROJECT)
        script(self.root / "program", 'echo "$PATH"')

    def add_apt(self, compiler="4:12.2.0-3", lacking="nothing"):
        if shutil.which("dpkg") is None:
            pytest.skip("needs dpkg, to compare versions")
        (self.bin / "dpkg").symlink_to(shutil.which("dpkg"))
        script(self.bin / "sudo", '"$@"')
        script(self.bin / "dpkg-query", "exit 1")
        offer = f'case $2 in g++) v={compiler};; {lacking}) v="(none)";; *) v=99;; esac'
        script(self.bin / "apt-cache", offer + '; echo "$2:"; echo "  Candidate: $v"')
        library = self.bin / "library"
        script(self.bin / "apt-get", f'[ $1 = update ] || (: >"{library}"; chmod +x "{library}")')

    def run(self, **variables):
        environment = {"PATH": str(self.bin), "HOME": str(self.home), **variables}
        done = subprocess.run(
            [self.root / "tools/run.sh"], env=environment, capture_output=True, text=True
        )
        return Run(done.returncode, done.stdout, done.stderr)

    def conda_calls(self):
        log = self.home / "conda.log"
        return log.read_text().splitlines() if log.exists() else []


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_a_pipe_sees_the_first_builds_progress_and_then_nothing(machine):
    script(machine.bin / "library", "")
    first, second = machine.run(), machine.run()
    assert first.code == 0 and "[1/1] Linking the program" in first.err, first.err
    assert (second.code, second.out, second.err) == (0, first.out, "")


@pytest.mark.parametrize("name", ["micromamba", "conda"])
def test_without_apt_it_uses_conda_forge_and_keeps_that_from_the_program(machine, name):
    script(machine.bin / name, CONDA)
    first, second = machine.run(), machine.run()
    assert (first.code, first.out) == (0, f"{machine.bin}\n"), first.err
    assert (second.code, second.err) == (0, "")
    (call,) = machine.conda_calls()
    assert call.startswith("create") and "--override-channels -c conda-forge" in call


def test_apt_comes_first(machine):
    machine.add_apt()
    script(machine.bin / "micromamba", CONDA)
    run = machine.run()
    assert run.code == 0 and "Installing g++ cmake" in run.err, run.err
    assert not machine.conda_calls()


@pytest.mark.parametrize(
    ("apt", "said"),
    [
        ({"compiler": "4:11.2.0-1ubuntu1"}, "g++ is version 11.2.0-1ubuntu1, and optest needs 12"),
        ({"lacking": "libhwy-dev"}, "apt has no libhwy-dev"),
    ],
)
def test_where_apt_wont_do_it_says_what_to_install_and_then_uses_it(machine, apt, said):
    machine.add_apt(**apt)
    run = machine.run()
    assert (run.code, run.out) == (2, "") and said in run.err
    assert "micromamba" in run.err and "libsleef-dev" in run.err and "libfmt-dev 9" in run.err
    script(machine.bin / "micromamba", CONDA)
    assert machine.run().code == 0 and len(machine.conda_calls()) == 1


def test_the_source_can_be_named(machine):
    script(machine.bin / "library", "")
    assert machine.run().code == 0
    script(machine.bin / "micromamba", CONDA)
    assert machine.run().code == 0 and not machine.conda_calls()
    assert machine.run(OPTEST_PACKAGES="conda").code == 0
    assert "conda/bin/library" in (machine.root / "build/CMakeCache.txt").read_text()
    run = machine.run(OPTEST_PACKAGES="yum")
    assert run.code == 2 and "it takes apt, conda or system" in run.err


def test_a_failed_installation_exits_2(machine):
    script(machine.bin / "micromamba", "echo no network >&2; exit 1")
    run = machine.run()
    assert (run.code, run.out) == (2, "") and "no network" in run.err


def dynamic_section(file):
    english = {**os.environ, "LC_ALL": "C"}
    return subprocess.check_output(["readelf", "-d", file], text=True, env=english)


def test_no_library_is_sought_in_the_current_folder():
    built = [*PROGRAM.parent.iterdir(), *(ROOT / "build/plugins").glob("*.so")]
    assert PROGRAM in built
    for file in built:
        for path in re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", dynamic_section(file)):
            assert all(entry.startswith("/") for entry in path.split(":")), f"{file}: {path}"


def test_the_plugin_worker_leaves_the_choice_of_openmp_to_the_plugin():
    needed = dynamic_section(PROGRAM.with_name("optest-plugin-worker"))
    assert "libc.so" in needed and "omp" not in needed
