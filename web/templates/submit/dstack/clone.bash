# shellcheck shell=bash disable=SC2154 # the portal sets run_folder
# clone FOLDER HASH GIT_ARGUMENT...: once for each run folder. A file that is there already stays.
clone() {
    local fresh
    [[ ! -e $run_folder/.cloned ]] || return 0
    fresh=$(mktemp -d "$run_folder/.clone.XXXXXX") && mkdir -p "$1" || return
    if ! GIT_TERMINAL_PROMPT=0 git clone --quiet "${@:3}" "$fresh/repo" ||
        { [[ $2 ]] && ! git -C "$fresh/repo" checkout --quiet --detach "$2"; }; then
        echo "The repo could not be cloned. The node needs git, and your own credentials for a private repo." >&2
        rm -rf "$fresh"
        return 1
    fi
    mv -T "$fresh/repo" "$1" 2>/dev/null || tar -C "$fresh/repo" -cf - . | tar -C "$1" -xf - --skip-old-files || return
    rm -rf "$fresh" && touch "$run_folder/.cloned" && echo "The repo is in $1" >&2
}
