"""The transform family, from NumPy's and PyTorch's own indexing."""

from collections.abc import Iterator

import numpy as np
import torch

from .golden import Array, Golden, edge_floats, narrow, wide


def moves(x: Array, rng: np.random.Generator) -> Iterator[Golden]:
    """`x` has the shape (3, 4, 5)."""
    y, inputs = (x if x.dtype.kind == "i" else wide(x)), {"x": x}
    yield Golden("transpose", inputs, y.transpose(1, 2, 0), "perm=1,2,0")
    yield Golden("reshape", inputs, y.reshape(6, -1), "shape=6,-1")
    spread = np.broadcast_to(y[:, :1], (2, 3, 6, 5))
    yield Golden("broadcast_to", {"x": x[:, :1]}, spread, "shape=2,3,6,5")
    padded = np.pad(y, [(0, 1), (2, 0), (1, 3)], constant_values=-7)
    yield Golden("pad", inputs, padded, "before=0,2,1 after=1,0,3 value=-7")
    yield Golden(
        "slice", inputs, y[-9:9:2, 9:-9:-1, -2:0:-2], "starts=-9,9,-2 ends=9,-9,0 steps=2,-1,-2"
    )
    yield Golden("slice", inputs, y[2:1, 1:-1, 0:5:9], "starts=2,1,0 ends=1,-1,5 steps=1,1,9")
    overhanging = np.pad(y[1:, 2:, 1:3], [(0, 0), (0, 2), (0, 0)])
    yield Golden("view", inputs, overhanging, "shape=2,4,2 offsets=1,2,1")
    assembled = y.copy()
    assembled[1:, 1:3, 2:] = y[:2, :2, :3]
    yield Golden("assemble", {"tile": x[:2, :2, :3], "destination": x}, assembled, "offsets=1,1,2")
    joined = np.concatenate([y, y[:, :0], y[:, 1:]], 1)
    yield Golden("concat", {"x0": x, "x1": x[:, :0], "x2": x[:, 1:]}, joined, "axis=-2")

    t = torch.from_numpy(y)
    index = rng.integers(-4, 4, (2, 6, 3))
    gathered = torch.gather(t, 1, torch.from_numpy(index % 4)).numpy()
    yield Golden("gather", {"x": x, "index": index}, gathered, "axis=1")
    yield Golden("index_select", {"x": x, "index": index[0]}, np.take(y, index[0], 1), "axis=1")
    index = rng.permuted(np.broadcast_to(np.arange(-2, 2)[:, None], (2, 4, 3)), axis=1)[:, :3]
    scattered = torch.scatter(t, 1, torch.from_numpy(index % 4), t.flip(2)).numpy()
    yield Golden("scatter", {"x": x, "index": index, "source": x[:, :, ::-1]}, scattered, "axis=1")


def goldens() -> Iterator[Golden]:
    rng = np.random.default_rng(3)
    for dtype in ("float32", "bfloat16"):
        values = np.concatenate([edge_floats(dtype), np.arange(10, 47)])
        yield from moves(narrow(rng.permutation(values).reshape(3, 4, 5), dtype), rng)
    yield from moves(2**62 + np.arange(60).reshape(3, 4, 5), rng)
