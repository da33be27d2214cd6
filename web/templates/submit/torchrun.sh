#!/bin/bash
#SBATCH --job-name=torchrun
#SBATCH --nodes=2
#SBATCH --gpus-per-node=8
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=32
#SBATCH --time=1:00:00

# Activate the environment that has PyTorch here, unless your set-up lines do.

# Your program and its arguments.
program=(train.py)

# The rest follows from the header: one process for each GPU, or with no GPUs, one on each node.
set -euo pipefail
command -v torchrun >/dev/null || {
    echo "torchrun is not on PATH. Activate an environment that has PyTorch." >&2
    exit 127
}

address_of() { sinfo -ahN -n "$1" -O NodeAddr:255 | awk 'NR == 1 {print $1}'; }

# The processes meet on the first node, at a port that is free now.
first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
port=$(python3 -c 'import socket; print(socket.create_server(("", 0)).getsockname()[1])')
rendezvous=(--master_addr="$(address_of "$first_node")" --master_port="$port")

# A PyTorch that is built without libuv, as Debian 13's is, can meet only through a file.
if [[ $(python3 -c 'import torch.distributed as d; d.TCPStore("127.0.0.1", 0, 1, True)' 2>&1) == *"without libuv"* ]]; then
    export USE_LIBUV=0 TORCH_DISABLE_SHARE_RDZV_TCP_STORE=1
    file=$(mktemp ~/.torchrun-XXXXXXXX)
    trap 'rm -f "$file"' EXIT
    rendezvous=(--rdzv_backend=c10d --rdzv_conf=store_type=file --rdzv_endpoint="$file" --rdzv_id="$SLURM_JOB_ID")
fi

on_each_node() {
    local processes=${SLURM_GPUS_ON_NODE:-0}
    ((processes > 0)) || processes=1
    export OMP_NUM_THREADS=${OMP_NUM_THREADS:-$(((SLURM_CPUS_ON_NODE + processes - 1) / processes))}
    PET_LOCAL_ADDR=$(address_of "$SLURMD_NODENAME") \
        exec torchrun --nnodes="$SLURM_JOB_NUM_NODES" --node_rank="$SLURM_NODEID" --nproc_per_node="$processes" "$@"
}
export -f on_each_node address_of

srun --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" \
    --kill-on-bad-exit=1 bash -c 'on_each_node "$@"' bash "${rendezvous[@]}" "${program[@]}"
