import sys
from pathlib import Path

import h5py

from . import elementwise, fused_norms, layers, movement, philox, quantised, serving, small, sums
from .golden import Golden

FAMILIES = {
    "elementwise": elementwise.goldens,
    "reduce": sums.reductions,
    "fused_norms": fused_norms.goldens,
    "matmul": sums.products,
    "transform": movement.goldens,
    "random": philox.goldens,
    "serving": serving.goldens,
    "small": small.goldens,
    "layers": layers.goldens,
    "quantised": quantised.goldens,
}


def write(path: Path, goldens: list[Golden]) -> None:
    with h5py.File(path, "w", libver=("v108", "v108")) as file:
        file.attrs["format_version"] = "1"
        for golden in goldens:
            parent = file.require_group(golden.op)
            group = parent.create_group(str(len(parent)))
            group.attrs["op"] = golden.op
            group.attrs["attributes"] = golden.attributes
            more = {f"output_{name}": tensor for name, tensor in golden.more_outputs.items()}
            for name, tensor in {**golden.inputs, "output": golden.output, **more}.items():
                group.create_dataset(name, data=tensor, track_times=False)


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent
    for family, make in FAMILIES.items():
        write(folder / f"{family}.h5", list(make()))


if __name__ == "__main__":
    main()
