from access_table import ACTIVE, ADMINS

ROWS = [
    ("GET /cluster", ACTIVE),
    ("POST /cluster/announcement", ADMINS, lambda world: ("/cluster/announcement", {"text": "A sample notice"})),
    ("DELETE /cluster/announcement", ADMINS),
]
