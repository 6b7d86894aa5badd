#!/bin/sh
# Passes if every link on every page leads to a file.
status=0
for page in *.html; do
    # shellcheck disable=SC2013 # No link has a space in it.
    for link in $(sed -n 's/.*href="\([^":#]*\)".*/\1/p' "$page"); do
        [ -f "$link" ] || { echo "$page links to $link, which doesn't exist"; status=1; }
    done
done
exit "$status"
