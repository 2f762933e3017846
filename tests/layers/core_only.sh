#!/usr/bin/env bash
# examples/core_only.cpp builds from the core's sources alone, with no other library. The argument is the compiler.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
build_directory=$(mktemp -d)
trap 'rm -rf "$build_directory"' EXIT

"$1" -std=c++23 -I. examples/core_only.cpp engine/*.cpp engine/support/*.cpp engine/tensor/*.cpp -o "$build_directory/core_only"
output=$("$build_directory/core_only")
[[ $output == 'k = 2, b = 1' ]] || { echo "unexpected output: $output" && exit 1; }
