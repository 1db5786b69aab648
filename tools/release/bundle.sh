#!/usr/bin/env bash
# Writes to FOLDER a manylinux copy of WHEEL, which was built in the conda environment PREFIX:
#   bundle.sh WHEEL PREFIX FOLDER        with auditwheel, patchelf and wheel on the PATH
set -euo pipefail
built=$1 prefix=$2 out=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work"/{libs,renamed}

wheel unpack -d "$work/plain" "$built"
mapfile -t libraries < <(ldd "$work"/plain/*/*.data/scripts/* |
  awk -v lib="$prefix/" 'index($3, lib) == 1 { print $1 }' | sort -u)
for library in "${libraries[@]}"; do cp -L "$prefix/lib/$library" "$work/libs"; done

# auditwheel leaves these to the system, where they may be absent, or too old for conda-forge's
# libraries. Under other names it takes them along.
renames=()
for library in libstdc++.so.6 libgcc_s.so.1 libz.so.1; do
  mv "$work/libs/$library" "$work/libs/${library/.so/-forge.so}"
  renames+=(--replace-needed "$library" "${library/.so/-forge.so}")
done
for file in "$work"/plain/*/*.data/scripts/* "$work"/libs/*; do
  patchelf "${renames[@]}" "$file"
  patchelf --remove-rpath "$file"
done
wheel pack -d "$work/renamed" "$work"/plain/*
auditwheel repair --plat auto --only-plat --ldpaths "$work/libs" -w "$work/repaired" \
  "$work"/renamed/*.whl

# auditwheel picks its tag by the version of libstdc++ too, although that comes along. Only glibc's
# matters.
glibc=$(objdump -p "$work"/plain/*/*.data/scripts/* "$work"/libs/* |
  sed -n 's/.* GLIBC_\([0-9.]*\)$/\1/p' | sort -V | tail -n 1)
if ! printf '%s\n' "$glibc" 2.28 | sort -C -V; then
  echo "error: the wheel needs glibc $glibc, and not just 2.28" >&2
  exit 1
fi
wheel tags --remove --platform-tag "manylinux_2_28_$(uname -m)" "$work"/repaired/*.whl

# auditwheel puts a Python script in each program's place, which slows its start and fails after
# `pip install --user`. So the programs go back to bin/, and their libraries to lib/optest/.
wheel unpack -d "$work/final" "$work"/repaired/*.whl
tree=$(echo "$work"/final/*)
data=$(echo "$tree"/*.data)
mkdir -p "$data/data/lib"
mv "$tree/optest.libs" "$data/data/lib/optest"
for program in "$tree"/optest.scripts/*; do
  # shellcheck disable=SC2016  # The loader expands it.
  patchelf --force-rpath --set-rpath '$ORIGIN/../lib/optest' "$program"
  mv "$program" "$data/scripts"
done
rmdir "$tree/optest.scripts"

# Each library's licence goes with it.
licences=$(echo "$tree"/*.dist-info)/licenses/bundled
mkdir -p "$licences"
printf '"lib/%s"\n' "${libraries[@]}" >"$work/bundled"
grep -l -F -f "$work/bundled" "$prefix"/conda-meta/*.json | while read -r record; do
  package=$(basename "$record" .json)
  field() { sed -n "s/^ *\"$1\": \"\(.*\)\",\?\$/\1/p" "$record"; }
  echo "$package: $(field license), from $(field url)" >>"$licences/PACKAGES"
  texts=$(field extracted_package_dir)/info/licenses
  if [[ -d $texts ]]; then cp -r "$texts" "$licences/$package"; fi
done
wheel pack -d "$out" "$tree"
