# shellcheck shell=bash
# The Python environment of the tests, the linters and the benchmarks.

readonly TORCH_VERSION=2.14.1

# Makes ROOT/build/venv, unless it is there and its requirements are unchanged.
ensure_python() {
  local venv=$1/build/venv requirements=$1/tools/setup/requirements.txt wanted
  wanted="$venv torch==$TORCH_VERSION $(cat "$requirements")"
  [[ -f $venv/.made-from && $(<"$venv/.made-from") == "$wanted" ]] && return 0

  echo "Making the Python environment in $venv" >&2
  rm -rf "$venv"
  # PyPI's PyTorch for x86 Linux brings 4 GB of CUDA libraries. conda-forge has a CPU build.
  if ! { command -v micromamba >/dev/null &&
    micromamba create -q -y -p "$venv" -c conda-forge python=3.13 pip \
      "pytorch-cpu=$TORCH_VERSION" >&2; }; then
    echo "Without a CPU build from micromamba, PyTorch comes from PyPI." >&2
    rm -rf "$venv"
    python3 -m venv "$venv"
  fi
  "$venv/bin/python" -m pip install -q --root-user-action=ignore -r "$requirements" \
    "torch==$TORCH_VERSION" >&2
  echo "$wanted" >"$venv/.made-from"
}
