#!/bin/sh
# Installs crossvet outside the checkout, without extras, and tests it there: from a wheel with the newest
# dependencies, and from a git URL with the oldest that pyproject.toml allows.
set -eu

# The system's Python, since a plain user may not be able to read one in root's home.
python=${SYSTEM_PYTHON:-/usr/bin/python3}
pip=$PWD/.venv/bin/pip
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT

install() {
    venv=$1 && shift
    "$python" -m venv --without-pip "$venv"
    "$pip" --python "$venv/bin/python" install --quiet "$@" hypothesis
}

mkdir "$place/source" "$place/tests"
git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents -t "$place/source"
cd "$place/source"
git init --quiet && git add --all --force && git -c user.name=test -c user.email= commit --quiet --message=test
sed -n '/^dependencies/,/^]/s/^ *"\(.*\)>=\(.*\)",/\1==\2/p' pyproject.toml > ../oldest.txt
"$pip" wheel --quiet --no-deps --wheel-dir .. .
(cd tests && cp -r conftest.py support/helpers.py support/fake_endpoint.py support/own_code.py released installed/test_install.py \
    sandbox/test_sandbox.py sandbox/test_commands.py languages/test_extraction.py decoding/test_params.py \
    test_released_files.py ../../tests)

cd "$place"
install from-wheel crossvet-*.whl
install from-git --constraint oldest.txt "git+file://$place/source"
rm -rf source
chmod -R a+rX .

cd tests
pytest="-B -m pytest -q -p no:cacheprovider"
../from-wheel/bin/python $pytest test_install.py
../from-git/bin/python $pytest --ignore test_sandbox.py --ignore test_commands.py
if [ "$(id -u)" = 0 ]; then
    home=$place/home && mkdir "$home" && chown nobody "$home"
    set -- setpriv --reuid=nobody --regid=nogroup --clear-groups \
        env HOME="$home" TMPDIR="$home" HYPOTHESIS_STORAGE_DIRECTORY="$home"
fi
"$@" ../from-wheel/bin/python $pytest test_sandbox.py
"$@" ../from-wheel/bin/python $pytest test_commands.py -k 'pytest or outlives'
