# shellcheck shell=bash
# Installs what the host lacks. Each function returns at once when nothing is missing.
# shellcheck source=scripts/lib/common.sh
[[ -v project ]] || source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

install_packages() {
    local package missing=() sudo=()
    command -v dpkg-query >/dev/null || die "the scripts need Debian 12; elsewhere install these and use CMake: $*"
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "ask root to run: apt-get install ${missing[*]}"
        sudo=(sudo)
    fi
    say "Installing ${missing[*]}"
    "${sudo[@]}" apt-get update -qq >&2 || say "Some package lists could not be updated; going on with the rest."
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" \
        >"$cache/install.log" || die "could not install them; see $cache/install.log"
}

install_build_tools() {
    install_packages gcc libc6-dev cmake ninja-build pkgconf python3 curl libh2o-evloop-dev libssl-dev zlib1g-dev \
        libsqlite3-dev libargon2-dev libcurl4-openssl-dev libjansson-dev libsodium-dev libinih-dev libssh-dev libacl1-dev \
        libldap-dev libyaml-dev libcjose-dev liboath-dev libqrencode-dev libutf8proc-dev libmagic-dev libcsv-dev \
        libcmark-gfm-dev libcmark-gfm-extensions-dev liblzma-dev libbz2-dev libwslay-dev libarchive-dev
}

# The pages' libraries. None of their own scripts is run.
install_browser_libraries() {
    local folder=$project/build/npm
    ! cmp -s "$project/web/bundles/package-lock.json" "$folder/installed" || return 0
    command -v npm >/dev/null || install_packages npm ca-certificates
    say "Installing the browser libraries"
    mkdir -p "$folder"
    cp "$project"/web/bundles/package{,-lock}.json "$folder"
    npm ci --prefix "$folder" --ignore-scripts --no-audit --no-fund --loglevel=error >&2 || die "could not install them"
    cp "$folder/package-lock.json" "$folder/installed"
}

install_sandbox_tools() {
    install_packages debootstrap debian-archive-keyring util-linux procps iproute2 openssh-client
}

install_fuzz_tools() {
    install_packages clang libclang-rt-dev
}

# Puts pytest, Playwright and ruff on PATH, from a virtual environment in the cache.
install_test_tools() {
    install_packages libcmocka-dev clang-format clang-tidy shellcheck eslint chromium fonts-dejavu-core python3-venv \
        git putty-tools oathtool zbar-tools cmake ninja-build gcc libslurm-dev strace
    local wanted venv=$cache/venv
    wanted=$(cat "$project"/tests/requirements*.txt)
    if [[ ! -f $venv/installed ]] || grep -qvxFf "$venv/installed" <<<"$wanted"; then
        say "Installing the Python test tools"
        /usr/bin/python3 -m venv "$venv"
        "$venv/bin/pip" install -q -r /dev/stdin <<<"$wanted" >&2
        echo "$wanted" >>"$venv/installed"
    fi
    PATH=$venv/bin:$PATH
}
