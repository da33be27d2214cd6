#!/bin/bash
# The job of a node check. The portal puts the #SBATCH lines and these settings above: tests, gpus, cpus, nccl_program, mpi
# and rdma_interface. Each result is a line "=== TEST NODES STATUS" and then the end of the program's output.
# shellcheck disable=SC2154
mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
lock=$(mktemp) || exit
trap 'rm -f "$lock"' EXIT

# on NODE[,NODE...] SECONDS [SRUN_OPTION] COMMAND...
on() {
    local names=$1 seconds=$2 commas=${1//[^,]/} options=()
    shift 2
    [[ $1 != --* ]] || { options=("$1") && shift; }
    srun --quiet --overlap --nodelist="$names" --nodes=$((${#commas} + 1)) --ntasks=$((${#commas} + 1)) \
        --ntasks-per-node=1 --cpus-per-task="$cpus" "${options[@]}" timeout -k 5 "$seconds" "$@"
}

test_gpus() {
    on "$1" 60 nvidia-smi --format=csv,noheader,nounits \
        --query-gpu=index,name,driver_version,memory.total,temperature.gpu,ecc.errors.uncorrected.volatile.total
}

rdma_address() {
    if [[ $rdma_interface ]]; then
        on "$1" 20 ip -o -4 address show dev "$rdma_interface" | awk -F '[ /]+' 'NR == 1 {print $4}'
    else
        sinfo -ahN -n "$1" -O NodeAddr:255 | awk 'NR == 1 {print $1}'
    fi
}

test_rdma() {
    local client=${1%,*} server=${1#*,} port=$((20000 + RANDOM % 10000)) address status listener
    address=$(rdma_address "$server")
    [[ $address ]] || { echo "$server has no address on ${rdma_interface:-the network}" && return 1; }
    on "$server" 30 rping -s -a "$address" -p "$port" -C 5 >/dev/null &
    listener=$!
    for _ in {1..5}; do # the server may not be listening yet
        on "$client" 10 rping -c -v -V -a "$address" -p "$port" -C 5 && status=0 || status=$?
        if ((status == 0 || status == 127)) || ! kill -0 "$listener" 2>/dev/null; then break; fi
        sleep 1
    done
    wait
    return "$status"
}

all_reduce() { on "$1" 240 "--mpi=$2" "$nccl_program" -b 1M -e 8G -f 2 -g "$gpus"; }
test_nccl_node() { all_reduce "$1" none; }
test_nccl_pair() { all_reduce "$1" "$mpi"; }
test_nccl_all() { all_reduce "$1" "$mpi"; }

# together TEST NODES...: runs it on each of those at once. Each result is printed as it comes, in case a node dies.
together() {
    local test=$1 names
    shift
    for names; do
        {
            output=$("test_$test" "$names" 2>&1)
            status=$?
            flock 9
            printf '=== %s %s %d\n' "$test" "$names" "$status"
            grep -av ' NCCL INFO ' <<<"$output" | tail -c 6000
        } 9>"$lock" &
    done
    wait
}

# Each node works with both of its neighbours in a ring, so that a bad one can be told from its partners.
# No node is in two pairs of one round.
in_pairs() {
    local count=${#nodes[@]} even=() odd=() last=() i
    for ((i = 0; i + 1 < count; i++)); do
        if ((i % 2)); then odd+=("${nodes[i]},${nodes[i + 1]}"); else even+=("${nodes[i]},${nodes[i + 1]}"); fi
    done
    ((count < 3)) || last=("${nodes[-1]},${nodes[0]}")
    together "$1" "${even[@]}"
    together "$1" "${odd[@]}"
    together "$1" "${last[@]}"
}

[[ $tests != *gpus* ]] || together gpus "${nodes[@]}"
[[ $tests != *rdma* ]] || in_pairs rdma
if [[ $tests == *nccl* ]]; then
    together nccl_node "${nodes[@]}"
    in_pairs nccl_pair
    ((${#nodes[@]} < 3)) || together nccl_all "$(IFS=, && echo "${nodes[*]}")"
fi
echo "=== end"
