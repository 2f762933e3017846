#!/usr/bin/env bash
# The library defines no symbol of a header-only dependency that a program's own copy could be merged with, and as a
# shared library it exports only its own. The argument is the library's file.
set -euo pipefail

if [[ $1 == *.a ]]; then
  symbols=$(nm --extern-only --defined-only --just-symbols "$1")
  unexpected=$(grep -E '^_Z[A-Z]*(5Eigen|9nanoflann|10fast_float)' <<<"$symbols" || true)
else
  symbols=$(nm --dynamic --defined-only --just-symbols "$1")
  unexpected=$(grep -vE '^_Z[A-Z]*8backflow' <<<"$symbols" || true)
fi
grep -q 8backflow <<<"$symbols"
[[ -z $unexpected ]] || { head <<<"$unexpected" | c++filt && exit 1; }
