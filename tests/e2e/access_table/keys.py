from access_table import ACTIVE, ANY_SIGN_IN, OK


def plant(world, tenant):
    tenant.owner.api.post("/keys", 201, key=world.new_key(comment=tenant.marker).public)


def a_key(world):
    return f"/keys/{world.owner.api.post('/keys', 201, key=world.new_key().public)['id']}", {}


ROWS = [
    ("GET /connect", ACTIVE),
    ("GET /keys", ANY_SIGN_IN),
    ("POST /keys", [401, OK, OK, OK, OK, OK, 403], lambda world: ("/keys", {"key": world.new_key().public})),
    ("DELETE /keys/:id", [401, 404, OK, 404, 404, 404, 404], a_key),
]
