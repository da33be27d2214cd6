"""What leads and deputies may do. These rules need no cluster; test_stay.py follows them into Slurm."""

import contextlib
import json
import re
import socketserver
import struct
import threading
from types import SimpleNamespace

import pytest
from harness.clients import Visitor, error_of, field_in_error
from harness.paper_site import paper_site
from harness.sandbox import PASSWORD, unique
from harness.waiting import wait_for


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with paper_site(tmp_path_factory.mktemp("site")) as running:
        yield running


def make_lab(site):
    name = site.group()
    people = {role: site.person(name, role) for role in ["lead", "deputy", "member"]}
    return SimpleNamespace(name=name, path=f"/groups/{name}", **people)


@pytest.fixture
def lab(site):
    return make_lab(site)


def invite(site, lab, address, by=None):
    (by or lab.lead).api.post(f"{lab.path}/invitations", 201, addresses=address)
    return re.search(r"http\S+\?token=\S+", site.mails(address, "invited")[-1])[0]


def application(key, **changes):
    return {
        "full_name": "A Sample",
        "username": unique("user"),
        "password": PASSWORD,
        "affiliation": "Sample University",
        "purpose": "Sample work",
        "key": key.public,
        "policy": "on",
    } | changes


def ask_to_join(person, lab, status=201):
    return person.api.post("/requests", status, kind="join", group=lab.name, reason="Sample")


def test_an_invited_person_joins_only_by_accepting_and_the_lead_cannot_tell_who_has_an_account(site, lab):
    known, other, new = site.person(), site.person(), f"{unique('new')}@example.org"
    pasted = f'"Sample, A" <{known.email.upper()}>; {new}\n{lab.member.email}, {other.email}, {new}'
    sent = lab.deputy.api.post(f"{lab.path}/invitations", 201, addresses=pasted)
    assert sent == {"invited": [known.email, new, other.email], "members": [lab.member.email]}
    assert known.name not in site.roles(lab.name)
    assert "invitations" not in lab.member.api.get(lab.path)

    [mine], [theirs] = (person.api.get("/invitations")["items"] for person in [known, other])
    other.api.post(f"/invitations/{mine['id']}/accept", 404)
    other.api.post(f"/invitations/{theirs['id']}/decline")
    known.api.post(f"/invitations/{mine['id']}/accept")
    assert (site.roles(lab.name)[known.name], other.name in site.roles(lab.name)) == ("member", False)
    assert [each["email"] for each in lab.lead.api.get(lab.path)["invitations"]] == [new]
    assert site.mails(lab.lead.email, f"{known.name} has joined")


def test_one_bad_address_invites_nobody_and_keeps_what_was_pasted(site, lab):
    reply = lab.lead.visitor().post(f"{lab.path}/invitations", addresses="good@example.org\nkim.example.org")
    assert (reply.status_code, field_in_error(reply)) == (422, "addresses")
    assert '"kim.example.org" is not an email address' in error_of(reply)
    assert "good@example.org\nkim.example.org</textarea>" in reply.text
    assert not site.mails("good@example.org")


def test_an_invitation_dies_when_it_is_withdrawn_or_its_sender_loses_the_right(site, lab):
    withdrawn, orphaned = invite(site, lab, "a@example.org"), invite(site, lab, "b@example.org", lab.deputy)
    assert [Visitor(site.url).get(link).status_code for link in [withdrawn, orphaned]] == [200, 200]
    lab.lead.api.delete(f"{lab.path}/invitations/{lab.lead.api.get(lab.path)['invitations'][0]['id']}")
    lab.lead.api.post(f"{lab.path}/members/{lab.deputy.name}", role="member")
    assert [Visitor(site.url).get(link).status_code for link in [withdrawn, orphaned]] == [404, 404]


def test_someone_invited_at_another_address_can_accept_with_their_account(site, lab):
    person, link = site.person(), invite(site, lab, "elsewhere@example.org")
    browser = person.visitor()
    action = re.search(r'action="(/invitations/\d+/accept)"', browser.get(link).text)[1]
    assert browser.post(action).status_code == 404
    assert browser.post(action, token=link.split("=")[1]).ok
    assert person.name in site.roles(lab.name)


def test_by_default_an_invited_newcomer_waits_for_an_admin(site, lab, key):
    link = invite(site, lab, address := f"{unique('new')}@example.org")
    form = application(key, email="other@example.org", group=site.group())
    assert Visitor(site.url).follow(link, **form).ok
    assert Visitor(site.url).get(link).status_code == 404

    [row] = site.admin.api.get("/inbox", search=form["username"])["items"]
    request = site.admin.api.get(f"/requests/{row['id']}")
    assert (request["state"], request["email"], request["group"]) == ("pending", address, lab.name)
    assert request["details"]["invited_by"] == lab.lead.name
    lab.lead.api.post(f"/requests/{row['id']}/approve", 403)
    site.admin.api.post(f"/requests/{row['id']}/approve", until="2099-01-31")
    assert site.admin.api.get(f"/users/{form['username']}")["ends_at"] == "2099-01-31T23:59:59Z"


def test_a_site_can_leave_newcomers_to_leads_but_not_new_groups(tmp_path, key):
    with paper_site(tmp_path, "[groups]\nnew_people_need_admin = no\n") as site:
        lab = make_lab(site)
        assert Visitor(site.url).follow(invite(site, lab, "new@example.org"), **(form := application(key))).ok
        assert site.admin.api.get(f"/users/{form['username']}")["state"] == "provisioning"

        def apply(**fields):
            address = f"{unique('new')}@example.org"
            assert Visitor(site.url).post("/apply", **application(key, email=address, **fields)).ok
            Visitor(site.url).follow(re.search(r"http\S+\?token=\S+", site.mails(address)[0])[0])
            return f"/requests/{site.admin.api.get('/inbox')['items'][0]['id']}"

        request = apply(group=lab.name, invited_by=lab.lead.name)
        assert lab.lead.api.get(request)["state"] == "pending"
        assert site.mails(lab.lead.email, "New request")
        lab.lead.api.post(f"{request}/approve", 403, group=site.group())
        assert "end date" in lab.deputy.api.post(f"{request}/approve", 403, until="2099-01-31")["error"]["message"]
        assert lab.lead.api.post(f"{request}/approve")["decided_by"] == lab.lead.name
        lab.lead.api.post(f"{apply(new_group=unique('lab'))}/approve", 404)


def test_only_the_groups_leads_and_deputies_decide_a_request_to_join(site, lab):
    person = site.person(site.group(), "lead")
    request = f"/requests/{ask_to_join(person, lab)['id']}"
    assert request == f"/requests/{ask_to_join(person, lab)['id']}"
    another = person.api.post("/requests", 409, kind="join", group=lab.name, reason="Another reason")
    assert "asked to join this group already" in another["error"]["message"]
    assert "already in" in ask_to_join(lab.member, lab, 409)["error"]["message"]
    assert site.mails(lab.deputy.email, "New request") and not site.mails(lab.member.email)

    person.api.post(f"{request}/approve", 403)
    lab.member.api.post(f"{request}/approve", 404)
    site.person(site.group(), "lead").api.post(f"{request}/approve", 404)
    lab.deputy.api.post(f"{request}/comments", comment="Which project?")
    lab.deputy.api.post(f"{request}/approve")
    assert site.roles(lab.name)[person.name] == "member"


def test_a_deputy_manages_members_but_not_leaders_and_a_group_keeps_a_lead(site, lab):
    lead, deputy, member = (f"{lab.path}/members/{each.name}" for each in [lab.lead, lab.deputy, lab.member])
    lab.deputy.api.post(deputy, 403, role="lead")
    lab.deputy.api.delete(lead, 403)
    lab.member.api.delete(deputy, 403)
    lab.lead.api.post(member, 422, role="member deputy")
    assert "only lead" in lab.lead.api.delete(lead, 409)["error"]["message"]
    site.admin.api.post(lead, 409, role="member")

    lab.deputy.api.delete(member)
    lab.member.api.get(lab.path, 404)
    assert site.mails(lab.member.email, "no longer in")
    lab.lead.api.post(deputy, role="lead")
    lab.lead.api.delete(lead)
    assert site.roles(lab.name) == {lab.deputy.name: "lead"}


def test_nobody_but_the_only_admin_approves_their_own_request(tmp_path):
    with paper_site(tmp_path) as site:
        lab, second = make_lab(site), site.person()
        site.admin.api.post(f"/users/{second.name}/admin")
        request = f"/requests/{ask_to_join(second, lab)['id']}"
        assert "for yourself" in second.api.post(f"{request}/approve", 403)["error"]["message"]
        assert second.api.post("/inbox/approve", ids=[int(request.split("/")[-1])])["decided"] == []
        second.api.post(f"{lab.path}/members", 403, username=second.name)
        second.api.post(f"/users/{second.name}/end-date", 403)

        second.api.delete("/users/admin/admin")
        site.admin.api.get("/inbox", 403)
        assert second.api.post(f"{request}/approve")["state"] == "approved"
        assert "only admin" in second.api.delete(f"/users/{second.name}/admin", 409)["error"]["message"]
        second.api.post(f"/users/{second.name}/suspend", 409)
        second.api.post(f"/users/{second.name}/close", 409)


def test_an_invitation_stays_dead_when_its_sender_gets_the_right_back(site, lab):
    admin, deputy, user = site.admin.api, f"{lab.path}/members/{lab.deputy.name}", f"/users/{lab.deputy.name}"
    kept = invite(site, lab, "kept@example.org")

    def is_open(link):
        return Visitor(site.url).get(link).ok

    link = invite(site, lab, "suspended@example.org", lab.deputy)
    admin.post(f"{user}/suspend")
    admin.post(f"{user}/resume")
    assert not is_open(link)

    link = invite(site, lab, "demoted@example.org", lab.deputy)
    admin.post(deputy, role="lead")
    assert is_open(link)
    admin.post(deputy, role="member")
    admin.post(deputy, role="deputy")
    assert not is_open(link)

    link = invite(site, lab, "removed@example.org", lab.deputy)
    admin.delete(deputy)
    admin.post(f"{lab.path}/members", 201, username=lab.deputy.name)
    admin.post(deputy, role="deputy")
    assert not is_open(link)
    assert is_open(kept)


def test_a_suspended_lead_does_not_count_as_another(site, lab):
    other, handover = site.person(lab.name, "lead"), f"/users/{lab.lead.name}/handover"
    assert site.admin.api.get(handover)["groups"] == []
    site.admin.api.post(f"/users/{other.name}/suspend")
    assert site.admin.api.get(handover)["groups"] == [lab.name]
    assert "only lead" in lab.lead.api.delete(f"{lab.path}/members/{lab.lead.name}", 409)["error"]["message"]
    lab.lead.api.delete(f"{lab.path}/members/{other.name}")


class LinkingAgent(socketserver.StreamRequestHandler):
    """Stands in for an agent with `backend = existing`. It finds every name free, and answers no other verb."""

    def handle(self):
        self.wfile.write(struct.pack(">cI", b"D", 0))  # the greeting
        _, size = struct.unpack(">cI", self.rfile.read(5))
        if json.loads(self.rfile.read(size))["verb"] == "name.check":
            result = b'{"only_links": true}'
            self.wfile.write(struct.pack(">cI", b"R", len(result)) + result)


@contextlib.contextmanager
def linking_agent(folder):
    with socketserver.UnixStreamServer(str(folder / "no-agent"), LinkingAgent) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield
        finally:
            server.shutdown()


def test_only_an_admin_hands_over_an_account_that_exists_already(tmp_path, new_key):
    with paper_site(tmp_path, "[groups]\nnew_people_need_admin = no\n") as site:
        lab, admin = make_lab(site), site.admin.api

        def apply(address):
            assert Visitor(site.url).follow(invite(site, lab, address), **application(new_key())).ok
            return site.sql("SELECT max(id) FROM request")[0][0]

        unchecked = apply("early@example.org")  # while the agent cannot say that it only links
        with linking_agent(tmp_path):
            assert "only an admin" in admin.await_state(f"/requests/{unchecked}", "failed")["steps"][0]["cause"]
            admin.post(f"/requests/{unchecked}/reject", comment="Sample")

            request = apply("new@example.org")
            assert admin.get(f"/requests/{request}")["state"] == "pending"
            assert "hands over an account" in admin.post("/inbox/approve", ids=[request])["refused"][0]["message"]

            person = {"full_name": "A Sample", "email": "other@example.org", "username": unique("user")}
            admin.post("/users", 201, group=lab.name, **person)
            wait_for(lambda: site.sql("SELECT 1 FROM request WHERE id > ? AND steps_done = 1", request))


def test_a_groups_page_leads_to_its_usage(lab):
    member = lab.member.visitor()
    link = re.search(r'href="([^"]+)">Usage<', member.get(lab.path).text)[1]
    assert f"Usage of {lab.name}" in member.get(link).text
