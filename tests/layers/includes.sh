#!/usr/bin/env bash
# Each directory includes only the layers that it may use, and Highway only in engine/kernels. Models
# include only installed headers, and so do the installed headers themselves. The arguments are those headers.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

declare -A allowed
# allow DIRECTORY DEPENDENCY...; a directory may also use what its dependencies use.
allow() {
  local dependency
  allowed[$1]=" $1 "
  for dependency in "${@:2}"; do allowed[$1]+=${allowed[$dependency]}; done
}
allow engine/support
allow engine/tensor engine/support
allow engine engine/tensor
allow engine/kernels engine/tensor
allow engine/primitive engine engine/kernels
allow engine/inspect engine
allow engine/compiler engine/primitive engine/inspect
allow ops engine/primitive
allow ops/networks ops
allow ops/matrices ops
allow models/data ops engine/compiler
allow models/optimizers models/data
allow models models/optimizers
allow models/fits models
allow models/networks models ops/networks
allow models/checkpoint models/networks
allow examples
allow examples/housing

installed=" $* "
utilities=$(printf ' engine/support/%s.hpp ' throw_error files floating_point thread_pool) # These know nothing of graphs.

status=0
report() { echo "$1" && status=1; }
while IFS=: read -r file included; do
  target=$(realpath -m --relative-to=. "${file%/*}/$included")
  [[ -e $target ]] || continue # The build writes it, or the include path has it.
  [[ ${allowed[${file%/*}]} == *" ${target%/*} "* ]] || report "$file includes $target, which its layer may not use"
  [[ $installed != *" $file "* || $installed == *" $target "* ]] || report "$file is installed, but $target is not"
  if [[ $file == models/* ]] && [[ $target == engine/* || $target == ops/* ]]; then
    [[ $installed$utilities == *" $target "* ]] || report "$file includes $target, which is not public"
  fi
done < <(grep -r --include='*.[ch]pp' '^#include "' engine ops models examples | sed 's/#include "//; s/".*//')

while read -r file; do report "$file has SIMD code outside engine/kernels"; done < <(
  grep -rlE --include='*.[ch]pp' --exclude-dir=kernels 'hwy[/:]|HWY_|hn::' engine ops models examples
)
exit $status
