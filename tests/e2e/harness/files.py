"""A person's files through the API, and tus by hand."""

import base64
import contextlib
import socket
from urllib.parse import urlsplit

TUS = {"Tus-Resumable": "1.0.0"}
BYTES = {"Content-Type": "application/octet-stream"}
PATCH = TUS | {"Content-Type": "application/offset+octet-stream"}


def put(person, path, content, status=201, **query):
    reply = person.api.request("POST", "/files/content", params={"path": path} | query, data=content, headers=BYTES)
    assert reply.status_code == status, reply.text
    return reply.json()


def fetch(person, path, **headers):
    return person.api.request("GET", "/files/content", params={"path": path}, headers=headers)


def names(person, path="", **query):
    return [item["name"] for item in person.api.get("/files", path=path, **query)["items"]]


def remove(person, path, status=200, **query):
    reply = person.api.request("DELETE", "/files", params={"path": path} | query)
    assert reply.status_code == status, reply.text
    return reply.json()


def parts(person, folder="."):
    return person.run("find", folder, "-name", ".gatehouse-part-*").split()


def creation(path, length, **metadata):
    pairs = [f"{key} {base64.b64encode(value.encode()).decode()}" for key, value in ({"path": path} | metadata).items()]
    return TUS | {"Upload-Length": str(length), "Upload-Metadata": ",".join(pairs)}


def begin(person, path, length, **metadata):
    """Returns the upload's path in the API."""
    reply = person.api.request("POST", "/files/uploads", headers=creation(path, length, **metadata))
    assert reply.status_code == 201, reply.text
    return reply.headers["Location"].removeprefix("/api/v1")


def patch(person, upload, offset, content):
    return person.api.request("PATCH", upload, data=content, headers=PATCH | {"Upload-Offset": str(offset)})


def offset_of(person, upload):
    reply = person.api.request("HEAD", upload, headers=TUS)
    return int(reply.headers["Upload-Offset"]) if reply.ok else -reply.status_code


@contextlib.contextmanager
def open_patch(person, upload, offset, length, **more):
    """A connection on which the head of a PATCH has been sent."""
    headers = PATCH | {"Upload-Offset": offset, "Content-Length": length, "Host": "x"} | more
    headers["Authorization"] = person.api.session.headers["Authorization"]
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    with socket.create_connection(("127.0.0.1", urlsplit(person.api.url).port), timeout=30) as connection:
        connection.sendall(f"PATCH /api/v1{upload} HTTP/1.1\r\n{head}\r\n".encode())
        yield connection
