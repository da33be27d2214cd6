from harness.sandbox import unique
from harness.slack import Slack

from access_table import ACTIVE, OK

UNSIGNED = [401] * 7


def plant(world, tenant):
    Slack(world.sandbox).set_channel(tenant.lead, tenant.lead.group, unique("C0").upper())


def a_code(world):
    if world.role in ("nobody", "applicant"):
        return "/slack/proof", {}
    world.people[world.role].api.post("/slack/codes", target=(member := unique("U0").upper()))
    return "/slack/proof", {"code": Slack(world.sandbox).code_in(member)}


ROWS = [
    ("GET /slack", ACTIVE),
    ("POST /slack/link", ACTIVE),
    (
        "POST /slack/codes",
        [401, 403, 403, 403, OK, 404, OK],
        lambda world: ("/slack/codes", {"target": unique("C0").upper(), "group": world.owner.group}),
    ),
    ("POST /slack/proof", ACTIVE, a_code),
    ("DELETE /slack/link", ACTIVE),
    (
        "DELETE /slack/channels/:group",
        [401, 403, 403, 403, OK, 404, OK],
        lambda world: (f"/slack/channels/{world.owner.group}", {}),
    ),
    ("POST /slack/command", UNSIGNED),
    ("POST /slack/interact", UNSIGNED),
]
