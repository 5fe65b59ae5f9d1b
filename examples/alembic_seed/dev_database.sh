#!/bin/sh
# Builds a developer's database: Alembic's migrations, then dbsynth's rows.
# After a new migration, run it again: only the tables that are still empty are filled.
set -eu
export DATABASE_URL="${DATABASE_URL:-sqlite:///dev.sqlite}"

alembic upgrade head
DBSYNTH_TARGET="$DATABASE_URL" dbsynth seed --rows 200 --rows customers=50 --seed 1
