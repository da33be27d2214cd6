#!/bin/bash
#SBATCH --job-name=ray
#SBATCH --nodes=2
#SBATCH --gpus-per-node=8
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=32
#SBATCH --time=1:00:00

# Activate the environment that has Ray here, unless your set-up lines do.

# Your program. In it, ray.init() finds the cluster.
program=(python3 main.py)

# The rest starts Ray on every node, runs the program, and ends with it.
set -euo pipefail
# Without a token, anyone who can reach the nodes could run code as you.
python3 -c 'import ray, sys; sys.exit([int(n) for n in ray.__version__.split(".")[:2]] < [2, 52])' || {
    echo "This needs Ray 2.52 or later, which has token authentication. Activate an environment that has it." >&2
    exit 127
}
RAY_AUTH_TOKEN=$(python3 -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S=0
# Unless this file exists, Ray asks the metadata services of several clouds where it is running.
[[ -e ~/ray_bootstrap_config.yaml ]] || echo '{}' >~/ray_bootstrap_config.yaml

address_of() {
    getent ahostsv4 "$(sinfo -ahN -n "$1" -O NodeAddr:255 | awk 'NR == 1 {print $1}')" | awk 'NR == 1 {print $1}'
}

# Every port is one that is free now, so that several clusters can share a node.
free_port() { python3 -c 'import socket; print(socket.create_server(("", 0)).getsockname()[1])'; }
RAY_ADDRESS=$(address_of "$SLURMD_NODENAME"):$(free_port)
HEAD_NODE=$SLURMD_NODENAME
RAY_FOLDER=$(mktemp -u /tmp/ray-XXXXXXXX) # short, because it holds sockets
export RAY_ADDRESS HEAD_NODE RAY_FOLDER

on_each_node() {
    local role=(--address="$RAY_ADDRESS")
    local memory_mib=${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * SLURM_CPUS_ON_NODE))}
    mkdir -m 700 "$RAY_FOLDER" 2>/dev/null || [[ -O $RAY_FOLDER ]] || exit
    trap 'rm -rf "$RAY_FOLDER"' EXIT
    trap 'exit 0' TERM # once Ray, which gets the signal too, has ended its processes
    if [[ $SLURMD_NODENAME == "$HEAD_NODE" ]]; then
        role=(--head --port="${RAY_ADDRESS##*:}" --temp-dir="$RAY_FOLDER" --include-dashboard=false
            --ray-client-server-port="$(free_port)")
    else
        until (: <>"/dev/tcp/${RAY_ADDRESS/://}") 2>/dev/null; do sleep 1; done
    fi
    # Ray would size its object store by the whole node's memory.
    ((memory_mib < 1024)) || role+=(--object-store-memory=$((memory_mib * 3 / 10 << 20)))
    python3 -m ray.scripts.scripts start "${role[@]}" --block --node-ip-address="$(address_of "$SLURMD_NODENAME")" \
        --num-cpus="$SLURM_CPUS_ON_NODE" --num-gpus="${SLURM_GPUS_ON_NODE:-0}" \
        --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0 >/dev/null
}
export -f on_each_node address_of free_port

srun --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" \
    --kill-on-bad-exit=1 bash -c on_each_node &
cluster=$!
trap 'scancel --signal=TERM "$SLURM_JOB_ID" && wait' EXIT

all_have_joined() {
    timeout 60 python3 -c 'import ray, sys, time
ray.init()
while sum(node["Alive"] for node in ray.nodes()) < int(sys.argv[1]):
    time.sleep(0.5)' "$SLURM_JOB_NUM_NODES" &>/dev/null
}
until all_have_joined; do
    if ! kill -0 "$cluster" 2>/dev/null || ((SECONDS > 600)); then
        echo "Ray did not start on every node." >&2
        exit 1
    fi
    sleep 1
done

"${program[@]}"
