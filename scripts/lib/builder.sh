# shellcheck shell=bash disable=SC2154 # project and cache come from common.sh
# Debian 13 has no libh2o to build against, so there the programs are built in a Debian 12 root. They run on both.
# shellcheck source=sandbox/root.sh
source "$project/sandbox/root.sh"

needs_builder() { grep -qsx ID=debian /etc/os-release && ! grep -qx VERSION_CODENAME=bookworm /etc/os-release; }

# on_debian_12 COMMAND...: runs it here, or if need be in that root, where the project has the same path.
on_debian_12() {
    local root=$cache/roots/builder file
    needs_builder || {
        "$@"
        return
    }
    ((EUID == 0)) || die "after Debian 12 it builds in a Debian 12 root, which needs root"
    install_packages debootstrap debian-archive-keyring
    make_root "$root" bookworm ca-certificates
    for file in /etc/resolv.conf /etc/pip.conf /etc/ssl/certs/ca-certificates.crt; do
        [[ ! -f $file ]] || cp -L "$file" "$root$file"
    done
    mkdir -p "$root$project"
    # shellcheck disable=SC2016 # expanded by the inner shell
    unshare --mount bash -ec "$(declare -f in_bare_root)"'
        mount --bind "$0" "$0"
        mount --bind "$1" "$0$1"
        in_bare_root "$0" env -C "$1" -u XDG_CACHE_HOME -u CMAKE_C_COMPILER_LAUNCHER HOME=/root "${@:2}"' \
        "$root" "$project" "$@"
}

# What was built there needs its libraries here too.
install_libraries_of() {
    local libraries
    [[ $(ldd "$@") == *"not found"* ]] || return 0
    mapfile -t libraries < <(grep -v '^#' "$project/sandbox/packages/gatehouse")
    install_packages curl "${libraries[@]}"
}
