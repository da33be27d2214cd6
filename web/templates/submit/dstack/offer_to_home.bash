# shellcheck shell=bash
# Programs look for their settings in the real home, so it gets a copy unless it has its own.
offer_to_home() {
    if [[ ! -e $2 && ! -L $2 ]]; then
        (umask 077 && mkdir -p "${2%/*}" && cp -RT "$1" "$2") && echo "Copied $2 to your home, where it stays." >&2
    elif ! diff -rq "$1" "$2" &>/dev/null; then
        echo "Your own $2 is left as it is. The one that was sent is $1." >&2
    fi
}
