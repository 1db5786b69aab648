#!/usr/bin/env bash
# Makes a wheel of the last commit that needs nothing but glibc 2.28, and tries it on a minimal
# Debian system. Run it as root, with micromamba or conda.
# shellcheck source=tools/release/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
stage=$work/wheel root=$work/wheel-root out=$work/manylinux
rm -rf "$stage" "$out"
mkdir -p "$stage" "$out"

step "the environments"
newest_conda_forge
ensure_python "$checkout"
python=$(realpath "$checkout/build/venv")/bin/python
"$python" -m venv "$stage/tools"
"$stage/tools/bin/pip" install -q auditwheel==6.8.2 patchelf wheel

step "the build"
fresh_clone "$stage/clone"
(
  use_conda "$forge"
  SKBUILD_BUILD_DIR=build "$stage/tools/bin/pip" wheel -q --no-deps -w "$stage" "$stage/clone"
  gcc -shared -fPIC -I "$stage/clone/build/include/optest_backend" \
    "$stage/clone/tools/plugins/tutorial.c" -o "$stage/libtutorial.so"
)

step "its libraries"
PATH=$stage/tools/bin:$PATH "$checkout/tools/release/bundle.sh" "$stage"/*.whl "$forge" "$out"

step "the main job and optest.check, on a Debian system that has none of them"
fresh_debian "$root"
cp "$out"/*.whl "$stage/libtutorial.so" "$checkout"/tools/release/{main_job.sh,check_job.py} \
  "$root/tmp"
# The system has no Python either. It borrows ours, for PyTorch; that is on no path of libraries.
in_debian "$root" "
  '$python' -m venv --system-site-packages /opt/user
  /opt/user/bin/pip install -q --no-index /tmp/*.whl
  OPTEST_TUTORIAL_PLUGIN=/tmp/libtutorial.so /tmp/main_job.sh /opt/user /opt/user/bin/python
  cd /tmp && /opt/user/bin/python check_job.py" "${python%/bin/python}"

step "the cases, under glibc 2.28 itself"
glibc=$(echo "$forge"/*-conda-linux-gnu/sysroot/lib64)
"$glibc/ld-2.28.so" --library-path "$glibc" "$root/opt/user/bin/run-op-test" \
  "$root"/opt/user/share/optest/cases/{smoke,goldens} --quiet --report "$stage/report.pb"
rm -rf "$root" "$stage"

step "all passed: $(echo "$out"/*.whl)"
