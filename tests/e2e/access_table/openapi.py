from access_table import EVERYONE

ROWS = [("GET /api/openapi.json", EVERYONE)]
