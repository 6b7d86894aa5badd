#!/bin/sh
# Stands in for Android's package manager: `pm install [-r] [-t] FILE` and `pm path PACKAGE`.
set -eu

fail() {
    echo "$1" >&2
    exit 1
}

# Prints the package name and version code of an APK, and nothing for any other file.
identify() {
    root=/tools/aapt
    lib=lib/$(uname -m)-linux-gnu
    LD_LIBRARY_PATH=$root/usr/$lib/android:$root/usr/$lib:$root/usr/lib/p7zip:$root/$lib \
        $root/usr/bin/aapt dump badging "$1" 2>/dev/null |
        sed -n "s/^package: name='\([^']*\)' versionCode='\([0-9]*\)'.*/\1 \2/p"
}

install_package() {
    while [ "${1-}" = -r ] || [ "${1-}" = -t ]; do shift; done
    [ $# -eq 1 ] || fail "Error: expected one file, but got: $*"
    [ -f "$1" ] || fail "Error: Unable to open file: $1"

    identity=$(identify "$1")
    [ "$identity" ] || fail "Failure [INSTALL_PARSE_FAILED_NOT_APK: Failed to parse $1]"
    [ ! -s /data/system/refusal ] || fail "Failure [$(cat /data/system/refusal)]"

    folder=/data/app/${identity% *}
    mkdir -p "$folder"
    cp "$1" "$folder/base.apk"
    echo "$identity $(sha256sum -b "$folder/base.apk")" >>/data/system/installs
    echo Success
}

print_path() {
    [ -f "/data/app/$1/base.apk" ] && echo "package:/data/app/$1/base.apk"
}

case ${1-} in
install) shift && install_package "$@" ;;
path) print_path "$2" ;;
*) fail "Unknown command: ${1-}" ;;
esac
