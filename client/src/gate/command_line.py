"""Parts `gate submit`'s words into its own options, sbatch's, the script and the script's arguments."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from gate.portal import GateError

# sbatch's options that take no value from the next word.
BARE_LETTERS = "HOQWksv"
BARE_NAMES = [
    "contiguous",
    "exclusive",
    "get-user-env",
    "hold",
    "ignore-pbs",
    "nice",
    "no-kill",
    "no-requeue",
    "overcommit",
    "oversubscribe",
    "parsable",
    "propagate",
    "quiet",
    "reboot",
    "requeue",
    "spread-job",
    "stepmgr",
    "test-only",
    "use-min-nodes",
    "verbose",
    "wait",
]


@dataclass
class Submission:
    script: str = ""
    arguments: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    grid: list[str] = field(default_factory=list)
    at_once: int | None = None
    sync_folder: str | None = None
    follows: bool = False
    is_json: bool = False


def variable(text: str) -> tuple[str, str]:
    """NAME=VALUE, or NAME alone for the value that it has here, which keeps a secret off the command line."""
    name, is_given, value = text.partition("=")
    if not is_given and name not in os.environ:
        raise GateError(f"{name} is not set here. Export it, or give --env {name}=VALUE.")
    return name, value if is_given else os.environ[name]


def count_of_tasks(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise GateError("--at-once needs a number of tasks, 1 or more.")
    return int(text)


def takes_next_word(word: str) -> bool:
    if word.startswith("--"):
        return "=" not in word and word[2:] not in BARE_NAMES
    return len(word[1:].lstrip(BARE_LETTERS)) == 1


def read_submission(words: Sequence[str]) -> Submission:
    submission, rest = Submission(), list(words)
    while rest and rest[0].startswith("-"):
        word = rest.pop(0)
        if word == "--":
            break
        if word in ("--follow", "--json"):
            submission.follows |= word == "--follow"
            submission.is_json |= word == "--json"
            continue
        if takes_next_word(word) and not rest:
            raise GateError(f"{word} needs a value.")
        option = [word, rest.pop(0)] if takes_next_word(word) else [word]
        name, _, value = "=".join(option).partition("=")
        if name == "--sync" and not value:
            raise GateError("--sync needs a folder.")
        if name == "--sync":
            submission.sync_folder = value
        elif name == "--env":
            submission.env.update([variable(value)])
        elif name == "--grid":
            submission.grid.append(value)
        elif name == "--at-once":
            submission.at_once = count_of_tasks(value)
        else:
            submission.options += option
    if not rest:
        raise GateError("Name a script after the options, as in: gate submit --gpus=1 train.sh")
    submission.script, *submission.arguments = rest
    return submission
