#!/usr/bin/env bash
# Runs the lesson as a user would. The argument is the folder that it was built in.
set -euo pipefail
built=$1
cd "$(mktemp -d)"
trap 'rm -rf "$PWD"' EXIT

has() { grep -qF -- "$2" "$1" || { echo "$1 lacks: $2" && cat "$1" && exit 1; }; }
refuses() {
  local status=0
  "$built/housing" "${@:2}" >/dev/null 2>error.txt || status=$?
  ((status == 1)) || { echo "housing ${*:2} exited with $status" && exit 1; }
  has error.txt "$1"
}

"$built/housing" >lesson.txt
for figure in '"rows": 506' '"RM": 0.695359' '"knn": 20.46666' '"k": 5.67843096295' '"loss": 43.6005517711'; do
  has out/summary.json "$figure"
done
has out/graph.json '"grad":-292.19003003952'
(($(grep -o '<svg role="img"' out/report.html | wc -l) == 8))

printf 'Year;<b>Weight\n2001;1003,5\n2002;NA\n2003;1004,5\n2005;1005,5\n' >own.csv
"$built/housing" own.csv --x year --y 2 --at 2004 --out own >own.txt
has own.txt 'Left out: 1 of the 4 rows'
has own.txt 'would overshoot'
has own/summary.json '"rows": 3'
has own/report.html '&lt;b&gt;Weight'

printf 'a,b\n1,2\n3\n5,6\n' >ragged.csv
printf 'a,b\n1,2\n3,x\n5,6\n' >word.csv
refuses 'cannot read nowhere.csv' nowhere.csv --x a --y b
refuses 'line 3' ragged.csv --x a --y b
refuses '"x" is not a number' word.csv --x a --y b
refuses 'the columns are "a", "b"' word.csv --x c --y b

# What it says must be true of the table.
says() {
  "$built/housing" "${@:2}" >said.txt
  tr '\n' ' ' <said.txt >line.txt
  has line.txt "$1"
}
printf '1,3\n2,5\n3,7\n4,9\n' >exact.csv
printf 'rm,y,z\n100,1,tbd\n100,2,5\n200,2,6\n300,7,7\n300,8,8\n' >repeats.csv
says 'where column 1 is 2, column 2 is 5' exact.csv --x 1 --y 2
says 'passes through every row' exact.csv --x 1 --y 2
says 'the 2 rows where rm is 100 have y from 1 to 2' repeats.csv --x rm --y y
says 'At rm = 200' repeats.csv --x rm --y y
says 'The column z is left out' repeats.csv --x rm --y y
