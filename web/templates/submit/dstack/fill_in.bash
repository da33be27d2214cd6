# shellcheck shell=bash
# fill_in VARIABLE NAME VALUE: puts the value in place of each @NAME@ in the variable.
fill_in() {
    [[ ${!1} == *"@$2@"* ]] || return 0
    if [[ $3 == *[][[:space:]\'\"\\\`\$\;\&\|\<\>\(\)\{\}*?]* ]]; then
        echo "$3 cannot be written into the commands, because a shell would split or expand it." >&2
        exit 1
    fi
    printf -v "$1" %s "${!1//"@$2@"/$3}"
}
