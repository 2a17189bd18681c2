#!/bin/sh
# Stands in for your handler: the order comes on stdin, and what it prints is the result.
cat >/dev/null
sleep "${SHIP_SECONDS:-0}"
echo "label-$HASHCLAIM_FIELD"
