#!/bin/sh
# Makes sure that there is a Node.js to grade JavaScript with. Run from the checkout.

works() { "$1" -e 'process.exit(parseInt(process.versions.node) >= 18 ? 0 : 1)' 2>/dev/null; }
found() { works .venv/node/bin/node || works node; }

found && exit 0

# conda-forge comes first, since it needs no root and changes nothing outside the checkout.
sh scripts/conda-create.sh .venv/node nodejs && found && exit 0

if command -v apt-get >/dev/null && [ "$(id -u)" = 0 ]; then
    echo "Installing Node.js with apt-get" >&2
    apt-get update -qq >&2 && apt-get install -qq --yes nodejs >&2
    found && exit 0
fi

echo "crossvet needs Node.js 18 or later to grade JavaScript. Install it with 'sudo apt-get install nodejs'," >&2
echo "with 'conda install -c conda-forge nodejs' or from nodejs.org, then run this again." >&2
exit 1
