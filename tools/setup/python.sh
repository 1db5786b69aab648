# shellcheck shell=bash
# The Python environment of the tests, the linters and the benchmarks. It uses conda.sh.

readonly TORCH_VERSION=2.14.1

# Makes ROOT/build/venv, unless it is there and its requirements are unchanged.
ensure_python() {
  local venv=$1/build/venv requirements=$1/tools/setup/requirements.txt wanted
  wanted="torch==$TORCH_VERSION $(cat "$requirements")"
  [[ -f $venv/.made-from && $(<"$venv/.made-from") == "$(realpath "$venv") $wanted" ]] &&
    return 0

  echo "Making the Python environment in $venv" >&2
  rm -rf "$venv"
  # PyPI's PyTorch for x86 Linux brings 4 GB of CUDA libraries. conda-forge has a CPU build.
  if ! { conda_program >/dev/null &&
    conda_install "$venv" python=3.13 pip "pytorch-cpu=$TORCH_VERSION"; }; then
    echo "Without a CPU build from conda-forge, PyTorch comes from PyPI." >&2
    rm -rf "$venv"
    if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
      echo "error: the tests need a python3 of 3.11 or later, or micromamba or conda" >&2
      return 2
    fi
    python3 -m venv "$venv"
  fi
  "$venv/bin/python" -m pip install -q --root-user-action=ignore -r "$requirements" \
    "torch==$TORCH_VERSION" >&2
  echo "$(realpath "$venv") $wanted" >"$venv/.made-from"
}
