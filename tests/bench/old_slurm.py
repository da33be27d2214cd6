"""How late a change shows on Slurm 22.05, which has no cheap list of states. scripts/bench --slurm 22.05 runs it."""

import json
import statistics

from harness import contract
from harness.sandbox import PROJECT, Sandbox
from harness.waiting import wait_for
from live_queue import LIVE_JOBS, LiveQueue

contract.BUILT = PROJECT / "build/release/openapi/openapi.json"
sandbox, figures = Sandbox(), {}
queue, alice = LiveQueue(sandbox), sandbox.people["alice"]
queue.occupy()
for size in 100, 1000, LIVE_JOBS:
    loop = f"seq {size - len(queue.jobs)} | xargs -P 2 -I _ sbatch --parsable --gpus=1 --wrap=true"
    queue.jobs += alice.run("sh", "-c", loop).split()
    wait_for(lambda: queue.state_of(queue.jobs[-1]) == "PENDING", 300)
    delays = [queue.time_a_change() for _ in range(5)]
    figures[f"median_and_worst_s_with_{size}_jobs"] = [round(statistics.median(delays), 1), round(max(delays), 1)]
print(json.dumps(figures))
