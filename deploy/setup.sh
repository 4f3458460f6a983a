#!/bin/sh
# Runs before the replicas of docker-compose.yml, and gives them what they lack: a model and a key.
set -eu

if [ ! -e "$DEMUR_MODEL" ]; then
    echo "There is no model in $DEMUR_MODEL, so the demo's is fitted."
    table=$(mktemp -d)/demo.csv
    python -c 'from demur.demos.three_classes import sample
print(sample(6000).to_csv(index=False), end="")' >"$table"
    demur fit "$table" --target label --members 4 --keep-rows --out "$DEMUR_MODEL"
    rm -r "$(dirname "$table")"
fi

# `keys list` fails on an empty database. If it fails for another cause, so does `keys create`.
if [ -z "$(demur keys list 2>/dev/null)" ]; then
    demur keys create operator --role operate
fi
