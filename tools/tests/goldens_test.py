"""The committed goldens are what their script writes."""

import subprocess
import sys

import h5py
import numpy as np
from conftest import ROOT


def contents(path):
    found = {}

    def note(name, item):
        found[name] = item[()] if isinstance(item, h5py.Dataset) else dict(item.attrs)

    with h5py.File(path) as file:
        file.visititems(note)
    return found


def test_the_script_reproduces_the_goldens(tmp_path):
    subprocess.run([sys.executable, "-m", "golden.make_goldens", tmp_path], cwd=ROOT, check=True)
    committed = sorted((ROOT / "golden").glob("*.h5"))
    assert [path.name for path in committed] == sorted(path.name for path in tmp_path.iterdir())
    assert sum(path.stat().st_size for path in committed) < 5e6
    for path in committed:
        old, new = contents(path), contents(tmp_path / path.name)
        assert old.keys() == new.keys()
        for name, value in old.items():
            if isinstance(value, dict):
                assert value == new[name]
            elif value.dtype.kind == "f":
                np.testing.assert_allclose(value, new[name], 1e-12, 1e-13, err_msg=name)
            else:
                assert value.tobytes() == new[name].tobytes(), name
