from harness.mailbox import link_in
from harness.sandbox import unique

from access_table import ACTIVE, ADMINS, EVERYONE, OK, ON_CLUSTER, OWNER_ONLY

LEADS = [401, 403, 403, 403, OK, 404, OK]


def quietly(person, method, path, **body):
    """For a step that an earlier try may have made needless."""
    person.api.request(method, path, json=body)


def guest(world, state="active"):
    """One person to add, remove, suspend and close."""
    if not hasattr(world, "guest"):
        world.guest = world.spare_person()
    if world.role == "admin" or state == "active":
        quietly(world.admin, "POST", f"/users/{world.guest.name}/{'resume' if state == 'active' else 'suspend'}")
    return world.guest.name


def on_guest(action, state="active"):
    return lambda world: (f"/users/{guest(world, state)}/{action}", {})


def guest_outside(world):
    members = f"/groups/{world.owner.group}/members"
    quietly(world.admin, "DELETE", f"{members}/{guest(world)}")
    return members, {"username": world.guest.name}


def guest_inside(world):
    members = f"/groups/{world.owner.group}/members"
    quietly(world.admin, "POST", members, username=guest(world))
    return f"{members}/{world.guest.name}", {}


def new_address():
    return f"{unique('new')}@example.org"


def an_invitation(world):
    group = f"/groups/{world.owner.group}"
    world.admin.api.post(f"{group}/invitations", 201, addresses="invited@example.org")
    return f"{group}/invitations/{world.admin.api.get(group)['invitations'][0]['id']}", {}


def owner_invited(answer):
    def prepare(world):
        group = f"/groups/{world.spare.group}"
        quietly(world.admin, "DELETE", f"{group}/members/{world.owner.name}")
        world.spare.api.post(f"{group}/invitations", 201, addresses=world.owner.email)
        return f"/invitations/{world.owner.api.get('/invitations')['items'][0]['id']}/{answer}", {}

    return prepare


def invitation_link(world):
    world.spare.api.post(f"/groups/{world.spare.group}/invitations", 201, addresses=(address := new_address()))
    return "/invitation", {"token": link_in(world.mail.await_one(address, "invited")).split("?token=")[1]}


def invited_application(world):
    path, token = invitation_link(world)
    return path, world.sandbox.application(world.key) | token


ROWS = [
    ("POST /groups/:name/members", ADMINS, guest_outside),
    (
        "POST /groups/:name/members/:user",
        LEADS,
        lambda world: (f"/groups/{world.owner.group}/members/{world.owner.name}", {"role": "member"}),
    ),
    ("DELETE /groups/:name/members/:user", LEADS, guest_inside),
    (
        "POST /groups/:name/invitations",
        LEADS,
        lambda world: (f"/groups/{world.owner.group}/invitations", {"addresses": new_address()}),
    ),
    ("DELETE /groups/:name/invitations/:id", LEADS, an_invitation),
    ("POST /groups/:name/end-date", ADMINS, lambda world: (f"/groups/{world.owner.group}/end-date", {})),
    ("GET /join-group", ACTIVE),
    ("POST /join-group", ON_CLUSTER, lambda world: ("/join-group", {"group": world.spare.group, "reason": "Sample"})),
    ("GET /invitations", ACTIVE),
    ("POST /invitations/:id/accept", OWNER_ONLY, owner_invited("accept")),
    ("POST /invitations/:id/decline", OWNER_ONLY, owner_invited("decline")),
    ("GET /invitation", EVERYONE, invitation_link),
    ("POST /invitation", EVERYONE, invited_application),
    ("POST /users/:name/suspend", ADMINS, on_guest("suspend")),
    ("POST /users/:name/resume", ADMINS, on_guest("resume", "suspended")),
    ("POST /users/:name/end-date", ADMINS, on_guest("end-date")),
    ("GET /users/:name/details", ADMINS, lambda world: (f"/users/{world.spare.name}/details", {})),
    (
        "POST /users/:name/details",
        ADMINS,
        lambda world: (f"/users/{world.spare.name}/details", {"full_name": unique("A Sample ")}),
    ),
    ("GET /users/:name/handover", ADMINS, lambda world: (f"/users/{world.owner.name}/handover", {})),
    ("POST /users/:name/close", ADMINS, on_guest("close")),
    # Both leave things as they are, so that the site keeps its one admin.
    ("POST /users/:name/admin", ADMINS, lambda world: ("/users/admin/admin", {})),
    ("DELETE /users/:name/admin", ADMINS, lambda world: (f"/users/{world.owner.name}/admin", {})),
    ("GET /renew", ACTIVE),
    # Nobody has an end date, so whoever is let in gets as far as the conflict.
    ("POST /renew", [401, 403, 409, 409, 409, 409, 409], lambda world: ("/renew", {"reason": "Sample"})),
    (
        "GET /login-check",
        [401, 404, OK, 404, 404, 404, OK],
        lambda world: ("/login-check", {"user": world.owner.name}),
    ),
    (
        "POST /login-check/publish",
        [401, 403, OK, 404, 404, 404, OK],
        lambda world: ("/login-check/publish", {"user": world.owner.name}),
    ),
    ("GET /mailings", ADMINS),
    (
        "POST /mailings",
        ADMINS,
        lambda world: ("/mailings", {"group": world.owner.group, "subject": unique("Sample"), "text": "Sample"}),
    ),
]
