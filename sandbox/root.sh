# shellcheck shell=bash
# Makes the Debian root that the sandbox lives in. It is built once, in the cache, and never changed by a run.

# Each file in sandbox/packages/ lists some, with a line for each package or a # comment.
root_packages() {
    # shellcheck disable=SC2154 # from common.sh
    grep -hv '^#' "$project"/sandbox/packages/* | sort -u
}

in_bare_root() {
    local root=$1
    shift
    # shellcheck disable=SC2016 # expanded by the inner shell
    unshare --mount sh -ec 'mount -t proc proc "$0/proc"; mount --rbind /dev "$0/dev"; chroot "$0" "$@"' "$root" \
        env DEBIAN_FRONTEND=noninteractive PATH=/usr/sbin:/usr/bin:/sbin:/bin "$@"
}

# make_root DIRECTORY SUITE [PACKAGE...]: without PACKAGEs, it gets the sandbox's.
make_root() {
    local root=$1 suite=$2 packages
    shift 2
    packages=$(if (($#)); then printf '%s\n' "$@" | sort -u; else root_packages; fi | comm -23 - <(sort -u "$root/.packages" 2>/dev/null))
    [[ -n $packages ]] || return 0

    say "Preparing a Debian $suite root. This takes a few minutes, once (log: $root.log)."
    if [[ ! -e $root/.bootstrapped ]]; then
        rm -rf --one-file-system "$root"
        mkdir -p "$root"
        unshare --mount debootstrap --variant=minbase "$suite" "$root" &>"$root.log" || die "debootstrap failed"
        printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d" # install without starting services
        chmod +x "$root/usr/sbin/policy-rc.d"
        echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/sandbox"
        touch "$root/.bootstrapped"
    fi
    # shellcheck disable=SC2086 # a list of words
    {
        in_bare_root "$root" apt-get update &&
            in_bare_root "$root" apt-get install -y --no-install-recommends $packages &&
            in_bare_root "$root" apt-get clean
    } &>>"$root.log" || die "could not install the sandbox's packages; see $root.log"
    echo "$packages" >>"$root/.packages"
}
