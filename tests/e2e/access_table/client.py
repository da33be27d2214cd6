from harness.clients import Visitor
from harness.gate import wheel_url

from access_table import ACTIVE, EVERYONE, ROLES


def a_code(path):
    def prepare(world):
        begun = Visitor(world.url).request("POST", "/device/code", data={"client_id": "A sample"}).json()
        return path, {"code": begun["user_code"], "current_password": world.actor_password}

    return prepare


ROWS = [
    ("GET /client/:file", EVERYONE, lambda world: (wheel_url(world.owner).removeprefix(world.url), {})),
    ("POST /device/code", EVERYONE, lambda world: ("/device/code", {"client_id": "A sample"})),
    ("POST /device/token", [400] * len(ROLES)),
    ("GET /device", ACTIVE),
    ("GET /device", ACTIVE, lambda world: ("/device", {"code": a_code("")(world)[1]["code"]})),
    ("POST /device", ACTIVE, a_code("/device")),
    ("POST /device/deny", ACTIVE, a_code("/device/deny")),
]
