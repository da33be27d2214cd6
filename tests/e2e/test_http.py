"""What holds for every request: headers, limits and malformed input."""

import socket
from urllib.parse import urlsplit

import pytest
from harness.mailbox import text_of
from harness.waiting import wait_for


def exchange(url, data):
    with socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=10) as connection:
        connection.sendall(data)
        return connection.recv(65536)


@pytest.mark.parametrize("path", ["/", "/nowhere", "/api/v1/jobs", "/static/style.css"])
def test_every_reply_has_a_strict_policy(visitor, path):
    headers = visitor.get(path).headers
    policy = headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert headers["X-Content-Type-Options"] == "nosniff"


@pytest.mark.parametrize(
    ("body", "status", "field"),
    [
        (b"{", 400, None),
        (b"[]", 400, None),
        (b'{"script": "a", "script": "b"}', 400, None),
        (b'{"script": "\xff"}', 400, None),
        (b"[" * 100000, 400, None),
        (b"", 422, "script"),
        (b'{"script": ["#!/bin/sh"]}', 422, "script"),
        (b'{"script": "#!/bin/sh\\n' + b"x" * 300000 + b'"}', 422, "script"),
        (b'{"script": "#!/bin/sh", "group": "safety"}', 422, "group"),
        (b"{" + b",".join(b'"%d": 1' % number for number in range(201)) + b"}", 413, None),
    ],
    ids=range(10),
)
def test_a_bad_body_gets_a_json_error(alice, body, status, field):
    reply = alice.api.request("POST", "/jobs", data=body)
    assert (reply.status_code, reply.json()["error"]["field"]) == (status, field)


@pytest.mark.parametrize(
    "path",
    ["/jobs/0", "/jobs/%00", "/jobs/%ff", "/jobs/1%2F..", "/requests/99999999999999999999", "/keys/x", "/static/../x"],
)
def test_a_strange_path_is_not_found(alice, path):
    assert alice.api.get(path, 404)["error"]["code"] == "not_found"


@pytest.mark.parametrize(
    "body", [b"--b\r\n", b"--b\r\n\r\n--b--", b'--b\r\nContent-Disposition: form-data; name="a"\r\n\r\ncut', b"none"]
)
def test_a_broken_upload_is_malformed(visitor, body):
    assert (
        visitor.request(
            "POST", "/apply", data=body, headers={"Content-Type": "multipart/form-data; boundary=b"}
        ).status_code
        == 400
    )


@pytest.mark.parametrize(("path", "sign"), [("/api/v1/jobs", b'"code":"too_large"'), ("/apply", b"<h1>Too large</h1>")])
def test_a_large_body_is_refused_before_it_is_sent(sandbox, path, sign):
    reply = exchange(sandbox.url, f"POST {path} HTTP/1.1\r\nHost: x\r\nContent-Length: 2000000\r\n\r\n".encode())
    assert reply.startswith(b"HTTP/1.1 413") and sign in reply


def test_a_large_body_is_never_passed_on_to_the_host_that_it_names(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as named:
        head = f"POST /apply HTTP/1.1\r\nHost: 127.0.0.1:{named.getsockname()[1]}\r\nContent-Length: 2000000\r\n\r\n"
        assert exchange(sandbox.url, head.encode()).startswith(b"HTTP/1.1 413")
        named.setblocking(False)
        with pytest.raises(BlockingIOError):
            named.accept()


def test_large_headers_are_refused(visitor):
    assert visitor.get("/", headers={"X-Large": "x" * 20000}).status_code == 413


def test_head_has_no_body(sandbox):
    reply = exchange(sandbox.url, b"HEAD /sign-in HTTP/1.1\r\nHost: x\r\n\r\n")
    assert reply.startswith(b"HTTP/1.1 200") and reply.endswith(b"\r\n\r\n")


def test_http2_is_off(sandbox):
    upgrade = b"GET /healthz HTTP/1.1\r\nHost: x\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n\r\n"
    assert exchange(sandbox.url, upgrade).startswith(b"HTTP/1.1 200")
    assert exchange(sandbox.url, b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")[:12] in (b"", b"HTTP/1.1 400")


def test_users_text_stays_text_in_pages_and_mail(sandbox, admin, key):
    text = "<script>alert(1)</script>'\" {{csrf}} =?UTF-8?B?eA==?= Zoë'); DROP TABLE person;--"
    applicant = sandbox.add_applicant(
        key, full_name=text, affiliation=text, purpose=f"{text}\n.\nBcc: x@example.org\n{'long' * 500}"
    )
    visitor = admin.visitor()
    for path in ["/inbox", applicant.request, "/users", "/audit"]:
        page = visitor.get(path).text
        assert "<script>alert" not in page and "&lt;script&gt;alert(1)&lt;/script&gt;&#39;&quot; {{csrf}}" in page, path
    message = sandbox.mail.await_one(admin.email, applicant.name)
    assert text in message["Subject"] and f"{text}\n.\nBcc: x@example.org\n{'long' * 500}" in text_of(message).replace(
        "\r\n", "\n"
    )
    assert message["Bcc"] is None
    assert not [defect for each in sandbox.mail.all() for part in (each, *each.values()) for defect in part.defects]


def test_one_person_cannot_hold_many_downloads_open(person):
    job = person.api.submit("truncate -s 1G out.log", "-o out.log")
    person.api.await_state(f"/jobs/{job}", "COMPLETED")
    visitor = person.visitor()
    replies = [visitor.get(f"/jobs/{job}/log/download", stream=True) for _ in range(4)]
    assert [reply.status_code for reply in replies] == [200, 200, 200, 429]
    for reply in replies:
        reply.close()
    wait_for(lambda: visitor.request("HEAD", f"/jobs/{job}/log/download").ok)
    person.run("rm", "out.log")
