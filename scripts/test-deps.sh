#!/bin/sh
# Installs the programs that the tests need and this system lacks. With the
# argument bench, it also installs the benchmark's peer, tds_fdw.
set -eu
tools=$(cd "$(dirname "$0")/.." && pwd)/.tools

has_postgres() {
	for initdb in /usr/lib/postgresql/*/bin/initdb; do
		[ -x "$initdb" ] && return 0
	done
	command -v initdb >/dev/null
}

# Running a Java source file takes a JDK, version 11 or later.
has_jdk() {
	java --list-modules 2>/dev/null | grep -q '^jdk\.compiler@'
}

# The stand-in for SQL Anywhere's client is compiled by the tests.
has_cc() {
	echo '#include <pthread.h>' | ${CC:-cc} -E - >/dev/null 2>&1
}

has_browser() {
	{ command -v chromium || command -v chromium-browser || command -v google-chrome; } >/dev/null
}

missing=
has_postgres || missing="$missing postgresql"
{ command -v tsql && command -v freebcp; } >/dev/null || missing="$missing freetds-bin"
[ -f /usr/share/java/jtds.jar ] || missing="$missing libjtds-java"
command -v kcat >/dev/null || missing="$missing kcat"
has_jdk || missing="$missing default-jdk-headless"
has_cc || missing="$missing gcc libc6-dev"
has_browser || missing="$missing chromium"
command -v tsc >/dev/null || missing="$missing node-typescript"
command -v git >/dev/null || missing="$missing git"
command -v openssl >/dev/null || missing="$missing openssl"
promtool=
command -v promtool >/dev/null || [ -x "$tools/promtool" ] || promtool=" promtool"

# An extension's package is named for the server's version, which may be yet to come.
major=$(find /usr/lib/postgresql -name initdb 2>/dev/null | cut -d/ -f5 | sort -n | tail -n 1)
need_extension() {
	[ -f "/usr/share/postgresql/$major/extension/$1.control" ] || missing="$missing postgresql-$major-$2"
}
if [ -n "$major" ]; then
	need_extension postgis postgis-3
	[ "${1:-}" != bench ] || need_extension tds_fdw tds-fdw
elif ! has_postgres; then
	missing="$missing postgresql-postgis"
fi
[ -n "$missing$promtool" ] || exit 0

fail() {
	echo "The tests need these Debian packages, or their equivalents:$missing$promtool" >&2
	echo "$1 Install them, or run 'go test ./...', which skips the tests that need them." >&2
	exit 1
}

command -v apt-get >/dev/null || fail "This system has no apt-get."
sudo=
if [ "$(id -u)" -ne 0 ]; then
	command -v sudo >/dev/null || fail "You are not root, and there is no sudo."
	sudo=sudo
fi

echo "Installing$missing$promtool"
$sudo apt-get update -qq

# Where promtool has no package of its own, installing the one that has it would start a server.
if [ -n "$promtool" ] && apt-cache show promtool 2>/dev/null | grep -q '^Package:'; then
	missing="$missing promtool"
elif [ -n "$promtool" ]; then
	scratch=$(mktemp -d)
	trap 'rm -rf "$scratch"' EXIT
	(cd "$scratch" && apt-get download -qq prometheus && dpkg-deb -x prometheus_*.deb files)
	install -D "$scratch/files/usr/bin/promtool" "$tools/promtool"
fi
[ -n "$missing" ] || exit 0
# shellcheck disable=SC2086 # a list of words
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
