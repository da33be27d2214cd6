"""Lets Ray's autoscaler use Slurm jobs as its nodes. Run as a program, it prints the autoscaler's configuration."""

from __future__ import annotations

import contextlib
import json
import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

HEAD = "head"
# Ray wants a list of commands for each, though it runs none here.
STEPS = "initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray"
QUEUE_SECONDS, PAUSE_SECONDS = 10, 30
# What belongs to the first node's job would mislead a worker's.
OWN_VARIABLE = re.compile(
    r"SLURM(?!_CONF)|SBATCH_|SRUN_|(CUDA|ROCR)_VISIBLE_DEVICES$|GPU_DEVICE_ORDINAL$|ZE_AFFINITY_MASK$"
)

folder = Path(__file__).parent
workers = json.loads(os.environ["APP_WORKERS"])


def configuration() -> dict[str, Any]:
    megabytes = workers["memory_gib"] * 1024 or workers["cpus"] * 1000
    resources = {"CPU": workers["cpus"], "GPU": workers["gpus"], "memory": megabytes * 600_000}
    worker = {
        "node_config": {},
        "resources": resources,
        "min_workers": workers["least"],
        "max_workers": workers["most"],
    }
    return {
        "cluster_name": "slurm",
        "max_workers": workers["most"],
        "idle_timeout_minutes": workers["idle_seconds"] / 60,
        "provider": {"type": "external", "module": "slurm_nodes.SlurmNodes", "disable_node_updaters": True},
        "auth": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        **{f"{step}_commands": [] for step in STEPS},
        "head_node_type": HEAD,
        "available_node_types": {HEAD: {"node_config": {}, "resources": {}, "max_workers": 0}, "worker": worker},
    }


if __name__ == "__main__":
    json.dump(configuration(), sys.stdout)
    sys.exit()

from ray.autoscaler.node_provider import NodeProvider  # type: ignore[import-not-found]  # noqa: E402


def say(line: str) -> None:
    """To the app's log."""
    with (folder / "log").open("a") as log:
        print(line, file=log)


def slurm(*command: str) -> str:
    environment = {name: value for name, value in os.environ.items() if not OWN_VARIABLE.match(name)}
    environment["RAY_ADDRESS"] = (folder.parent / "ray_current_cluster").read_text().strip()
    done = subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    if done.returncode:
        say(f"{command[0]} failed: {done.stderr.strip()}")
        raise RuntimeError(done.stderr)
    return done.stdout.strip()


class SlurmNodes(NodeProvider):  # type: ignore[misc]
    def __init__(self, provider_config: dict[str, Any], cluster_name: str) -> None:
        super().__init__(provider_config, cluster_name)
        self.lock = threading.Lock()
        self.tags = {HEAD: {"ray-node-type": "head", "ray-user-node-type": HEAD, "ray-node-status": "up-to-date"}}
        self.running = {HEAD}
        self.read_at = self.resumes_at = 0.0

    def read_queue(self) -> None:
        lines = slurm(
            "squeue", "--me", "--all", "--noheader", "--name", workers["job_name"], "--format", "%i %T"
        ).splitlines()
        states = dict(line.split() for line in lines)
        for job in {job for job, state in states.items() if state != "COMPLETING"} - set(self.tags):
            slurm("scancel", job)  # Slurm took it, and its answer was lost
        for job in set(self.tags) - {HEAD}:
            if states.get(job) == "RUNNING":
                self.running.add(job)
            elif states.get(job, "COMPLETING") == "COMPLETING":
                say(f"The worker in job {job} has ended. Its log is beside this one.")
                del self.tags[job]
                self.resumes_at = time.monotonic() + PAUSE_SECONDS

    def non_terminated_nodes(self, tag_filters: dict[str, str]) -> list[str]:
        """While Slurm does not answer, the workers are taken to be as they were."""
        with self.lock:
            if (len(self.tags) > 1 or self.resumes_at) and time.monotonic() > self.read_at + QUEUE_SECONDS:
                self.read_at = time.monotonic()
                with contextlib.suppress(RuntimeError):
                    self.read_queue()
            return [job for job, tags in self.tags.items() if tag_filters.items() <= tags.items()]

    def is_running(self, node_id: str) -> bool:
        return node_id in self.running and node_id in self.tags

    def node_tags(self, node_id: str) -> dict[str, str]:
        return self.tags.get(node_id, {})

    def create_node(self, node_config: dict[str, Any], tags: dict[str, str], count: int) -> None:
        """After a refusal or a worker's death it pauses, so that a fault does not flood the queue."""
        time.sleep(max(self.resumes_at - time.monotonic(), 0))
        try:
            left = slurm("squeue", "--noheader", "--jobs", os.environ["SLURM_JOB_ID"], "--format", "%L")
            options = ["--parsable", "--export=ALL", "--time", left, "--account", os.environ["SLURM_JOB_ACCOUNT"]]
            for _ in range(count):
                with self.lock:
                    job = slurm("sbatch", *options, str(folder / "worker.sh")).split(";")[0]
                    self.tags[job] = dict(tags)
                say(f"Ray has asked for a worker, as job {job}.")
        except RuntimeError:
            self.resumes_at = time.monotonic() + PAUSE_SECONDS
            raise

    def terminate_node(self, node_id: str) -> None:
        with self.lock:
            if node_id != HEAD and node_id in self.tags:
                slurm("scancel", node_id)
                del self.tags[node_id]
                say(f"Ray no longer needs the worker in job {node_id}.")
