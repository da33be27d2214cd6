"""Slurm's own word on shares and limits, and ways to change its priority settings."""

import contextlib
import csv
import html
import re

from harness.services import configured, restart
from harness.waiting import wait_for

LIMITS = "Share,GrpTRES,GrpTRESMins,GrpTRESRunMins,GrpJobs,GrpSubmit,GrpWall,MaxJobs,MaxSubmit,MaxTRES,MaxWall,QOS"


def sshare(sandbox):
    """The lines of `sshare -a -l`, by account and user."""
    rows = csv.DictReader(sandbox.run("sshare", "-a", "-l", "-P").splitlines(), delimiter="|")
    return {(row["Account"].strip(), row["User"]): row | {"Account": row["Account"].strip()} for row in rows}


def shares_of(sandbox, group):
    return sshare(sandbox)[group, ""]["RawShares"]


def raw_table(page, name="raw"):
    """The same, from a page's table."""
    table = re.search(rf'id="{name}".*?</table>', page, re.S)
    lines = [
        [html.unescape(re.sub("<.*?>", "", cell)).strip("· ") for cell in re.findall("<t[dh]>(.*?)</t[dh]>", line)]
        for line in re.findall("<tr>(.*?)</tr>", table[0] if table else "", re.S)
    ]
    return {(cells[0], cells[1]): dict(zip(lines[0], cells, strict=True)) for cells in lines[1:]}


def words_of(page):
    return " ".join(html.unescape(re.sub("<.*?>", "", page)).split())


def limits_of(sandbox, group, *options):
    """What slurmdbd has for each association of the group, by user."""
    printed = sandbox.run("sacctmgr", "-P", "show", "assoc", f"account={group}", f"format=User,{LIMITS}", *options)
    return {row.pop("User"): row for row in csv.DictReader(printed.splitlines(), delimiter="|")}


def modify(sandbox, group, *settings):
    sandbox.run("sacctmgr", "-i", "modify", "account", "where", f"name={group}", "set", *settings)


def await_controller(sandbox):
    wait_for(lambda: sandbox.run("sshare", check=False).returncode == 0)


def recalculate(sandbox):
    """The controller works out fair-share as it starts, and then only once a minute."""
    restart("slurmctld")
    await_controller(sandbox)


def settings(sandbox):
    return sandbox.admin.api.get("/fairshare")["settings"] or {}


@contextlib.contextmanager
def slurm_conf(sandbox, *lines):
    """Restarts the controller with these lines in place of any that set the same."""
    names, usual = tuple(line.split("=")[0] + "=" for line in lines), wait_for(lambda: settings(sandbox))

    def edit(text):
        return "\n".join([*(line for line in text.splitlines() if not line.startswith(names)), *lines, ""])

    try:
        with configured(sandbox, "slurmctld", edit, awaits_cluster=False):
            await_controller(sandbox)
            yield
    finally:
        await_controller(sandbox)
        wait_for(lambda: settings(sandbox) == usual, 60)
        sandbox.await_cluster()


@contextlib.contextmanager
def not_installed(sandbox, program):
    path = f"/usr/bin/{program}"
    sandbox.run("mv", path, f"{path}.hidden")
    try:
        yield
    finally:
        sandbox.run("mv", f"{path}.hidden", path)
