#!/bin/sh
# Install the kit that this file is part of into ./.venv. Make runs this; see setup.mk.
#
#   setup.sh check       succeed if .venv works and belongs to this folder
#   setup.sh kit         install the kit, first making .venv anew if the check fails
#   setup.sh add ARG...  install more packages
set -eu
source=${0%/durable_labs/student/setup.sh}

is_sound() {
    test -x .venv/bin/python &&
        test "$(cat .venv/lib/*/site-packages/*durable_labs.pth 2>/dev/null)" -ef "$source"
}

fail() {
    echo "$1" >&2
    exit 1
}

is_new_enough() {
    "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null
}

# Debian leaves ensurepip out of its Python, and `venv` fails without it.
find_python() {
    for python in ${PYTHON:+"$PYTHON"} python3 python3.15 python3.14 python3.13 python3.12 python3.11; do
        if is_new_enough "$python" && "$python" -c 'import ensurepip' 2>/dev/null; then
            return
        fi
        test -z "$PYTHON" || fail "$PYTHON has no venv module. On Debian or Ubuntu: sudo apt install python3-venv"
    done
    fail "Durable Labs needs Python 3.11 or newer, with venv: brew install python, or sudo apt install python3-venv, or install uv (https://docs.astral.sh/uv/)."
}

create() {
    test -z "$PYTHON" || is_new_enough "$PYTHON" || fail "$PYTHON is not Python 3.11 or newer."
    test -n "$UV" || find_python
    if test -L .venv; then
        rm .venv
    fi
    # Not the whole folder, which may hold the dev server.
    rm -rf .venv/bin .venv/include .venv/lib .venv/lib64 .venv/pyvenv.cfg
    if test -n "$UV"; then
        "$UV" venv --quiet --no-project --allow-existing --seed --python "${PYTHON:->=3.11}" .venv
    else
        "$python" -m venv .venv
    fi
}

add() {
    if test -n "$UV"; then
        "$UV" pip install --quiet --compile-bytecode --python .venv/bin/python "$@"
    else
        .venv/bin/python -m pip install --quiet --disable-pip-version-check "$@"
    fi
}

kit() {
    is_sound || create
    echo "Installing the kit into .venv. This needs the network, and can take a few minutes." >&2
    add -r "$source/requirements.lock"
    add --no-deps --no-build-isolation --editable "$source"
    .venv/bin/python -m compileall -q "$source/durable_labs"
}

PYTHON=${PYTHON-}
UV=${UV-$(command -v uv || true)}
case $1 in
    check) is_sound ;;
    kit) kit ;;
    add) shift && add "$@" ;;
esac
