"""Runs inside the sandbox, as root: fill_queue.py COUNT. Submits one-GPU jobs for the sample people in turn."""

import base64
import configparser
import hmac
import json
import pwd
import sys
import time
import urllib.request
from pathlib import Path

config = configparser.ConfigParser(strict=False)
config.read("/etc/gatehouse/agent.conf")
users = [entry.pw_name for entry in pwd.getpwall() if entry.pw_name.startswith("sample")]
key = Path(config["slurm"]["key_file"]).read_bytes()


def encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")


def token_of(user):
    parts = [{"alg": "HS256", "typ": "JWT"}, {"sun": user, "iat": int(time.time()), "exp": int(time.time()) + 600}]
    signed = b".".join(encoded(json.dumps(part).encode()) for part in parts)
    return signed + b"." + encoded(hmac.digest(key, signed, "sha256"))


for number in range(int(sys.argv[1])):
    job = {
        "script": "#!/bin/sh\ntrue\n",
        "name": f"sample-{number}",
        "current_working_directory": "/tmp",
        "environment": ["PATH=/bin"],
        "tres_per_job": "gres/gpu:1",
    }
    headers = {"X-SLURM-USER-TOKEN": token_of(users[number % len(users)]), "Content-Type": "application/json"}
    request = urllib.request.Request(
        f"{config['slurm']['url']}/slurm/v0.0.42/job/submit", json.dumps({"job": job}).encode(), headers
    )
    with urllib.request.urlopen(request) as reply:
        print(json.load(reply)["job_id"])
