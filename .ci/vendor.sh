#!/usr/bin/env bash
# Copies the console's libraries and their licences from npm.
set -euo pipefail
out=$(cd "$(dirname "$0")/../app/demur/console/vendor" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fetch() { mkdir "$1" && tar xzf "$(npm pack --silent "$1@$2")" -C "$1" --strip-components 1; }
# No source map is shipped, and a browser needs a path where a bundler would take a name.
copy() { sed -e '/^\/\/# sourceMappingURL/d' -e 's|from"preact"|from"./preact.js"|' "$1" >"$out/$2"; }

fetch chart.js 4.6.3
fetch preact 11.3.0
fetch htm 3.1.1
copy chart.js/dist/chart.umd.min.js chart.js
copy preact/dist/preact.mjs preact.js
copy preact/hooks/dist/hooks.mjs preact-hooks.js
copy htm/dist/htm.mjs htm.js
cp chart.js/LICENSE.md "$out/chart.LICENSE"
cp preact/LICENSE "$out/preact.LICENSE"
cp htm/LICENSE "$out/htm.LICENSE"
