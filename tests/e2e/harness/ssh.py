import subprocess
from pathlib import Path


class KeyPair:
    def __init__(self, path, *options, comment="sample laptop"):
        self.path = Path(path)
        subprocess.run(
            ["ssh-keygen", "-q", "-N", "", "-C", comment, "-f", path, *(options or ["-t", "ed25519"])], check=True
        )
        self.private = self.path.read_text()
        self.public = Path(f"{path}.pub").read_text()
        self.fingerprint = fingerprint_of(self.public)


def fingerprint_of(line):
    return subprocess.run(
        ["ssh-keygen", "-lf", "-"], input=line, capture_output=True, text=True, check=True
    ).stdout.split()[1]


def ssh(key, *arguments, config="/dev/null"):
    options = [
        "BatchMode=yes",
        "IdentitiesOnly=yes",
        "IdentityAgent=none",
        "StrictHostKeyChecking=accept-new",
        f"UserKnownHostsFile={key.path}.known_hosts",
    ]
    command = ["ssh", "-F", config, "-i", key.path, *(f"-o{option}" for option in options), *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=30, stdin=subprocess.DEVNULL)
