# shellcheck shell=bash
# Prints the folder for a path of the node's: that path, or one in your home if it is not there and cannot be made.
volume_folder() {
    local folder=$1
    if [[ ! -e $1 ]] && ! mkdir -p "$1" 2>/dev/null; then
        folder=$HOME/dstack-volumes$1
        echo "You cannot reach or make $1, so the volume is $folder." >&2
        mkdir -p "$folder" || return
    fi
    echo "$folder"
}
