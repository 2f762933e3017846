#!/usr/bin/env bash
# Uses backflow from a project outside the checkout, by each route. The argument is a finished build.
set -euo pipefail
built=$1
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cd "$(mktemp -d)"
trap 'rm -rf "$PWD"' EXIT
cp -r "$root/tests/package/consumer" .

quietly() { "$@" >log.txt 2>&1 || { cat log.txt && exit 1; }; }
consume() {
  quietly cmake -S consumer -B "build-$1" -DROUTE="$1" "${@:2}"
  quietly cmake --build "build-$1" -j "$(getconf _NPROCESSORS_ONLN)"
  if grep -i warning log.txt; then exit 1; fi
  "build-$1/consumer"
  echo "$1: works"
}

quietly cmake --install "$built" --prefix "$PWD/first"
mv first moved
consume installed -DCMAKE_PREFIX_PATH="$PWD/moved"
quietly moved/bin/housing

quietly cpack --config "$built/CPackConfig.cmake" -B packed
mkdir unpacked && tar -xf packed/*.tar.gz -C unpacked --strip-components 1
consume packaged -DCMAKE_PREFIX_PATH="$PWD/unpacked"

quick=(-DBACKFLOW_NATIVE=ON -DCMAKE_DISABLE_FIND_PACKAGE_{doctest,CLI11,ZLIB}"=ON" --no-warn-unused-cli)
consume subdirectory -DSOURCE="$root" "${quick[@]}"
grep -q -- -O2 build-subdirectory/backflow/CMakeFiles/backflow_kernels.dir/flags.make

mkdir repository && cp -r "$root"/{CMakeLists.txt,.cmake,engine,ops,models} repository
(cd repository && git init -qb main && git add . && git -c user.name=test -c user.email=test commit -qm test)
consume fetch -DSOURCE="$PWD/repository" -DBUILD_SHARED_LIBS=ON "${quick[@]}"
"$root/tests/process/symbols.sh" build-fetch/_deps/backflow-build/libbackflow.so
