from harness.files import PATCH, TUS, begin, creation, put
from harness.sandbox import unique

from access_table import EVERYONE, OK, ON_CLUSTER, OWNER_ONLY

HOME_ONLY = [401, 403, OK, 403, 403, 403, 403]


def plant(world, tenant):
    tenant.files_folder = tenant.owner.api.post("/files/folders", 201, path="sample")["path"]
    tenant.file = put(tenant.owner, "sample/notes.txt", tenant.secret)["path"]
    put(tenant.owner, f"sample/{tenant.secret}", "")


def the_file(page):
    return lambda world: (page, {"path": world.home.file})


def the_folder(page):
    return lambda world: (page, {"path": world.home.files_folder})


def new_path(world):
    return f"{world.home.files_folder}/{unique('new')}"


def spare(world):
    return put(world.owner, new_path(world), "sample")["path"]


def an_upload(headers):
    return lambda world: (begin(world.owner, new_path(world), 5), {"headers": headers})


ROWS = [
    ("GET /files", ON_CLUSTER, lambda world: ("/files", {"path": "~"})),
    ("GET /files", HOME_ONLY, the_folder("/files")),
    ("GET /files/content", HOME_ONLY, the_file("/files/content")),
    ("GET /files/archive", HOME_ONLY, the_folder("/files/archive")),
    ("GET /files/view", HOME_ONLY, the_file("/files/view")),
    ("GET /files/edit", HOME_ONLY, the_file("/files/edit")),
    ("GET /files/manage", ON_CLUSTER, the_file("/files/manage")),  # a form, which shows only the path that it was given
    ("GET /files/count", HOME_ONLY, the_folder("/files/count")),
    ("POST /files/content", HOME_ONLY, lambda world: ("/files/content", {"path": new_path(world), "file": "sample"})),
    (
        "POST /files/add",
        HOME_ONLY,
        lambda world: ("/files/add", {"path": world.home.files_folder, "files": {"file": (unique("new"), "sample")}}),
    ),
    (
        "POST /files/new",
        HOME_ONLY,
        lambda world: ("/files/new", {"path": world.home.files_folder, "name": unique("new")}),
    ),
    ("POST /files/edit", HOME_ONLY, lambda world: ("/files/edit", {"path": new_path(world), "text": "sample"})),
    ("POST /files/folders", HOME_ONLY, lambda world: ("/files/folders", {"path": new_path(world)})),
    ("POST /files/move", HOME_ONLY, lambda world: ("/files/move", {"from": spare(world), "to": new_path(world)})),
    (
        "POST /files/copy",
        HOME_ONLY,
        lambda world: ("/files/copy", {"from": world.home.file, "to": f"~/{unique('new')}"}),
    ),
    ("DELETE /files", HOME_ONLY, lambda world: ("/files", {"path": spare(world)})),
    ("OPTIONS /files/uploads", EVERYONE),
    ("POST /files/uploads", HOME_ONLY, lambda world: ("/files/uploads", {"headers": creation(new_path(world), 5)})),
    ("GET /files/uploads/:id", OWNER_ONLY, an_upload(TUS)),
    ("PATCH /files/uploads/:id", OWNER_ONLY, an_upload(PATCH | {"Upload-Offset": "0"})),
    ("DELETE /files/uploads/:id", OWNER_ONLY, an_upload(TUS)),
]
