#!/bin/sh
# Rebuilds staging from production, and prints a JSON summary.
#
#   DBSYNTH_SOURCE=URL DBSYNTH_TARGET=URL refresh.sh NAME [OPTION...]
#
# NAME is the staging database's name. If the target's URL names another database, nothing is dropped.
set -eu
name=${1:?"name the staging database"}
shift
exec dbsynth clone --replace "$name" --json --quiet "$@"
