#!/bin/sh
# Posts the feed to the URL that it is given. The token goes by standard input, where `ps` can't see it.
set -eu

echo "Authorization: Bearer $DEPLOY_TOKEN" |
    curl --silent --show-error --fail --header @- --json @feed/tips.json "$1"
echo "Deployed the feed of $(git rev-parse --short HEAD)" >"$FLEET_DONE"
