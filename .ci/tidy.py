"""Runs clang-tidy on the C and C++ files of a build, but not on one that passed as it is now.

    tidy.py BUILD [FILE...]

A file's key covers its command, the configuration and the project's headers that its batch
(cmake/Unity.cmake) includes. BUILD/tidy gets a command for each single file, which editors can use.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

CLANG_TIDY = "clang-tidy-22"
ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "optest-tidy"
# GCC's own flags, which clang would refuse.
GCC_ONLY = " -fvect-cost-model=dynamic"


@dataclass
class Unit:
    """One run of the compiler: a single source, or a batch of them."""

    compiler: str  # with its flags
    sources: list[Path]
    headers: set[Path]
    joined: Path  # where its sources may be written out as one file


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def included_files(build: Path) -> dict[Path, set[Path]]:
    """For each source, what the compiler last read for it."""
    found: dict[Path, set[Path]] = {}
    for block in output_of("ninja", "-C", build, "-t", "deps").split("\n\n"):
        names = [line.strip() for line in block.splitlines()[1:]]
        paths = [(build / name).resolve() for name in names if not name.startswith("/usr/")]
        if paths:
            found.setdefault(paths[0], set()).update(paths)
    return found


def read_units(build: Path) -> list[Unit]:
    includes = included_files(build)
    units = []
    for number, entry in enumerate(json.loads((build / "compile_commands.json").read_text())):
        file = Path(entry["file"])
        if file.parent.name == "Unity":
            sources = [Path(name) for name in re.findall(r'#include "(.+)"', file.read_text())]
        elif not file.is_relative_to(build) and file.suffix in (".c", ".cc"):
            sources = [file]
        else:
            continue
        compiler = entry["command"].replace(GCC_ONLY, "").rpartition(" -o ")[0]
        headers = includes.get(file, set()) - {file, *sources}
        units.append(Unit(compiler, sources, headers, build / "tidy" / f"batch{number}.cc"))
    return units


def write_commands(units: list[Unit], build: Path) -> None:
    entries = [
        {"directory": str(build), "file": str(file), "command": f'{unit.compiler} -c "{file}"'}
        for unit in units
        for file in [*unit.sources, unit.joined]
    ]
    (build / "tidy").mkdir(exist_ok=True)
    (build / "tidy" / "compile_commands.json").write_text(json.dumps(entries, indent=1))


def join(sources: list[Path]) -> str:
    """Their text, and not an #include of each, as some checks look only at the main file."""
    text, earlier = "", set[str]()
    for source in sources:
        code = source.read_text()
        includes = set(re.findall(r"^#include .*\n", code, re.MULTILINE))
        # Only a file that repeats an include of its own is at fault.
        for line in includes & earlier:
            code = code.replace(line, "", 1)
        earlier |= includes
        text += code
    return text


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    chosen = {Path(name).resolve() for name in sys.argv[2:]}
    units = read_units(build)
    write_commands(units, build)
    settings = output_of(CLANG_TIDY, "--version") + digest(ROOT / ".clang-tidy")
    # For omp.h. Clang's own comes in a package that displaces every other version of it.
    gcc_headers = "--extra-arg=-idirafter" + output_of("gcc", "-print-file-name=include").strip()
    CACHE.mkdir(parents=True, exist_ok=True)

    def mark(unit: Unit, source: Path) -> Path:
        contents = sorted(digest(path) for path in [source, *unit.headers])
        key = "".join([settings, unit.compiler.replace(str(ROOT), ""), *contents])
        return CACHE / hashlib.sha256(key.encode()).hexdigest()

    def findings(file: Path, *flags: str) -> str:
        command = [CLANG_TIDY, "--quiet", f"--config-file={ROOT}/.clang-tidy", f"-p={build}/tidy"]
        done = subprocess.run([*command, gcc_headers, *flags, file], capture_output=True, text=True)
        return "" if done.returncode == 0 else done.stdout or done.stderr or f"{file}: crashed"

    def failures_in(unit: Unit) -> int:
        sources = [source for source in unit.sources if source in chosen or not chosen]
        pending = [source for source in sources if not mark(unit, source).exists()]
        # Parsing the headers takes most of the time, so a whole batch is first tried at once.
        passed_together = False
        if len(pending) == len(unit.sources) > 1:
            unit.joined.write_text(join(pending))
            folders = {f"--extra-arg=-iquote{source.parent}" for source in pending}
            passed_together = not findings(unit.joined, *sorted(folders))
        failures = 0
        for source in pending:
            if not passed_together and (found := findings(source)):
                print(found, flush=True)
                failures += 1
            elif (
                unit.headers
            ):  # otherwise it may never have been built, and the key says too little
                mark(unit, source).touch()
        return failures

    known = {source for unit in units for source in unit.sources}
    if not known or not chosen <= known:
        sys.exit(
            f"error: {build} doesn't compile {', '.join(map(str, chosen - known)) or 'a file'}"
        )
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = sum(pool.map(failures_in, units))
    print(f"clang-tidy: {len(chosen or known)} files, {failures} with findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
