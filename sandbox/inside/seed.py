"""Makes the sample people through the portal itself, and writes the sandbox's info.json."""

import json
import secrets
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

PEOPLE = {"alice": {"new_group": "vision"}, "bob": {"group": "vision"}, "carol": {"new_group": "safety"}}


def gatehouse(*arguments: str, stdin: str = "") -> str:
    return subprocess.run(
        ["gatehouse", *arguments], input=stdin, stdout=subprocess.PIPE, text=True, check=True
    ).stdout.strip()


def wait_for(condition: Callable[[], bool], describe: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"Timed out: {describe()}")
        time.sleep(0.05)


def main(slurm: str, host_folder: str, portal_port: str, ssh_port: str, slack_port: str, site: str) -> None:
    url = f"http://127.0.0.1:{portal_port}"
    users = {name: {"password": secrets.token_hex(8)} for name in ["admin", *PEOPLE]}

    def api(path: str, body: dict[str, str] | None = None) -> Any:
        headers = {"Authorization": f"Bearer {users['admin']['token']}"}
        request = urllib.request.Request(f"{url}/api/v1{path}", json.dumps(body).encode() if body else None, headers)
        try:
            with urllib.request.urlopen(request) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as error:
            sys.exit(f"{path}: {error.read().decode()}")

    def settle() -> None:
        wait_for(lambda: not api("/tasks")["items"], lambda: api("/tasks"))

    gatehouse(
        "init",
        "--username",
        "admin",
        "--email",
        "admin@example.org",
        "--full-name",
        "Sample Admin",
        stdin=users["admin"]["password"],
    )
    users["admin"]["token"] = gatehouse("token", "create", "admin")
    subprocess.run([Path(__file__).with_name("service"), "start", "portal"], check=True)

    if site == "university":  # the rest of its people are left for whoever tries the import
        gatehouse("import", "--groups", "vision,safety", "--homes")
    else:
        for name, group in PEOPLE.items():
            person = {"username": name, "full_name": f"{name.title()} Sample", "email": f"{name}@example.org"}
            api("/users", person | group)
            settle()
    for name in PEOPLE:
        gatehouse("password", "set", name, stdin=users[name]["password"])
        users[name]["token"] = gatehouse("token", "create", name)
    settle()
    for invitation in Path("/sandbox/mail/new").iterdir():
        invitation.unlink()

    info = {
        "url": url,
        "slurm": slurm,
        "site": site,
        "ssh_port": int(ssh_port),
        "maildir": f"{host_folder}/mail",
        "slack_log": f"{host_folder}/slack.log",
        "slack_url": f"http://127.0.0.1:{slack_port}",
        "folder": host_folder,
        "users": users,
    }
    if site == "university":
        info["directory_passwords"] = json.loads(Path("/directory/passwords.json").read_text())
    Path("/sandbox/info.json").touch(0o600)
    Path("/sandbox/info.json").write_text(json.dumps(info, indent=2) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
