"""What scontrol and the audit log say."""

import re


def scontrol_field(sandbox, name, *what):
    shown = sandbox.run("env", "TZ=UTC", "scontrol", "show", *what)
    return re.search(rf"\b{name}=(\S*)", shown)[1]


def audited(sandbox, action, subject):
    """Who has done it."""
    rows = sandbox.sql("SELECT actor FROM audit WHERE action = ? AND subject = ? ORDER BY id", action, subject)
    return [actor for (actor,) in rows]
