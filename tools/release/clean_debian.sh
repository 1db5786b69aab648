#!/usr/bin/env bash
# Runs the README's first commands on the last commit, in a Debian system that has nothing else.
# Run it as root. The tests fetch PyTorch from PyPI, which takes several gigabytes.
# shellcheck source=tools/release/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
root=$work/readme-root

step "a minimal Debian $DEBIAN_SUITE"
fresh_debian "$root"
fresh_clone "$root/optest"
# shellcheck disable=SC2016  # The backticks are Markdown's.
mapfile -t commands < <(sed -n '/^```sh$/,/^```$/ { /^```$/q; /^```/!p }' "$root/optest/README.md")
((${#commands[@]} > 0)) || { echo "error: README.md shows no command" >&2 && exit 2; }
for command in "${commands[@]}"; do
  step "$command"
  in_debian "$root" "cd /optest && $command"
done
rm -rf "$root"

step "all passed"
