#!/bin/sh
# Runs the sandbox's tests on a wheel installed outside the checkout: as you, and as `nobody` if you are root.
set -eu

# The system's Python, since a plain user may not be able to read one in root's home.
python=${SYSTEM_PYTHON:-/usr/bin/python3}
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT

mkdir "$place/source"
git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents -t "$place/source"
.venv/bin/pip wheel --quiet --no-deps --wheel-dir "$place" "$place/source"
rm -r "$place/source"
"$python" -m venv --without-pip "$place/venv"
.venv/bin/pip --python "$place/venv/bin/python" install --quiet "$place"/crossvet-*.whl pytest hypothesis
cp tests/conftest.py tests/helpers.py tests/test_sandbox.py tests/test_extraction.py "$place"
chmod -R a+rX "$place"

cd "$place"
set -- venv/bin/python -B -m pytest -q -p no:cacheprovider
"$@"
if [ "$(id -u)" = 0 ]; then
    mkdir home && chown nobody home
    setpriv --reuid=nobody --regid=nogroup --clear-groups env HOME="$place/home" TMPDIR="$place/home" \
        HYPOTHESIS_STORAGE_DIRECTORY="$place/home" "$@" --basetemp home/tests test_sandbox.py
fi
