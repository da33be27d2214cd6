from harness.clients import Visitor
from harness.mailbox import link_in
from harness.sandbox import PASSWORD, unique

from access_table import ACTIVE, ADMINS, ANY_SIGN_IN, EVERYONE, OK, OWNER_ONLY


def plant(world, tenant):
    tenant.owner.visitor().post("/tokens", name=tenant.marker, scopes="read")


def token_in(link):
    return link.split("?token=")[1]


def reset_link(world):
    person = world.spare_for("reset", 3)
    earlier = len(world.mail.to(person.email, "new password"))
    Visitor(world.url).post("/forgot-password", username=person.name)
    return "/reset-password", {
        "token": token_in(link_in(world.mail.await_one(person.email, "new password", earlier + 1))),
        "password": PASSWORD,
    }


def email_link(world):
    address = f"{unique('new')}@example.org"
    world.spare_for("change of address", 5).visitor().post("/account/email", email=address)
    return "/confirm-email", {"token": token_in(link_in(world.mail.await_one(address, "Confirm")))}


def same_password(world):
    return "/account/password", {"old_password": world.actor_password, "password": world.actor_password}


def a_token(world):
    world.sandbox.run("gatehouse", "token", "create", world.owner.name)
    return f"/tokens/{world.owner.api.get('/tokens')['items'][0]['id']}", {}


ROWS = [
    ("GET /", EVERYONE),
    ("GET /sign-in", EVERYONE),
    (
        "POST /sign-in",
        EVERYONE,
        lambda world: ("/sign-in", {"username": world.spare_for("sign-in", 10).name, "password": PASSWORD}),
    ),
    ("POST /sign-out", ANY_SIGN_IN),
    ("GET /forgot-password", EVERYONE),
    ("POST /forgot-password", EVERYONE, lambda world: ("/forgot-password", {"username": unique("nobody")})),
    ("GET /reset-password", EVERYONE, reset_link),
    ("POST /reset-password", EVERYONE, reset_link),
    ("GET /account", ANY_SIGN_IN),
    ("POST /account/password", ANY_SIGN_IN, same_password),
    ("POST /account/email", ANY_SIGN_IN, lambda world: ("/account/email", {"email": f"{unique('new')}@example.org"})),
    ("GET /confirm-email", EVERYONE, email_link),
    ("POST /confirm-email", EVERYONE, email_link),
    ("GET /users", ADMINS),
    ("GET /users/:name", [401, 403, OK, 404, 404, 404, OK], lambda world: (f"/users/{world.owner.name}", {})),
    ("GET /tokens", ACTIVE),
    ("POST /tokens", ACTIVE, lambda world: ("/tokens", {"name": "sample", "scopes": "read"})),
    ("DELETE /tokens/:id", OWNER_ONLY, a_token),
]
