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

# The processes meet on the first node, at a port that is free now.
first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
MASTER_ADDR=$(sinfo -ahN -n "$first_node" -O NodeAddr:255 | awk 'NR == 1 {print $1}')
MASTER_PORT=$(python3 -c 'import socket; print(socket.create_server(("", 0)).getsockname()[1])')
export MASTER_ADDR MASTER_PORT

on_each_node() {
    local processes=${SLURM_GPUS_ON_NODE:-0}
    ((processes > 0)) || processes=1
    export OMP_NUM_THREADS=${OMP_NUM_THREADS:-$(((SLURM_CPUS_ON_NODE + processes - 1) / processes))}
    exec torchrun --nnodes="$SLURM_JOB_NUM_NODES" --node_rank="$SLURM_NODEID" --nproc_per_node="$processes" \
        --master_addr="$MASTER_ADDR" --master_port="$MASTER_PORT" "$@"
}
export -f on_each_node

srun --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" \
    --kill-on-bad-exit=1 bash -c 'on_each_node "$@"' torchrun "${program[@]}"
