# shellcheck shell=sh
# For /etc/profile.d on the login and compute nodes, where people's scripts set HF_HOME to the shared cache.
# These variables come before HF_HOME. So each person gets a cache and a token of their own, whatever their script sets,
# and that cache links to the shared files instead of holding copies.
shared_models=/data/huggingface

own_models=${XDG_CACHE_HOME:-$HOME/.cache}/huggingface
export HF_HUB_CACHE="$own_models/hub" HF_TOKEN_PATH="$own_models/token" HF_XET_CACHE="$own_models/xet" \
    HF_ASSETS_CACHE="$own_models/assets" HF_DATASETS_CACHE="$own_models/datasets" HF_MODULES_CACHE="$own_models/modules"

(
    for entry in "$shared_models"/models--* "$shared_models"/datasets--*; do
        own=$HF_HUB_CACHE/${entry##*/}
        set -- "$entry"/blobs/*
        [ -r "$1" ] || continue # gated, and closed to this person
        # shellcheck disable=SC3013 # every shell that reads profiles has -nt
        if [ -e "$own/.linked" ] && ! [ "$entry/snapshots" -nt "$own/.linked" ]; then continue; fi
        mkdir -p "$own/blobs" || break
        cp -Rsn "$entry/blobs/." "$own/blobs"
        cp -RPn "$entry/snapshots" "$own"
        [ ! -d "$entry/refs" ] || cp -Ru "$entry/refs" "$own"
        touch "$own/.linked"
    done
) 2>/dev/null
unset shared_models own_models
