import base64
import datetime
import struct
import subprocess
import textwrap

import pytest
from harness.directory import check_drift
from harness.mailbox import text_of
from harness.ssh import fingerprint_of
from harness.waiting import wait_for

BLOB = "AAAAC3NzaC1lZDI1NTE5AAAAIFzwDhkWEVq409mbrWvTzIb/jvJm9v3vI0G2suYjTHRI"
FINGERPRINT = "SHA256:vgvFB0OB6hFrJss3gTaa+nPSyc04BQ1QbbEM4hb9lyI"
LINE = f"ssh-ed25519 {BLOB} demo laptop"
PUTTY = f'---- BEGIN SSH2 PUBLIC KEY ----\r\nComment: "demo laptop"\r\n{BLOB}\r\n---- END SSH2 PUBLIC KEY ----\r\n'


def fields_of(line):
    data, fields = base64.b64decode(line.split()[1]), []
    while data:
        size = struct.unpack(">I", data[:4])[0]
        fields.append(data[4 : 4 + size])
        data = data[4 + size :]
    return fields


def line_of(label, *fields, extra=b""):
    return f"{label} {base64.b64encode(b''.join(struct.pack('>I', len(field)) + field for field in fields) + extra).decode()}"


def upload(person, data):
    return person.api.request("POST", "/keys", data=data, headers={"Content-Type": "application/octet-stream"})


def accepted(person, data):
    reply = upload(person, data.encode() if isinstance(data, str) else data)
    assert reply.status_code == 201, reply.text
    person.api.delete(f"/keys/{reply.json()['id']}")
    return reply.json()


def refusal(person, text):
    error = person.api.post("/keys", 422, key=text)["error"]
    assert error["field"] == "key"
    return error["message"]


@pytest.fixture(scope="module")
def owner(running_sandbox):
    return running_sandbox.add_person()


@pytest.mark.parametrize(
    "data",
    [
        LINE,
        f"\n\n  {LINE}  \r\n",
        f"ssh-ed25519 {BLOB[:30]}\r\n{BLOB[30:]} demo laptop\r\n",
        f"ssh-ed25519\n{BLOB[:33]} {BLOB[33:]}\ndemo laptop",
        LINE.replace(" ", "\t"),
        LINE.replace(" ", "\u00a0") + "\u200b",
        f'"{LINE}" \r\n',
        f"{BLOB} demo laptop",
        PUTTY,
        PUTTY.replace("demo laptop", "demo \\\r\nlaptop"),
        *(
            f"\ufeff{text}".encode(encoding)
            for text in (LINE, PUTTY)
            for encoding in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le")
        ),
    ],
    ids=range(18),
)
def test_a_key_is_read_as_people_bring_it(sandbox, owner, data):
    key = accepted(owner, data)
    assert (key["fingerprint"], key["comment"], key["type"]) == (FINGERPRINT, "demo laptop", "ssh-ed25519")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_its_mark_is_refused_with_the_cause(sandbox, owner, encoding):
    assert "byte-order mark" in upload(owner, LINE.encode(encoding)).json()["error"]["message"]


def test_a_comment_in_a_windows_code_page_keeps_its_accents(sandbox, owner):
    assert accepted(owner, f"ssh-ed25519 {BLOB} zoë@café".encode("cp1252"))["comment"] == "zoë@café"


@pytest.mark.parametrize(
    ("kind", "bits"), [("ed25519", 256), ("ecdsa", 256), ("ecdsa", 384), ("ecdsa", 521), ("rsa", 2048), ("rsa", 3000)]
)
def test_each_type_has_the_fingerprint_of_ssh_keygen_however_it_is_saved(sandbox, owner, new_key, kind, bits):
    pair = new_key("-t", kind, "-b", str(bits))
    exported = [
        subprocess.check_output(command)
        for command in (["puttygen", pair.path, "-O", "public"], ["ssh-keygen", "-ef", f"{pair.path}.pub"])
    ]
    for data in [pair.public, textwrap.fill(pair.public, 79, break_on_hyphens=False), *exported]:
        key = accepted(owner, data)
        assert (key["fingerprint"], key["bits"]) == (pair.fingerprint, bits)


def test_security_keys_are_accepted(sandbox, owner, new_key):
    """Making one needs the device, so their public halves are put together from plain keys."""
    for label, pair in [
        ("sk-ssh-ed25519@openssh.com", new_key()),
        ("sk-ecdsa-sha2-nistp256@openssh.com", new_key("-t", "ecdsa")),
    ]:
        line = line_of(label, label.encode(), *fields_of(pair.public)[1:], b"ssh:")
        assert accepted(owner, line)["fingerprint"] == fingerprint_of(line)


def test_a_wrong_key_is_refused_with_its_cause(sandbox, owner, new_key, key):
    subprocess.run(["ssh-keygen", "-q", "-s", new_key().path, "-I", "sample", f"{key.path}.pub"], check=True)
    ed25519, ecdsa = fields_of(LINE), fields_of(new_key("-t", "ecdsa").public)
    rsa = new_key("-t", "rsa", "-b", "2048", "-m", "PEM")
    causes = {
        key.private: "private key",
        rsa.private: "private key",
        "\n".join(key.private.splitlines()[1:-1]): "private key",
        subprocess.check_output(["puttygen", key.path, "-O", "private", "-o", "/dev/stdout"], text=True): "private key",
        line_of("ssh-dss", b"ssh-dss", b"p", b"q", b"g", b"y"): "DSA",
        new_key("-t", "rsa", "-b", "2047").public: "has 2047 bits",
        key.path.with_name(f"{key.path.name}-cert.pub").read_text(): "certificate",
        f'command="/bin/true",no-pty {LINE}': "options",
        f"cert-authority {LINE}": "options",
        LINE[:60]: "cut off",
        LINE.replace("zIb", "z!b"): "damaged",
        f"ssh-rsa {BLOB}": "damaged",
        line_of("ssh-ed25519", *ed25519, extra=b"xyz"): "damaged",
        line_of("ssh-ed25519", ed25519[0], ed25519[1][:31]): "damaged",
        line_of("ecdsa-sha2-nistp384", b"ecdsa-sha2-nistp384", *ecdsa[1:]): "damaged",
        line_of("ecdsa-sha2-nistp256", *ecdsa[:2], b"\x04" + b"\x01" * 64): "damaged",
        line_of("ssh-rsa", b"ssh-rsa", b"\x01", fields_of(rsa.public)[2]): "damaged",
        line_of("ssh-rsa", b"ssh-rsa", b"\x01" * 3000, fields_of(rsa.public)[2]): "damaged",
        f"{LINE}\n{key.public}": "more than one",
        PUTTY * 2: "more than one",
        subprocess.check_output(["ssh-keygen", "-e", "-m", "PKCS8", "-f", f"{rsa.path}.pub"], text=True): "PEM",
        FINGERPRINT: "not an SSH public key",
        "\x01": "not an SSH public key",
        "": "Paste your public key",
        "A" * 20000: "too long",
    }
    for text, cause in causes.items():
        assert cause in refusal(owner, text), text
    assert "not a text file" in upload(owner, b"\x89PNG\r\n\x1a\n\0\0\0\x81").json()["error"]["message"]
    assert owner.api.get("/keys")["items"] == []


def test_the_same_key_twice_is_one_row(person):
    person.api.post("/keys", 201, key=LINE)
    assert "already registered" in person.api.post("/keys", 409, key=f"ssh-ed25519 {BLOB} desk")["error"]["message"]
    assert len(person.api.get("/keys")["items"]) == 1


def test_an_added_key_logs_in_and_a_removed_one_stops_within_five_seconds(sandbox, person, new_key):
    kept, removed = new_key(), new_key("-t", "ecdsa")
    assert not person.can_log_in(removed)
    person.api.post("/keys", 201, key=kept.public)
    key_id = person.api.post("/keys", 201, key=removed.public)["id"]
    wait_for(lambda: person.can_log_in(removed))
    assert removed.fingerprint in text_of(sandbox.mail.await_one(person.email, "SSH key was added", 2))

    person.run("sh", "-c", "umask 077; mkdir .ssh; cat >.ssh/authorized_keys", stdin=removed.public)
    person.api.delete(f"/keys/{key_id}")
    wait_for(lambda: not person.can_log_in(removed), timeout=5)
    assert person.can_log_in(kept)


def test_a_key_is_revoked_while_slurm_and_mail_are_down(sandbox, person, key):
    key_id = person.api.post("/keys", 201, key=key.public)["id"]
    wait_for(lambda: person.can_log_in(key))
    with sandbox.without("smtp"), sandbox.without("slurmrestd"):
        person.api.delete(f"/keys/{key_id}")
        wait_for(lambda: not person.can_log_in(key), timeout=5)


def test_a_revocation_does_not_wait_behind_an_addition_that_waits_on_slurm(sandbox, person, bob, new_key):
    key_id = person.api.post("/keys", 201, key=(key := new_key()).public)["id"]
    wait_for(lambda: person.can_log_in(key))
    with sandbox.hung("slurmdbd"):
        bob.api.post("/keys", 201, key=new_key().public)
        person.api.delete(f"/keys/{key_id}")
        wait_for(lambda: not person.can_log_in(key), timeout=5)


def test_a_key_with_an_expiry_has_a_line_that_openssh_before_9_1_can_read(sandbox, admin, person, key):
    """That one refuses the Z, and reads a time in its own zone."""
    person.api.post("/keys", 201, key=key.public, expires_at="2099-01-02T03:04:05Z")
    wait_for(lambda: person.can_log_in(key))
    file = f"/data/.keys/{person.name}"
    options = [line.split()[0] for line in sandbox.run("cat", file).splitlines()]
    assert options == ['expiry-time="20990102030405Z"', 'expiry-time="20990101150405"']
    assert person.name not in str(check_drift(admin))
    sandbox.run("sed", "-i", '1s/Z"/?"/', file)
    assert person.can_log_in(key)


def test_logins_go_on_and_expiry_holds_while_the_portal_is_stopped(sandbox, person, new_key):
    lasting, brief = new_key(), new_key()
    soon = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=6)
    person.api.post("/keys", 201, key=lasting.public, expires_at="2099-01-01")
    person.api.post("/keys", 201, key=brief.public, expires_at=soon.isoformat())
    wait_for(lambda: person.can_log_in(brief))
    with sandbox.without("portal"):
        wait_for(lambda: not person.can_log_in(brief))
        assert person.can_log_in(lasting)
    assert [key["is_expired"] for key in person.api.get("/keys")["items"]] == [True, False]


@pytest.mark.parametrize(
    ("date", "words"), [("2020-01-01", "past"), ("01/02/2099", "must be a date"), ("2099-02-30", "must be a date")]
)
def test_a_bad_expiry_is_refused(sandbox, owner, date, words):
    error = owner.api.post("/keys", 422, key=LINE, expires_at=date)["error"]
    assert error["field"] == "expires_at" and words in error["message"]
