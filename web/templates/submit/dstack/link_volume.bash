# shellcheck shell=bash disable=SC2154 # the portal sets run_folder
# link_volume FOLDER LINK: what was sent to that place is moved aside, as a mount would hide it.
link_volume() {
    # The way there may lead through another link, to files that are not the run's.
    [[ ! -L $2 && $(realpath -m "$2") == "$(realpath "$run_folder")"/* ]] || return 0
    mkdir -p "${2%/*}" && { [[ ! -e $2 ]] || mv -T "$2" "$2.under-volume"; } && ln -sT "$1" "$2"
}
