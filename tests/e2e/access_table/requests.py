from harness.clients import Visitor
from harness.mailbox import link_in
from harness.sandbox import unique
from harness.storage import ask

from access_table import ACTIVE, ADMINS, ANY_SIGN_IN, EVERYONE, GROUP, OK

# The request is for an account, which a lead may see but not decide.
DECIDERS = [401, 403, 403, 404, 403, 404, OK]


def plant(world, tenant):
    tenant.request = f"/requests/{tenant.owner.api.get('/requests')['items'][0]['id']}"
    tenant.owner.api.post(f"{tenant.request}/comments", comment=tenant.marker)


def confirmation(world):
    Visitor(world.url).post("/apply", **(form := world.sandbox.application(world.key)))
    return "/apply/confirm", {"token": link_in(world.mail.await_one(form["email"], "Confirm")).split("?token=")[1]}


def pending(world):
    """Only an admin gets as far as using one up."""
    return world.sandbox.add_applicant(world.key).request if world.role == "admin" else world.home.request


def failed(world):
    if world.role != "admin":
        return world.home.request
    applicant = world.sandbox.add_applicant(world.key)
    world.sandbox.run("sacctmgr", "-i", "add", "account", applicant.name)
    world.admin.api.post(f"{applicant.request}/approve")
    world.admin.api.await_state(applicant.request, "failed")
    world.sandbox.run("sacctmgr", "-i", "delete", "account", applicant.name)
    return applicant.request


def failed_task(world):
    if world.role != "admin":
        return "/tasks/1/retry", {}
    failed(world)
    return (
        f"/tasks/{next(task['id'] for task in world.admin.api.get('/tasks')['items'] if task['state'] == 'failed')}/retry",
        {},
    )


def new_user(world):
    name = unique("user")
    return "/users", {"username": name, "full_name": "A Sample", "email": f"{name}@example.org", "group": "safety"}


ROWS = [
    ("GET /apply", EVERYONE),
    ("POST /apply", EVERYONE, lambda world: ("/apply", world.sandbox.application(world.key))),
    ("GET /apply/sent", EVERYONE),
    ("GET /apply/confirm", EVERYONE, confirmation),
    ("POST /apply/confirm", EVERYONE, confirmation),
    ("GET /add-user", ADMINS),
    ("POST /users", ADMINS, new_user),
    ("GET /groups", ACTIVE),
    ("POST /groups", ADMINS, lambda world: ("/groups", {"name": unique("lab"), "lead": world.spare.name})),
    ("GET /groups/:name", GROUP, lambda world: (f"/groups/{world.owner.group}", {})),
    ("GET /inbox", ADMINS),
    (
        "POST /inbox/approve",
        ADMINS,
        lambda world: ("/inbox/approve", {"ids": [str(ask(world.spare, "storage", extra="1 MB")["id"])]}),
    ),
    ("POST /inbox/reject", ADMINS, lambda world: ("/inbox/reject", {"ids": [pending(world).split("/")[-1]]})),
    ("GET /requests", ANY_SIGN_IN),
    # Each kind's own route is tried with its feature.
    ("POST /requests", [401, 403, 422, 422, 422, 422, 422], lambda world: ("/requests", {"kind": "access"})),
    ("GET /requests/:id", [401, 404, OK, 404, OK, 404, OK], lambda world: (world.home.request, {})),
    (
        "POST /requests/:id/comments",
        [401, 404, OK, 404, 403, 404, OK],
        lambda world: (f"{world.home.request}/comments", {"comment": "Hello"}),
    ),
    # The owner's request is applied, so the owner alone gets as far as the conflict.
    (
        "POST /requests/:id/withdraw",
        [401, 404, 409, 404, 403, 404, 403],
        lambda world: (f"{world.home.request}/withdraw", {}),
    ),
    ("POST /requests/:id/approve", DECIDERS, lambda world: (f"{pending(world)}/approve", {})),
    ("POST /requests/:id/reject", DECIDERS, lambda world: (f"{pending(world)}/reject", {})),
    ("POST /requests/:id/retry", ADMINS, lambda world: (f"{failed(world)}/retry", {})),
    ("GET /tasks", ADMINS),
    ("POST /tasks/:id/retry", ADMINS, failed_task),
    ("GET /audit", ADMINS),
    ("GET /healthz", EVERYONE),
]
