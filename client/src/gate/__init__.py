"""Runs jobs on a Slurm cluster through its Gatehouse portal.

portal = gate.Portal.from_login()
job = gate.submit(portal, "train.sh", options=["--gpus=1"], sync_folder=".")
print(gate.wait(portal, job["id"])["state"])
"""

from gate.files import download, upload
from gate.jobs import exit_status, follow, submit, wait
from gate.portal import GateError, Portal
from gate.sweeps import sweep_table, wait_for_sweep
from gate.sync import snapshot

__all__ = [
    "GateError",
    "Portal",
    "download",
    "exit_status",
    "follow",
    "snapshot",
    "submit",
    "sweep_table",
    "upload",
    "wait",
    "wait_for_sweep",
]
