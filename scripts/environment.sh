# Sourced by run and test. Sets $root and $bin, and defines ensure_installed and lint_javascript.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
bin=$root/.venv/bin
biome_version=2.6.12

# Install the package with the extras in $1, unless that was done here for the same requirements.
ensure_installed() {
    local extras=$1 python=${PYTHON:-python3} wanted stamp=$root/.venv/installed$1
    wanted="$root $(cat "$root/setup.cfg" "$root/constraints.txt" | cksum)"
    if [[ -x $bin/python && $(cat "$stamp" 2>/dev/null) == "$wanted" ]]; then
        return
    fi
    if ! "$bin/python" -m pip --version >/dev/null 2>&1; then
        if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "Error: b2m_torch needs Python 3.11 or newer. Set PYTHON to such an interpreter." >&2
            exit 1
        fi
        "$python" -m venv --clear "$root/.venv"
    fi
    echo "Installing into $root/.venv. The first time takes a few minutes." >&2
    if ! (cd "$root" && "$bin/python" -m pip install -c constraints.txt -e ".$extras") >"$root/.venv/install.log" 2>&1; then
        tail -n 20 "$root/.venv/install.log" >&2
        echo "Error: the installation failed. The whole log is $root/.venv/install.log." >&2
        exit 1
    fi
    echo "$wanted" | tee "$root/.venv/installed" >"$stamp"
}

# Install Biome under .venv, unless this version is there, and set $biome to its program.
ensure_biome() {
    local folder=$root/.venv/biome
    biome=$folder/node_modules/.bin/biome
    if [[ $("$biome" --version 2>/dev/null) == "Version: $biome_version" ]]; then
        return
    fi
    echo "Installing Biome into $folder." >&2
    mkdir -p "$folder"
    if ! npm install --prefix "$folder" --no-save --no-package-lock --ignore-scripts --no-audit --no-fund \
        "@biomejs/biome@$biome_version" >"$folder/install.log" 2>&1; then
        tail -n 20 "$folder/install.log" >&2
        echo "Error: Biome could not be installed. The whole log is $folder/install.log." >&2
        exit 1
    fi
}

# Lint, and check the format of, the JavaScript in the current folder that biome.json makes no exception of.
lint_javascript() {
    ensure_biome
    "$biome" check --error-on-warnings --no-errors-on-unmatched .
}
