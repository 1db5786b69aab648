"""Runs clang-tidy on every C and C++ file of a build, but not on one that passed as it is now.

A file's key covers its command, the configuration and each project file that it includes.
"""

import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

CLANG_TIDY = "clang-tidy-22"
ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "optest-tidy"
# GCC's own flags, which clang would refuse.
GCC_ONLY = " -fvect-cost-model=dynamic"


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


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    commands = (build / "compile_commands.json").read_text().replace(GCC_ONLY, "")
    (build / "tidy").mkdir(exist_ok=True)
    (build / "tidy" / "compile_commands.json").write_text(commands)
    sources = {
        Path(entry["file"]): entry["command"].replace(str(ROOT), "")
        for entry in json.loads(commands)
        if not Path(entry["file"]).is_relative_to(build)
    }
    includes = included_files(build)
    settings = output_of(CLANG_TIDY, "--version") + digest(ROOT / ".clang-tidy")
    # For omp.h. Clang's own comes in a package that displaces every other version of it.
    gcc_headers = "--extra-arg=-idirafter" + output_of("gcc", "-print-file-name=include").strip()
    CACHE.mkdir(parents=True, exist_ok=True)

    def passes(source: Path) -> bool:
        contents = sorted(digest(path) for path in includes[source])
        key = hashlib.sha256("".join([settings, sources[source], *contents]).encode())
        mark = CACHE / key.hexdigest()
        if mark.exists():
            return True
        command = [CLANG_TIDY, "--quiet", "-p", str(build / "tidy"), gcc_headers, str(source)]
        result = subprocess.run(command, check=False, capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout or result.stderr, flush=True)
            return False
        mark.touch()
        return True

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = list(pool.map(passes, sources)).count(False)
    print(f"clang-tidy: {len(sources)} files, {failures} with findings")
    return 1 if failures or not sources else 0


if __name__ == "__main__":
    sys.exit(main())
