#!/bin/sh
# Rewrites the end of a wiki page from the repository and its timeline. What people write above the marker stays.
set -eu

page='What exists now'
marker='<!-- A schedule rewrites all below this line. -->'
old=$TMPDIR/old.md new=$TMPDIR/new.md

if version=$(fleet agent wiki read "$page" --json 2>/dev/null); then
    version=$(printf %s "$version" | sed 's/.*"version":\([0-9]*\).*/\1/')
    fleet agent wiki read "$page" --version "$version" >"$old"
else
    version=0
    printf '# %s\n\n' "$page" >"$old"
fi

{
    awk -v marker="$marker" 'index($0, marker) { exit } { print }' "$old"
    printf '%s\n\n# Folders\n\n' "$marker"
    git -c core.quotePath=false ls-files |
        awk -F / 'NF > 1 { files[$1]++ } END { for (folder in files) printf "- `%s`: %d files\n", folder, files[folder] }' | sort
    printf '\n# What has landed\n\n'
    fleet agent timeline --markdown --limit 100
} >"$new"

fleet agent wiki write "$page" "$new" --if-version "$version" --note "As of $(git rev-parse --short HEAD)"
