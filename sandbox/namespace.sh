# shellcheck shell=bash disable=SC2154 # project and cache come from common.sh
# The namespaces that a sandbox runs in. Its mounts and processes all hang on one process, and end with it.

slot=${GATEHOUSE_SANDBOX:-0}
[[ $slot =~ ^[0-9]$ ]] || die "GATEHOUSE_SANDBOX must be one digit"
state=$cache/sandbox-$slot # seen inside as /sandbox
portal_port=$((8080 + 100 * slot)) ssh_port=$((2222 + 100 * slot)) first_port=$((24100 + 100 * slot))

# Prints why no sandbox can run here, if that is so.
sandbox_obstacle() {
    if ((EUID != 0)); then
        echo "the sandbox needs root"
    elif ! unshare --mount --pid --uts --fork --mount-proc true 2>/dev/null; then
        echo "the sandbox needs mount, PID and UTS namespaces, which this machine does not allow"
    elif [[ ! -e /dev/loop-control ]]; then
        echo "the sandbox needs loop devices, which this machine lacks"
    fi
}

is_up() {
    [[ -s $state/pid ]] && grep -qs "gatehouse-sandbox-$slot" "/proc/$(<"$state/pid")/cmdline"
}

inside() {
    nsenter --target "$(<"$state/pid")" --mount --pid --uts --root --wd -- /usr/bin/env -i \
        PATH=/opt/gatehouse/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/root LANG=C.UTF-8 TERM="${TERM-dumb}" "$@"
}

require_free_ports() {
    local port
    for port in "$portal_port" "$ssh_port" "$first_port"; do
        [[ -z $(ss -Htln "sport = :$port") ]] || die "port $port is in use; GATEHOUSE_SANDBOX=2 picks other ports"
    done
}

end_namespace() {
    [[ -z ${launcher-} ]] || kill -KILL "$launcher" 2>/dev/null || true # interrupted while starting
    is_up || return 0
    local pid
    pid=$(<"$state/pid")
    kill -KILL "$pid"
    # It stays until the kernel has ended every process inside.
    while [[ $(ps -o state= -p "$pid") == [^Z] ]]; do sleep 0.05; done
    rm -f "$state/pid" "$state/info.json"
}

# Runs as process 1 of the new namespaces. What a run changes in the Debian root is kept in memory.
become_init() {
    local base=$1 state=$2 root=$2/mounts/root
    hostname head
    mount -t tmpfs tmpfs "$state/mounts"
    mkdir "$state"/mounts/{root,upper,work}
    mount -t overlay -o "lowerdir=$base,upperdir=$state/mounts/upper,workdir=$state/mounts/work" overlay "$root"
    mkdir "$root"/{sandbox,opt/gatehouse}
    mount --bind "$state" "$root/sandbox"
    mount --bind "$state/opt" "$root/opt/gatehouse"
    mount -t proc proc "$root/proc"
    mount -t sysfs -o ro sysfs "$root/sys"
    mount --rbind /dev "$root/dev"
    if [[ -c /dev/fuse ]]; then # the sandbox's own, with the mode that udev gives it on a node
        mknod -m 666 "$state/mounts/fuse" c 10 229
        mount --bind "$state/mounts/fuse" "$root/dev/fuse"
    fi
    mount -t tmpfs tmpfs "$root/dev/shm"
    mount -t tmpfs -o mode=755 tmpfs "$root/run"
    cd "$root" || exit
    mount --move . / # inside a mere chroot the kernel allows no user namespace, which Apptainer needs
    exec chroot . bash -c 'touch /sandbox/mounted; while :; do sleep 3600 & wait; done' "$0"
}

# start_namespace DEBIAN_ROOT PROGRAMS
start_namespace() {
    rm -rf --one-file-system "$state"
    (
        umask 022
        mkdir -p "$state"/{mounts,log,opt/bin}
        install "$2"/gatehouse* "$state/opt/bin"
        cp -r "$2/../lib" "$state/opt/lib"
        cp -r "$project/sandbox/inside" "$state/opt/sandbox"
        chmod -R a+rX "$state/opt"
        echo "portal_port=$portal_port ssh_port=$ssh_port first_port=$first_port" >"$state/ports"
    )
    setsid unshare --mount --uts --pid --fork --kill-child bash -ec "$(declare -f become_init); become_init \"\$@\"" \
        "gatehouse-sandbox-$slot" "$1" "$state" </dev/null &>"$state/log/namespace.log" &
    launcher=$!
    disown
    until [[ -e $state/mounted ]]; do
        kill -0 "$launcher" 2>/dev/null || die "cannot make its namespaces: $(<"$state/log/namespace.log")"
        sleep 0.02
    done
    pgrep -P "$launcher" >"$state/pid"
    launcher=
}
