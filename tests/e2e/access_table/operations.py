from access_table import ADMINS, ANY_SIGN_IN

ROWS = [
    ("GET /metrics", ADMINS),
    ("GET /help", ANY_SIGN_IN),
    ("GET /help/edit", ADMINS),
    ("POST /help", ADMINS, lambda world: ("/help", {"text": "A sample text"})),
]
