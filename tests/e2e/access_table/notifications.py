from harness.mailprog import MailProg, call, unsubscribe_link
from harness.sandbox import unique
from harness.waiting import wait_for

from access_table import ACTIVE, ADMINS, EVERYONE, ROLES


def plant(world, tenant):
    reader = f"{unique('reader')}@example.org"
    MailProg(world.sandbox).post(call(tenant.owner, reader, name=tenant.marker))
    tenant.unsubscribe_token = unsubscribe_link(world.mail.await_one(reader, tenant.marker)).split("/")[-1]
    assert tenant.marker in str(tenant.owner.api.get("/notifications/messages"))


def a_link(world):
    return f"/unsubscribe/{world.home.unsubscribe_token}", {}


def a_refused_message(world):
    """Its address has unsubscribed, so it is refused again."""
    if not hasattr(world, "refused_message"):
        world.spare.api.post("/notifications/test")
        world.spare.visitor().post(unsubscribe_link(world.mail.await_one(world.spare.email, "This is a test")))
        MailProg(world.sandbox).post(call(world.spare, world.spare.name))
        query = "SELECT id FROM message WHERE job_user = ? AND refusal IS NOT NULL"
        [(world.refused_message,)] = wait_for(lambda: world.sandbox.sql(query, world.spare.name))
    return f"/deliveries/{world.refused_message}/retry", {}


CHOICES = {"events": ["end", "failure"], "channels": ["email", "slack"], "min_run_minutes": 5}

ROWS = [
    ("GET /notifications", ACTIVE),
    ("POST /notifications", ACTIVE, lambda world: ("/notifications", CHOICES)),
    ("POST /notifications/test", ACTIVE),
    ("GET /notifications/messages", ACTIVE),
    ("GET /deliveries", ADMINS),
    ("POST /deliveries/:id/retry", ADMINS, a_refused_message),
    ("GET /unsubscribe/:token", EVERYONE, a_link),
    ("POST /unsubscribe/:token", EVERYONE, a_link),
    ("POST /unsubscribe", EVERYONE, lambda world: ("/unsubscribe", {"token": world.home.unsubscribe_token})),
    ("POST /hooks/slurm-mail", [401] * len(ROLES)),
]
