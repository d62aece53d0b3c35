#!/bin/sh
# Installs a package from conda-forge into a folder of the checkout: conda-create.sh FOLDER PACKAGE

for conda in micromamba mamba conda; do
    command -v "$conda" >/dev/null || continue
    echo "Installing $2 from conda-forge into $1" >&2
    exec "$conda" create --yes --quiet --prefix "$PWD/$1" --override-channels -c conda-forge "$2" >&2
done

echo "Cannot install $2 from conda-forge without micromamba, mamba or conda." >&2
exit 1
