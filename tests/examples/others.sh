#!/usr/bin/env bash
# Runs the examples other than the lesson as a user would. The argument is the directory that they were built in.
# Each command stands alone, since `set -e` ignores a failure on the left of `&&`.
set -euo pipefail
built=$1
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cd "$(mktemp -d)"
trap 'rm -rf "$PWD"' EXIT

report_mismatch() {
  echo "$1 lacks: $2"
  cat "$1"
  exit 1
}
assert_contains() { grep -qF -- "$2" "$1" || report_mismatch "$@"; }
assert_matches() { grep -qE -- "$2" "$1" || report_mismatch "$@"; }

ln -s "$root/examples" .
for name in readme descent scalars curve_fit epidemic process; do
  "$built/$name" >"$name.txt"
done
while read -r line; do assert_contains "$root/README.md" "$line"; done < <(cat readme.txt "$root/examples/readme.cpp")
assert_contains readme.txt 'price = 5.67843 * rooms + -12.8922'
assert_contains descent.txt 'y = 2 x + 1'
assert_contains scalars.txt 'dloss/dsignal = -0.4353'
for name in curve_fit epidemic process; do
  assert_matches "$name.txt" '^converged after'
done
assert_matches process.txt 'noise += 0\.(09|10|11)' # The data has a noise level of 0.1.

printf 'naïve text. %.0s' {1..50} >text.txt
"$built/gpt" text.txt --rounds 1 --steps 2 >gpt.txt
assert_contains gpt.txt '600 characters of 9 kinds'
assert_contains gpt.safetensors 'head.weight'

assert_fashion_error() {
  local status=0
  "$built/fashion" --data . 2>error.txt || status=$?
  ((status == 1)) || report_mismatch error.txt "the exit status 1, not $status"
  assert_contains error.txt "$1"
}
if [[ -e $built/fashion ]]; then
  printf 'not the header of an IDX file' | gzip >train-images-idx3-ubyte.gz
  assert_fashion_error 'is not an IDX file'
  printf '\0\0\10\3\0\0\0\1\0\0\0\34\0\0\0\34%784s' '' | gzip | head -c -4 >train-images-idx3-ubyte.gz
  assert_fashion_error 'is cut short or damaged'
fi
