"""Stand-ins for nvidia-smi, rping and all_reduce_perf. gpu2 has lost a GPU, gpu3 is slow, and gpu4 cannot be pinged."""

PROGRAMS = {
    "nvidia-smi": """
for index in $(seq 0 $([ "$SLURMD_NODENAME" = gpu2 ] && echo 6 || echo 7)); do
    echo "$index, Sample <GPU>, 1.2.3, 81920, 3$index, 0"
done""",
    "rping": """
case $SLURMD_NODENAME$1 in
gpu4-s) touch "$HOME/down-$5" ;;
*-s) touch "$HOME/up-$5" ;;
*-c)
    until [ -e "$HOME/up-$7" ] || [ -e "$HOME/down-$7" ]; do sleep 0.05; done
    [ -e "$HOME/up-$7" ] && [ "$SLURMD_NODENAME" != gpu4 ] || { echo "cma event unreachable" >&2; exit 255; }
    for n in 0 1 2 3 4; do echo "ping data: rdma-ping-$n: ABC"; done ;;
esac""",
    "all_reduce_perf": """
[ "$SLURM_PROCID" = 0 ] || exit 0
top=$((SLURM_STEP_NUM_NODES > 1 ? 180 : 230))
if scontrol show hostnames "$SLURM_STEP_NODELIST" | grep -qx gpu3 && [ ! -e "$HOME/mended" ]; then top=90; fi
echo "#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong"
for n in $(seq 0 13); do
    bus=$((top * ((1 << n) + 1) / ((1 << n) + 24) + 1))
    echo "$((1 << (20 + n))) $((1 << (18 + n))) float sum -1 10.0 1.00 $bus.00 0 10.0 1.00 $bus.00 0"
done
echo "# Out of bounds values : 0 OK"
echo "# Avg bus bandwidth    : $((top / 2))\"""",
}


def install(person):
    """Puts them on the PATH of that person's jobs."""
    files = "".join(f"cat >bin/{name} <<'END'\n#!/bin/bash{text}\nEND\n" for name, text in PROGRAMS.items())
    person.run("sh", stdin=f"mkdir bin\n{files}chmod +x bin/*\necho 'PATH=~/bin:$PATH' >.bash_profile\n")
