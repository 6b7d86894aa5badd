#!/bin/sh
# Writes FILE.tar.gz: the folder of a small fleet as `fleet` on PATH leaves it, for later releases to open.
# Run it as `unshare --net sh make.sh FILE.tar.gz`, with nats-server on PATH. The keys in it guard nothing.
set -eu
archive=$(realpath "$1")
scratch=/tmp/fleet-release
mkdir "$scratch" && cd "$scratch"
export HOME="$scratch" FLEET_HOME="$scratch/fleet"
ip link set lo up

mkdir fleet
for engine in claude codex gemini opencode goose hermes; do
    printf '[engines.%s]\ncommand = "/dev/null"\n' "$engine"
done >fleet/config.toml
fleet up --listen 127.0.0.1:7420 --name home --slots 2 2>log &
controller=$!
until grep -qs Ready log; do sleep 0.1; done

git init --quiet --initial-branch=main app
echo 'An app.' >app/README
git -C app add . && git -C app -c user.name=Test -c user.email=test@fleet.invalid commit --quiet --message Start
fleet repo add app --check 'test -e README'
echo dummy-value | fleet secret set TOKEN
echo 'Be brief.' >role.md && fleet role add terse --file role.md
echo 'Ship on Fridays.' >page.md && fleet wiki write Habits page.md
fleet memory retain 'The app has no tests'
fleet schedule add yearly --briefing --cron '0 0 29 2 *'

run() {
    name=$1
    shift
    fleet run --repo app --engine shell --name "$name" "$@"
}
run landed 'echo Working; echo one >one; fleet agent done "Add one"' --artifact one --wait
run failed 'exit 1' --retries 0 --wait || true
run gated 'echo gated >gated' --gate --wait || true
run asking "fleet agent context | grep -q '^## answer' || exec fleet agent block 'Which?'; printenv TOKEN | wc -c >size" \
    --secret TOKEN --wait || true
run child 'cp size copy' --after asking

# This one ends while its node is down, so only the node's folder has its work.
run stranded "echo Begun; echo two >two; until [ -e $scratch/go ]; do sleep 0.1; done"
until fleet logs stranded | grep -q Begun; do sleep 0.1; done
kill -9 "$controller"
touch go
sleep 3

tar --create --gzip --file "$archive" --exclude=backups --exclude=fleet.log --exclude=nats.conf \
    --exclude=node/bin fleet
cd / && rm -rf "$scratch"
