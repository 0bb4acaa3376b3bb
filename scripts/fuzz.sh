#!/bin/sh
# Runs every fuzz target in turn: scripts/fuzz.sh [TIME-EACH [PACKAGES]]
set -eu

fuzztime=${1:-10s}
packages=$(go list "${2:-./...}")
for package in $packages; do
	listing=$(go test -list '^Fuzz' "$package")
	for target in $(echo "$listing" | grep '^Fuzz'); do
		echo "== $package $target"
		# By default, shrinking one new input may take up the whole of a short run.
		go test -run '^$' -fuzz "^$target\$" -fuzztime "$fuzztime" -fuzzminimizetime 20x "$package"
	done
done
