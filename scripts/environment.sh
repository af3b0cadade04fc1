# Sourced by the other scripts, which set $root to the checkout first.

# Without cached bytecode, each process that a test starts compiles LangChain again.
unset PYTHONDONTWRITEBYTECODE

# make_environment FOLDER INSTALL_ARGUMENT...
# Creates a virtual environment, and installs into it whenever the requirements have changed.
make_environment() {
    folder=$1
    shift
    wanted="$root $* $(cksum <"$root/pyproject.toml")"
    if [ "$(cat "$folder/.installed" 2>/dev/null)" = "$wanted" ]; then
        return
    fi
    python=${PYTHON:-python3}
    if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
        echo "tracekit needs Python 3.11 or later: set PYTHON to one." >&2
        exit 1
    fi
    echo "Installing into $folder ..." >&2
    "$python" -m venv "$folder"
    python=$folder/bin/python
    # uv is many times faster, but does not know of pip's mirrors and certificates.
    (
        cd "$root"
        { "$python" -m pip install --quiet uv && "$python" -m uv pip install --quiet "$@"; } ||
            { "$python" -m pip install --quiet 'pip>=25.1' && "$python" -m pip install --quiet "$@"; }
    )
    echo "$wanted" >"$folder/.installed"
}
