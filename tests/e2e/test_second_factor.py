"""The second factor, the list of sessions, and what suspension does to both ways in. Codes come from oathtool."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlsplit

import pytest
from harness.clients import Visitor, error_of, field_in_error
from harness.peopled_portal import CODES, PeopledPortal, fill_in_password
from harness.sandbox import PASSWORD
from playwright.sync_api import expect

MINUTE = 60


@pytest.fixture(scope="module")
def shared_portal(tmp_path_factory):
    with PeopledPortal(tmp_path_factory.mktemp("factor")).running("[sign_in]\nadmins_need_second_factor = yes\n") as it:
        yield it


@pytest.fixture
def portal(shared_portal):
    shared_portal.move_clock(0)
    return shared_portal


@pytest.fixture
def member(portal):
    return portal.add_member()


def halfway(member, password=PASSWORD):
    visitor = Visitor(member.portal.url)
    assert visitor.post("/sign-in", username=member.name, password=password).url.endswith("/sign-in/code")
    return visitor


def try_code(member, code):
    return halfway(member).post("/sign-in/code", code=code)


def test_the_qr_code_sets_up_an_app_whose_codes_sign_in_in_chromium(portal, member, chromium, tmp_path):
    with portal.browser(chromium, color_scheme="dark") as page:
        page.goto("/account/second-factor")
        fill_in_password(page, member)
        page.get_by_role("img", name="QR").screenshot(path=tmp_path / "qr.png")
        read = subprocess.run(
            ["zbarimg", "--nodbus", "-q", "--raw", tmp_path / "qr.png"], capture_output=True, text=True
        )
        address = urlsplit(read.stdout.strip())
        assert address[:3] == ("otpauth", "totp", f"/Gatehouse:{member.name}")
        [member.secret] = parse_qs(address.query)["secret"]
        page.reload()
        page.get_by_label("Enter the code").fill(member.code())
        page.get_by_role("button", name="Turn it on").click()
        assert len(set(page.locator("#recovery-codes").inner_text().split())) == 10

        page.get_by_role("button", name="Sign out").click()
        page.goto("/account/second-factor")
        fill_in_password(page, member)
        code = member.next_code()
        page.get_by_label("Code").fill(f"{code[:3]} {code[3:]}")
        page.get_by_role("button", name="Continue").click()
        expect(page.get_by_text("10 left")).to_be_visible()
        page.get_by_label("Code").fill(member.next_code())
        page.get_by_role("button", name="Turn it off").click()
        expect(page.get_by_role("status")).to_have_text("Your second factor is off.")


def test_setting_up_needs_a_right_code_and_a_recent_sign_in_and_signs_other_browsers_out(member):
    here, there = member.visitor(), member.visitor()
    assert field_in_error(here.post("/account/second-factor", code="12345")) == "code"
    member.enrol(here)
    assert here.is_signed_in() and not there.is_signed_in() and member.mail("second factor was set up")
    assert member.secret not in here.get("/account/second-factor").text
    assert here.post("/account/second-factor", code=member.next_code()).status_code == 409

    late = member.portal.add_member()
    visitor = late.visitor()
    late.age_sign_ins()
    assert field_in_error(visitor.post("/account/second-factor", code="123456")) == "current_password"


def test_a_code_works_once_and_only_near_its_time(portal, member):
    member.enrol()
    portal.move_clock(10 * MINUTE)
    for seconds_off in (-90, 90):
        assert "not the right code" in error_of(try_code(member, member.code(seconds_off)))
    earlier, code = member.code(), member.code(30)
    assert try_code(member, code).ok
    assert "has been used" in error_of(try_code(member, code))
    assert not try_code(member, earlier).ok


def test_of_browsers_that_send_one_code_together_one_gets_in(member):
    member.enrol()
    visitors, code = [halfway(member) for _ in range(4)], member.next_code()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda visitor: visitor.post("/sign-in/code", code=code), visitors))
    assert sum(visitor.is_signed_in() for visitor in visitors) == 1


def test_a_recovery_code_works_once_for_its_owner_and_is_stored_as_a_hash(portal, member):
    visitor, other = member.enrol(), portal.add_member()
    other.enrol()
    first, second, third = member.recovery_codes[:3]
    assert not try_code(other, first).ok
    assert try_code(member, first.upper().replace("-", " ")).ok and "leaves 9" in member.mail("recovery code")[0]
    assert "has been used" in error_of(try_code(member, first))
    stored = b"".join(path.read_bytes() for path in [*portal.data.glob("gatehouse.db*"), portal.folder / "log"])
    assert third.encode() not in stored and third.replace("-", "").encode() not in stored

    for path in ("/account/recovery-codes", "/account/second-factor?_method=DELETE"):
        assert field_in_error(visitor.post(path, code="0")) == "code"
    fresh = re.search(CODES, visitor.post("/account/recovery-codes", code=second).text, re.S)[1].split()
    assert not try_code(member, third).ok and try_code(member, fresh[0]).ok


def test_guessing_codes_is_throttled_whatever_the_browser_and_a_new_password_does_not_lift_it(portal, member):
    def guess(count):
        visitor = halfway(member)
        return [visitor.post("/sign-in/code", code="not a code").status_code for _ in range(count)]

    member.enrol()
    assert guess(3) + guess(3) == [422] * 5 + [429]
    assert Visitor(portal.url).follow(member.reset_link(), password=PASSWORD).ok
    assert try_code(member, member.next_code()).status_code == 429
    for quarter in (1, 2, 3):
        portal.move_clock(quarter * 20 * MINUTE)
        assert guess(5) == [422] * 5
    portal.move_clock(2 * 60 * MINUTE)
    assert guess(1) == [429]
    portal.move_clock(25 * 60 * MINUTE)
    assert try_code(member, member.code()).ok


def routes_behind_a_sign_in(portal):
    for method, pattern, permission, *sides in map(str.split, portal.run("routes").stdout.splitlines()):
        if permission != "public":
            yield method, re.sub(r":\w+", "1", pattern), sides


def assert_opens_no_page(portal, visitor):
    csrf = visitor.csrf()
    for method, path, sides in routes_behind_a_sign_in(portal):
        if path.startswith("/files/uploads"):  # tus, which answers a page's script as it does a program
            assert visitor.request(method, path, headers={"X-CSRF-Token": csrf}).status_code == 401, path
        elif "page" in sides and method == "GET":
            assert visitor.get(path, allow_redirects=False).headers["Location"].startswith("/sign-in?"), path
        elif "page" in sides:
            suffix = "?_method=DELETE" if method == "DELETE" else ""
            assert visitor.request("POST", path + suffix, data={"csrf": csrf}).status_code == 401, path


def test_a_password_alone_opens_no_route_even_after_a_reset_link(portal, member):
    member.enrol()
    waiting, visitor = halfway(member), Visitor(portal.url)
    assert_opens_no_page(portal, waiting)
    assert visitor.follow(member.reset_link(), password="another sample phrase").ok and not visitor.is_signed_in()
    assert "expired" in error_of(waiting.post("/sign-in/code", code=member.next_code()))

    slow = halfway(member, "another sample phrase")
    portal.move_clock(11 * MINUTE)
    assert "expired" in error_of(slow.post("/sign-in/code", code=member.code())) and not slow.is_signed_in()


def test_an_admin_has_no_rights_without_a_second_factor_if_the_site_says_so(portal):
    admin, visitor = portal.add_member(is_admin=True), Visitor(portal.url)
    assert visitor.post("/sign-in", username=admin.name, password=PASSWORD).url.endswith("/account/second-factor")
    assert "need a second factor" in error_of(visitor.get("/audit"))
    assert "need a second factor" in admin.api.get("/audit", 403)["error"]["message"]
    assert visitor.post("/tokens", name="sample", scopes=["read", "admin"]).status_code == 422

    admin.enrol(visitor)
    assert visitor.get("/audit").ok and admin.api.get("/audit")["items"]
    assert visitor.post("/account/second-factor?_method=DELETE", code=admin.next_code()).ok
    assert visitor.get("/audit").status_code == 403


def test_another_admin_or_the_command_resets_a_lost_factor(portal, member):
    admin = portal.add_member(is_admin=True)
    desk, lost = admin.enrol(), member.enrol()
    path = f"/users/{member.name}/second-factor?_method=DELETE"
    assert lost.post(path).status_code == 403
    assert desk.post(path.replace(member.name, admin.name)).status_code == 403
    admin.age_sign_ins()
    assert field_in_error(desk.post(path)) == "current_password"
    assert desk.post(path, current_password=PASSWORD).ok
    assert not lost.is_signed_in() and member.mail("was reset")
    Visitor(portal.url).sign_in(member.name, PASSWORD)

    assert portal.run("second-factor", "reset", admin.name).returncode == 0 and not desk.is_signed_in()
    assert "has no second factor" in portal.run("second-factor", "reset", admin.name).stderr
    assert portal.sql("SELECT actor FROM audit WHERE action = 'second_factor.reset'")[0] == (admin.name,)


def test_people_see_and_end_only_their_own_sign_ins(portal, member):
    here, third, phone = member.visitor(), member.visitor(), Visitor(portal.url)
    phone.session.headers["User-Agent"] = "Mozilla/5.0 (Android 15; Mobile; rv:140.0) Gecko/140.0 Firefox/140.0"
    phone.sign_in(member.name, PASSWORD)
    newest, *older = member.api.get("/account/sign-ins")["items"]
    assert (newest["browser"], newest["method"], len(older)) == ("Firefox on Android", "password", 2)
    assert newest["address"] == phone.session.headers["X-Forwarded-For"]
    assert here.get("/account/sign-ins").text.count("This one") == 1

    other = portal.add_member()
    bystander = other.visitor()
    other.api.delete(f"/account/sign-ins/{newest['id']}", 404)
    assert here.post(f"/account/sign-ins/{newest['id']}?_method=DELETE").ok
    assert [each.is_signed_in() for each in (here, third, phone)] == [True, True, False]
    assert here.post("/account/sign-ins?_method=DELETE").ok
    assert [each.is_signed_in() for each in (here, third, bystander)] == [True, False, True]
    portal.move_clock(13 * 60 * MINUTE)
    assert member.api.get("/account/sign-ins")["items"] == []


@pytest.mark.parametrize("state", ["suspended", "closed"])
def test_a_suspended_or_closed_persons_cookie_token_password_and_links_fail_until_they_are_resumed(
    portal, member, state
):
    visitor, link = member.enrol(), member.reset_link()
    waiting = halfway(member)
    member.set("state", state)
    assert_opens_no_page(portal, visitor)
    for method, path, sides in routes_behind_a_sign_in(portal):
        if "api" in sides:
            reply = member.api.request(method, path)
            assert reply.status_code == 401 and f"is {state}" in reply.json()["error"]["message"], path
    assert f"is {state}" in error_of(Visitor(portal.url).post("/sign-in", username=member.name, password=PASSWORD))
    assert state not in error_of(Visitor(portal.url).post("/sign-in", username=member.name, password="a wrong one"))
    assert f"is {state}" in error_of(waiting.post("/sign-in/code", code=member.next_code()))
    assert f"is {state}" in error_of(Visitor(portal.url).follow(link, password="another sample phrase"))
    assert member.reset_link() == link

    member.set("state", "active")
    assert visitor.is_signed_in() and member.api.get("/account") and member.visitor().is_signed_in()
