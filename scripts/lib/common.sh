# shellcheck shell=bash disable=SC2034 # used by the scripts that source this
# What every script shares: where things are, and how to complain.

project=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/gatehouse
readonly project cache
mkdir -p "$cache"

say() { echo "$*" >&2; }
die() {
    say "$(basename "$0"): $*"
    exit 1
}
