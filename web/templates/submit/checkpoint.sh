#!/bin/bash
#SBATCH --job-name=checkpointed
#SBATCH --nodes=1
#SBATCH --gpus-per-node=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --time=1:00:00
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

# Your program gets SIGUSR1 about 300 seconds before the time limit. It should then save to $CHECKPOINT_DIR and exit
# with status 75, and at its start load what is there. In Python:
#
#     stop = threading.Event()
#     signal.signal(signal.SIGUSR1, lambda *_: stop.set())
#     for step in range(load(), steps):
#         train(step)
#         if stop.is_set():
#             save(step + 1)
#             sys.exit(75)
program=(python3 -u train.py)

# The job fails if it has not finished after this many runs.
most_runs=10

job=$SLURM_JOB_ID
[[ -z ${SLURM_ARRAY_JOB_ID:-} ]] || job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID

# To go on from another job's checkpoint, name its folder here.
export CHECKPOINT_DIR=$PWD/checkpoints/$job

set -euo pipefail
run=$((${SLURM_RESTART_COUNT:-0} + 1))
mkdir -p "$CHECKPOINT_DIR"
echo "Run $run of at most $most_runs, with checkpoints in $CHECKPOINT_DIR"

# Slurm sends the signal to what srun starts, not to this script.
status=0
srun --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" "${program[@]}" || status=$?

if ((status == 128 + $(kill -l USR1))); then
    echo "SIGUSR1 killed the program, so it saved nothing and is not requeued. It must handle that signal." >&2
elif ((status == 75 && run >= most_runs)); then
    echo "Not requeued: that was the last of $most_runs runs. The checkpoint is in $CHECKPOINT_DIR." >&2
elif ((status == 75)); then
    echo "Saved. Requeueing."
    scontrol requeue "$job"
fi
exit "$status"
