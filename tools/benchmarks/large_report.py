"""How long merge, gate and the page take on a real report of 100,000 cases.

After tools/test.sh: build/venv/bin/python tools/benchmarks/large_report.py
"""

import json
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

PROGRAM = Path(__file__).resolve().parents[2] / "build/bin/run-op-test"
OPERATORS = ["add", "mul", "div", "exp", "log", "sqrt", "tanh", "sum", "mean", "softmax"]
SHAPES = [f"{rows}x{columns}" for rows in range(1, 51) for columns in range(1, 101)]
SHARDS = 4
TRIALS = 3


def seconds_of(folder: Path, *arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([PROGRAM, *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def seconds_to_open(page: Path) -> list[float]:
    """From the start of loading until the finished page has been painted."""
    times = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(TRIALS):
            tab = browser.new_page(viewport={"width": 1440, "height": 900})
            start = time.perf_counter()
            tab.goto(page.as_uri())
            tab.evaluate("new Promise(f => requestAnimationFrame(() => requestAnimationFrame(f)))")
            times.append(time.perf_counter() - start)
            if not tab.inner_text("#shown").endswith("of 100,000"):
                raise SystemExit("the page does not list 100,000 cases")
            tab.close()
    return times


def show(what: str, times: list[float], file: Path) -> None:
    print(
        f"{what:24} median {statistics.median(times):5.2f} s, at most {max(times):5.2f} s; "
        f"{file.name} has {file.stat().st_size / 1e6:.0f} MB",
        flush=True,
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cases = {"op": OPERATORS, "dtype": ["float32", "float16"], "shape": SHAPES}
        (folder / "cases.json").write_text(json.dumps({"case": cases}))
        shards = [f"shard{i}.pb" for i in range(SHARDS)]
        for i, shard in enumerate(shards):
            seconds_of(folder, "cases.json", "--shard", f"{i}/{SHARDS}", "--report", shard)

        def measure(what: str, file: str, *arguments: str) -> None:
            show(what, [seconds_of(folder, *arguments) for _ in range(TRIALS)], folder / file)

        measure(f"merge of {SHARDS} shards", "new.pb", "merge", *shards, "--report", "new.pb")
        for baseline, kind in (("old.pb", "binary"), ("old.textproto", "text")):
            seconds_of(folder, "gate", "--baseline", baseline, "new.pb", "--update")
            measure(f"gate, {kind} baseline", baseline, "gate", "--baseline", baseline, "new.pb")
        measure("writing the page", "page.html", "report", "new.pb", "--html", "page.html")
        show("opening the page", seconds_to_open(folder / "page.html"), folder / "page.html")


if __name__ == "__main__":
    main()
