#!/bin/sh
# usage: reap.sh NAMESPACE
# Waits for standard input to close, then kills every process in that network namespace.

# Holding the namespace open keeps its identity from passing to another.
exec 3<"$1"
read -r _

# A process may fork during a sweep, so sweep until one finds nothing.
sweeps_left=1000
found=yes
while [ "$found" ] && [ $((sweeps_left -= 1)) -gt 0 ]; do
    found=
    for process in /proc/[0-9]*; do
        # shellcheck disable=SC3013 # Every Linux shell has -ef.
        if [ "$process/ns/net" -ef /proc/self/fd/3 ]; then
            kill -KILL "${process#/proc/}"
            found=yes
        fi
    done
done
