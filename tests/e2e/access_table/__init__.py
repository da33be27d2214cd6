"""Who may use each route: one module per feature, each with ROWS and perhaps plant(world, tenant) and clear_away(world).

A row is (route, outcomes, prepare). `prepare(world)` gives the path and the fields of one try, and is called again for
each try, so a row that uses something up makes a fresh one. Without it the path is the route's own.
The object that a row aims at belongs to `world.owner`.
"""

ROLES = ["nobody", "applicant", "owner", "member", "lead", "other", "admin"]
OK = "ok"

# fmt: off
EVERYONE     = [OK,  OK,  OK,  OK,  OK,  OK,  OK]
ANY_SIGN_IN  = [401, OK,  OK,  OK,  OK,  OK,  OK]
ACTIVE       = [401, 403, OK,  OK,  OK,  OK,  OK]
ON_CLUSTER   = [401, 403, OK,  OK,  OK,  OK,  403]
GROUP        = [401, 403, OK,  OK,  OK,  404, OK]
OWNER_ONLY   = [401, 403, OK,  404, 404, 404, 404]
ADMINS       = [401, 403, 403, 403, 403, 403, OK]
# fmt: on
