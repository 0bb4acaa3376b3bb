#!/bin/sh
# Usage: deb.sh FOLDER VERSION ARCH FILE
# Packs FOLDER, which has the program syphon and the documents that go with it, into FILE.
set -eu
folder=$1 version=$2 arch=$3 file=$4
from=$(dirname "$0")/../deploy/debian

umask 022
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"

doc=$root/usr/share/doc/syphon
mkdir -p "$root/DEBIAN" "$root/usr/bin" "$doc"
cp -R "$folder/." "$doc"
mv "$doc/syphon" "$root/usr/bin/syphon"
mv "$doc/LICENSE" "$doc/copyright"
chmod -R u=rwX,go=rX "$root"
install -D -m 644 "$from/syphon.service" "$root/lib/systemd/system/syphon.service"
install -D -m 600 "$from/default" "$root/etc/default/syphon"
install -m 644 "$from/syphon-broker.service" "$root/lib/systemd/system"
install -m 644 "$from/broker-default" "$root/etc/default/syphon-broker"

install -m 755 "$from/postinst" "$from/prerm" "$from/postrm" "$root/DEBIAN"
printf '%s\n' /etc/default/syphon /etc/default/syphon-broker >"$root/DEBIAN/conffiles"
(cd "$root" && find usr lib -type f -exec md5sum {} + | LC_ALL=C sort -k 2 >DEBIAN/md5sums)
# To dpkg, 1.0.0~rc1 comes before 1.0.0, and 1.0.0-rc1 after it.
version=$(echo "${version#v}" | tr - '~')
size=$(du -sk --apparent-size "$root" | cut -f 1)
sed -e "s/@VERSION@/$version/" -e "s/@ARCH@/$arch/" -e "s/@SIZE@/$size/" "$from/control" >"$root/DEBIAN/control"

dpkg-deb --root-owner-group -Z"${DEB_COMPRESSION:-xz}" --build "$root" "$file" >/dev/null
