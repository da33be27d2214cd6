"""The sandbox has no single sign-on and does not call GitHub, so whoever those routes admit gets 404. Nobody here has a
second factor. test_sso.py, test_second_factor.py and test_keys_from_github.py go further."""

from access_table import ACTIVE, ADMINS, EVERYONE, ON_CLUSTER, OWNER_ONLY


def admitted(outcomes, status):
    return [outcome if outcome in (401, 403) else status for outcome in outcomes]


def a_sign_in(world):
    world.owner.visitor()
    return f"/account/sign-ins/{world.owner.api.get('/account/sign-ins')['items'][0]['id']}", {}


def with_a_code(path):
    return lambda world: (path, {"code": "0"})


def of_owner(rest):
    return lambda world: (f"/users/{world.owner.name}/{rest}", {})


ROWS = [
    ("GET /sign-in/code", [401, *EVERYONE[1:]]),
    ("POST /sign-in/code", [401] * 7, with_a_code("/sign-in/code")),
    ("POST /account/password-link", ACTIVE),
    ("GET /account/second-factor", ACTIVE),
    ("POST /account/second-factor", admitted(ACTIVE, 422), with_a_code("/account/second-factor")),
    ("DELETE /account/second-factor", admitted(ACTIVE, 409), with_a_code("/account/second-factor")),
    ("POST /account/recovery-codes", admitted(ACTIVE, 409), with_a_code("/account/recovery-codes")),
    ("GET /account/sign-ins", ACTIVE),
    ("DELETE /account/sign-ins", ACTIVE),
    ("DELETE /account/sign-ins/:id", OWNER_ONLY, a_sign_in),
    ("GET /users/:name/sign-in", ADMINS, of_owner("sign-in")),
    ("DELETE /users/:name/second-factor", admitted(ADMINS, 409), of_owner("second-factor")),
    ("GET /sso/start", [404] * 7),
    ("GET /sso/callback", [404] * 7),
    ("GET /sso/confirm", [401] + [404] * 6),
    ("POST /sso/confirm", [401] + [404] * 6),
    ("GET /sso/confirm/mail", [401] + [404] * 6),
    ("POST /sso/confirm/mail", [401] + [404] * 6),
    ("GET /sso/link", [404] * 7),
    ("POST /sso/link", [401] + [404] * 6),
    ("GET /account/sso", admitted(ACTIVE, 404)),
    ("DELETE /account/sso", admitted(ACTIVE, 404)),
    ("DELETE /users/:name/sso", admitted(ADMINS, 404), of_owner("sso")),
    ("GET /keys/github", admitted(ON_CLUSTER, 404), lambda world: ("/keys/github", {"username": "sample"})),
    ("POST /keys/import", ON_CLUSTER, lambda world: ("/keys/import", {"keys": [world.new_key().public]})),
]
