# shellcheck shell=bash
# retry SECONDS COMMAND...: a try that lasts longer than that begins the count anew.
retry() {
    local began status failures=0 first_failure=0 pause
    while began=$SECONDS && status=0; do
        ("${@:2}") || status=$?
        ((status)) || return 0
        if ((!failures || SECONDS - began > $1)); then failures=0 first_failure=$SECONDS; fi
        pause=$((++failures < 6 ? 1 << failures : 60))
        if ((failures == 10 || SECONDS + pause - first_failure > $1)); then
            echo "The commands failed with status $status, and retry has run out." >&2
            return $status
        fi
        echo "The commands failed with status $status. They run again in $pause seconds." >&2
        sleep $pause
    done
}
