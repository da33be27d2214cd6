"""Runs inside the sandbox, as root: fill_queue.py COUNT. Submits one-GPU jobs, straight to slurmrestd."""

import configparser
import json
import subprocess
import sys
import urllib.request

config = configparser.ConfigParser(strict=False)
config.read("/etc/gatehouse/agent.conf")
users = ["alice", "bob", "carol"]
tokens = {
    user: subprocess.check_output(["scontrol", "token", f"username={user}"], text=True).strip().split("=", 1)[1]
    for user in users
}

for number in range(int(sys.argv[1])):
    job = {
        "script": "#!/bin/sh\ntrue\n",
        "name": f"sample-{number}",
        "current_working_directory": "/tmp",
        "environment": ["PATH=/bin"],
        "tres_per_job": "gres/gpu:1",
    }
    headers = {"X-SLURM-USER-TOKEN": tokens[users[number % len(users)]], "Content-Type": "application/json"}
    request = urllib.request.Request(
        f"{config['slurm']['url']}/slurm/v0.0.42/job/submit", json.dumps({"job": job}).encode(), headers
    )
    with urllib.request.urlopen(request) as reply:
        print(json.load(reply)["job_id"])
