# shellcheck shell=bash disable=SC2154 # the portal sets ends_with_master and is_retried
# step FIRST_RANK COMMANDS SRUN_OPTION...
step() {
    local status=0
    (FIRST_RANK=$1 TASK_COMMANDS=$2 run "${@:3}") >&3 &
    echo "$1 started $!"
    wait $! || status=$?
    echo "$1 ended $status"
}

# Gives the status of the first step that fails, and ends the others if there may be another try. Otherwise
# Slurm does when the job ends, and gives them time to stop.
run_steps() {
    local rank event value status='' running=()
    while read -r rank event value; do
        if [[ $event == started ]]; then
            running[rank]=$value
        else
            unset 'running[rank]'
            if [[ -z $status ]] && ((value || (ends_with_master && rank == 0))); then status=$value; fi
        fi
        [[ $status ]] || continue
        ((status && is_retried)) || break
        kill "${running[@]}" 2>/dev/null || true
    done < <(start_steps)
    return "${status:-0}"
}
