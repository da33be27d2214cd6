# shellcheck shell=bash
addresses_of() {
    local node address
    for node in $(scontrol show hostnames "$1"); do
        address=$(sinfo -ahN -n "$node" -O NodeAddr:255 | awk 'NR == 1 {print $1}')
        { getent ahostsv4 "$address" || echo "${address:-$node}"; } | awk 'NR == 1 {print $1}'
    done
}
