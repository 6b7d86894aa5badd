#!/bin/sh
# Packs a built `fleet` with its completions, man pages and manual: as a tarball, and where dpkg is, as a Debian package.
# Usage: package.sh PROGRAM OUTPUT_FOLDER
set -eu

program=$1
out=$2
source=$(dirname "$0")/..
version=$("$program" --version | cut -d' ' -f2)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022

name=fleet-$version-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m)
tree=$work/$name
share=$tree/share
mkdir -p "$out" "$tree/bin" "$share/man/man1" "$share/doc/fleet/deploy"
install -m 755 "$program" "$tree/bin/fleet"

completions() {
    mkdir -p "$(dirname "$share/$2")"
    "$program" completions "$1" >"$share/$2"
}
completions bash bash-completion/completions/fleet
completions fish fish/vendor_completions.d/fleet.fish
completions zsh zsh/site-functions/_fleet

"$program" internal manual "$share/man/man1"
gzip -9n "$share"/man/man1/*
cp -R "$source/README.md" "$source/ARCHITECTURE.md" "$source/docs" "$source/examples" "$source"/LICENSE-* "$share/doc/fleet"
cp "$source"/deploy/*.yml "$source"/deploy/*.hujson "$source"/deploy/*.conf "$share/doc/fleet/deploy"
chmod -R u=rwX,go=rX "$tree"

tar -czf "$out/$name.tar.gz" -C "$work" "$name"
echo "$out/$name.tar.gz"
command -v dpkg-deb >/dev/null || exit 0

# Debian's zsh looks in a folder of its own.
mv "$share/zsh/site-functions" "$share/zsh/vendor-completions"
cp "$source/LICENSE-MIT" "$share/doc/fleet/copyright"
mkdir -p "$work/root/DEBIAN"
mv "$tree" "$work/root/usr"

# It doesn't depend on nats-server, whose package starts a server that anyone may use. Fleet unpacks that for itself.
architecture=$(dpkg --print-architecture)
cat >"$work/root/DEBIAN/control" <<CONTROL
Package: fleet
Version: $version
Architecture: $architecture
Maintainer: Fleet <fleet@fleet.invalid>
Section: devel
Priority: optional
Installed-Size: $(du -sk "$work/root/usr" | cut -f1)
Depends: git (>= 1:2.38), libc6 (>= $(getconf GNU_LIBC_VERSION | cut -d' ' -f2)), libgcc-s1, ca-certificates
Description: one crew of coding agents on a home server and spare machines
 Fleet runs goals in parallel on whichever machines are up, lands only work
 that passes your checks, and puts each new Android build on your phone.
CONTROL
package=$out/fleet_${version}_$architecture.deb
dpkg-deb --root-owner-group -Zgzip --build "$work/root" "$package" >/dev/null
echo "$package"
