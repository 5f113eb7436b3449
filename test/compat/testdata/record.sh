#!/usr/bin/env bash
# Makes a release's real fixtures, cut-short.census and archive, in namespaces that hide this machine's names. It needs root.
#
#   record.sh MEMCENSUS DIR
set -euo pipefail
if (($$ != 1)); then
	exec env -i PATH=/srv:/usr/bin:/bin unshare --pid --fork --kill-child --mount-proc --uts --cgroup "$0" "$@"
fi
hostname web-1
mount -t tmpfs none /srv
cp "$1" /srv/memcensus
gcc -O1 -o /srv/hold -x c - <"$(dirname "$0")/hold.c"
out=$(realpath "$2")
cd /srv

# The recorder is killed, and its last frame torn.
memcensus run --heap --heap-interval 0 -o cut-short.census -- hold &
recorder=$!
sleep 2
memcensus ctl dump --recorder "$recorder"
sleep 3
kill -KILL "$recorder"
head -c -9 cut-short.census >"$out/cut-short.census"

# One program is killed, and one, whose name needs escaping, outlives the agent.
ln -s hold killed
ln -s hold kept
killed &
victim=$!
kept &
cat >serve.toml <<'END'
listen = "127.0.0.1:0"
dir = "/srv/archive"
interval = "1s"
poll = "20ms"
target = [{program = "shop", name = "^killed$"}, {program = ".jobs/nightly run", name = "^kept$", labels = {version = "1.3"}}]
END
MEMCENSUS_TOKEN=only-for-this-run memcensus serve --config serve.toml &
agent=$!
sleep 3
kill -KILL "$victim"
sleep 3
kill "$agent"
wait "$agent"
cp -r archive "$out"
