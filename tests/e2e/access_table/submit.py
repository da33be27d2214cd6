from access_table import ON_CLUSTER

ROWS = [
    ("GET /jobs/new", ON_CLUSTER),
    ("POST /jobs", ON_CLUSTER, lambda world: ("/jobs", {"script": "#!/bin/sh\ntrue\n"})),
]
