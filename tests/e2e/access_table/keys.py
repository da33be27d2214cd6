from access_table import ACTIVE, ON_CLUSTER, OWNER_ONLY


def plant(world, tenant):
    tenant.owner.api.post("/keys", 201, key=world.new_key(comment=tenant.marker).public)


def a_key(world):
    return f"/keys/{world.owner.api.post('/keys', 201, key=world.new_key().public)['id']}", {}


ROWS = [
    ("GET /connect", ACTIVE),
    ("GET /keys", ACTIVE),
    ("POST /keys", ON_CLUSTER, lambda world: ("/keys", {"key": world.new_key().public})),
    ("DELETE /keys/:id", OWNER_ONLY, a_key),
]
