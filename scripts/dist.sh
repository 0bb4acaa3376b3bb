#!/bin/sh
# Builds the release into dist. VERSION and PLATFORMS override the defaults below.
set -eu
cd "$(dirname "$0")/.."

fail() {
	echo "dist: $1" >&2
	exit 1
}

for program in go zip dpkg-deb sha256sum; do
	command -v $program >/dev/null || fail "$program is not installed; a release is built on Debian or Ubuntu"
done

# The commit's tag, or else a version that sorts before any tag, and by the commit's time.
describe() {
	git describe --tags --exact-match --match 'v[0-9]*' 2>/dev/null ||
		TZ=UTC git log -1 --date=format-local:%Y%m%d%H%M%S --format=v0.0.0-%cd-%h
}
if [ -z "${VERSION:-}" ]; then
	VERSION=$(describe) || fail "this is no git checkout; set VERSION, as in VERSION=v1.2.3"
	[ -z "$(git status --porcelain)" ] || VERSION=$VERSION+dirty
fi
version=${VERSION#v}
case $version in
[!0-9]* | *[!0-9A-Za-z.+-]* | '') fail "VERSION must be like v1.2.3 or v1.2.3-rc.1, not '$VERSION'" ;;
esac

umask 022
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/dist"

# notices prints the licences of Go and of the modules that are linked in.
notices() {
	{
		echo "go $(go env GOROOT)"
		go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/syphon
	} | LC_ALL=C sort -u | while read -r module dir; do
		find "$dir" -maxdepth 1 -type f \( -iname '*licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) | LC_ALL=C sort | while read -r file; do
			printf '\n==== %s: %s\n\n' "$module" "${file##*/}"
			cat "$file"
		done
	done
}

for platform in ${PLATFORMS:-linux/amd64 linux/arm64 windows/amd64 windows/arm64 darwin/amd64 darwin/arm64}; do
	export CGO_ENABLED=0 GOOS="${platform%/*}" GOARCH="${platform#*/}"
	name=syphon_${version}_${GOOS}_$GOARCH
	echo "$name"
	mkdir -p "$work/$name/deploy"
	go build -trimpath -ldflags "-s -w -X main.stampedVersion=v$version" -o "$work/$name/" ./cmd/syphon
	# The linker ignores a stamp for a variable that is not there.
	if [ "$platform" = "$(go env GOHOSTOS)/$(go env GOHOSTARCH)" ]; then
		"$work/$name/syphon" version | grep -qF "syphon v$version " || fail "the program does not tell the version that it was given"
	fi
	cp -R LICENSE README.md docs "$work/$name"
	cp -R deploy/grafana deploy/kubernetes deploy/prometheus "$work/$name/deploy"
	notices >"$work/$name/THIRD-PARTY-LICENSES"

	case $GOOS in
	windows) (cd "$work" && zip -qrX "dist/$name.zip" "$name") ;;
	*) tar -C "$work" --owner=0 --group=0 --numeric-owner --sort=name -czf "$work/dist/$name.tar.gz" "$name" ;;
	esac
	[ "$GOOS" != linux ] || sh scripts/deb.sh "$work/$name" "$version" "$GOARCH" "$work/dist/syphon_${version}_$GOARCH.deb"
done

(cd "$work/dist" && sha256sum syphon_* >SHA256SUMS)
rm -rf dist
mv "$work/dist" dist
