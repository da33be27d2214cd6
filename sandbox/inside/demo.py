"""Fills a fresh sandbox with sample jobs and a waiting application, and says how to get in."""

import email
import http.cookiejar
import json
import re
import secrets
import subprocess
import tempfile
import urllib.parse
import urllib.request
from pathlib import Path

from seed import wait_for

INFO = json.loads(Path("/sandbox/info.json").read_text())
TRAINING = (
    'for step in $(seq 100000); do echo "sample step $step on $(hostname), GPUs $CUDA_VISIBLE_DEVICES"; sleep 5; done'
)
JOBS = [
    ("alice", "sample-tokenise -c 8 --mem=32G -t 30", "echo sample: 1204 shards written"),
    ("alice", "sample-ablation --gpus=1 -t 20", "echo 'sample error: no such checkpoint' >&2; exit 1"),
    ("carol", "sample-red-team --gpus-per-node=8 -t 1-0", TRAINING),
    ("alice", "sample-pretrain -N 2 --gpus-per-node=8 -t 2-0", TRAINING),
    ("bob", "sample-finetune --gpus=4 -t 8:00:00", TRAINING),
    ("alice", "sample-eval --gpus=2 -t 2:00:00 -p interactive", TRAINING),
    ("alice", "sample-scale-up -N 2 --gpus-per-node=8 -t 12:00:00", TRAINING),
]


def submit(user: str, options: str, body: str) -> None:
    script = f"#!/bin/bash\n#SBATCH -J {options}\n{body}\n"
    headers = {"Authorization": f"Bearer {INFO['users'][user]['token']}"}
    request = urllib.request.Request(f"{INFO['url']}/api/v1/jobs", json.dumps({"script": script}).encode(), headers)
    urllib.request.urlopen(request).close()


def confirmation_tokens() -> list[str]:
    messages = [email.message_from_bytes(path.read_bytes()) for path in Path("/sandbox/mail/new").iterdir()]
    texts = [str(part.get_payload(decode=True)) for message in messages for part in message.walk()]
    return re.findall(r"/apply/confirm\?token=([\w-]+)", " ".join(texts))


def apply() -> None:
    browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar()))
    csrf = re.findall(r'name="csrf" value="(.*?)"', browser.open(f"{INFO['url']}/apply").read().decode())[0]

    def post(path: str, **fields: str) -> None:
        browser.open(INFO["url"] + path, urllib.parse.urlencode({"csrf": csrf, **fields}).encode()).close()

    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "sample", "-f", f"{folder}/key"], check=True
        )
        key = Path(folder, "key.pub").read_text()
    post(
        "/apply",
        full_name="Dave Sample",
        email="dave@example.org",
        username="dave",
        password=secrets.token_hex(8),
        affiliation="Sample University",
        purpose="A sample application, for trying the inbox.",
        group="safety",
        key=key,
        policy="on",
    )
    wait_for(lambda: bool(confirmation_tokens()), lambda: "no mail came")
    post("/apply/confirm", token=confirmation_tokens()[0])


def main() -> None:
    for job in JOBS:
        submit(*job)
    apply()
    for part in sorted(Path("/opt/gatehouse/sandbox/parts").iterdir()):
        subprocess.run([part, "demo"], check=True)
    roles = {
        "admin": "has an application in the inbox",
        "alice": "leads vision",
        "bob": "is in vision",
        "carol": "leads safety",
    }
    print(f"\nGatehouse is at {INFO['url']}. The sample accounts and their passwords:\n")
    for name, role in roles.items():
        print(f"  {name:6} {INFO['users'][name]['password']}   {role}")
    print(f"\nSSH is on port {INFO['ssh_port']}. All mail goes to {INFO['maildir']}/new")


if __name__ == "__main__":
    main()
