"""Keeps the commented configs and the man pages true to the programs."""

import re
import subprocess

import pytest
from harness.sandbox import PROJECT

GATEHOUSE = PROJECT / "build/check/bin/gatehouse"
ROW = re.compile(r'\{"([a-z_]+)",\s+"(\w+)",\s+\w+,\s+[^,{}"]*&[\w.]+,\s+(NULL|\w+|(?:"(?:[^"\\]|\\.)*"\s*)+)\}')


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def declared_in(*folders):
    """The defaults in the sources' tables. One that a macro gives is None."""
    rows = [
        row for folder in folders for file in (PROJECT / folder).rglob("*.c") for row in ROW.findall(file.read_text())
    ]
    return {
        (section, key): "".join(re.findall('"(.*?)"', value)) if value[0] == '"' or value == "NULL" else None
        for section, key, value in rows
    }


def settings_of(name):
    if name != "gatehouse.conf":
        return declared_in({"agent.conf": "agent/daemon", "mail.conf": "notify/mailprog"}[name])
    rows = re.findall(r"\[(\w+)\] (\w+) = (.*)", output(GATEHOUSE, "settings"))
    return {(section, key): value.replace("(required)", "") for section, key, value in rows if section != "testing"}


def test_reading_the_sources_finds_what_the_portal_itself_lists():
    assert declared_in("server").keys() - {("testing", "clock_file")} <= settings_of("gatehouse.conf").keys()
    assert settings_of("gatehouse.conf").keys() <= declared_in("server", "notify", "agent").keys()


@pytest.mark.parametrize("name", ["gatehouse.conf", "agent.conf", "mail.conf"])
def test_a_commented_config_has_every_setting_with_its_true_default(name):
    shown = {
        (section, key): value
        for section, lines in re.findall(
            r"(?ms)^\[(\w+)\]$(.*?)(?=^\[|\Z)", (PROJECT / "packaging/config" / name).read_text()
        )
        for key, value in re.findall(r"(?m)^#(\w+) = ?(.*)", lines)
    }
    settings = settings_of(name)
    assert {
        key: value for key, value in shown.items() if settings.get(key, "no such setting") not in (value, None)
    } == {}
    assert settings.keys() - shown.keys() == set()


def test_the_man_page_has_every_command():
    page = (PROJECT / "packaging/man/man8/gatehouse.8").read_text()
    commands = re.findall(r"(?m)^  ([a-z][a-z-]*(?: [a-z][a-z-]*)?)", output(GATEHOUSE, "help"))
    assert "token create" in commands
    assert [name for name in commands if not re.search(rf'(?m)^\.B[IR]? "?{name}', page.replace("\\-", "-"))] == []
