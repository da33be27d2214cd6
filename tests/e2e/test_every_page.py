"""Checks that hold for all pages and all fields. They find their way by the access table, which has every route."""

import csv
import email.utils
import io
import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from access_table import OK
from axe_playwright_python.sync_playwright import Axe
from harness.world import ROWS

pytestmark = pytest.mark.slow

MARK = "zqx"
LINE = f'=1+1 <{MARK} a="1">\'&amp; <!channel> {{{{csrf}}}} $(id) %s\\'
TEXTS = [f"{LINE}\r\nX-{MARK}: 1\n.\n@SUM(1),+{MARK}", LINE]


def is_page(reply):
    return reply.headers.get("content-type", "").startswith("text/html")


def show(page, reply):
    """Some pages can be opened only once, so the browser is handed the reply that has been fetched."""
    page.unroute_all()
    page.route(
        lambda url: "/static/" not in url,
        lambda call: call.fulfill(body=reply.text, content_type="text/html; charset=utf-8"),
    )
    page.goto(reply.url)


def test_axe_finds_no_serious_fault_on_any_page(world, chromium):
    faults, seen = set(), set()
    page = chromium.new_page(bypass_csp=True)  # which would keep axe's own script out
    for route, role, reply in world.pages():
        assert reply.ok, route
        if not is_page(reply):
            continue
        seen.add(route)
        show(page, reply)
        page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
        for scheme, width in [("light", 1280), ("dark", 390)]:
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 800})
            for found in Axe().run(page).response["violations"]:
                if found["impact"] in ("serious", "critical"):
                    faults.add(f"{route} as {role}, {scheme}: {found['id']} at {found['nodes'][0]['html'][:150]}")
            if page.evaluate("document.documentElement.scrollWidth") > width:
                faults.add(f"{route} as {role} is wider than {width} pixels")
    print(f"{len(seen)} pages")
    assert len(seen) > 50 and not faults, "\n".join(sorted(faults))


class Forms(HTMLParser):
    """The text fields of each address that a form or a button sends to."""

    def __init__(self):
        super().__init__()
        self.fields, self.names, self.method = {}, set(), "GET"

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self.names, self.method = set(), given.get("method", "get").upper()
        if tag == "textarea" or (tag == "input" and given.get("type", "text") in ("text", "search", "email", "url")):
            self.names.add(given.get("name"))
        if action := given.get("formaction") or given.get("action"):
            self.fields.setdefault(f"{self.method} {action}", []).append(self.names)

    def of(self, route):
        pattern = re.sub(r":\w+", "[^/]+", route)
        return {
            name for key, sets in self.fields.items() if re.fullmatch(pattern, key) for each in sets for name in each
        } - {None}


def assert_is_text(reply, where):
    assert reply.status_code < 500, where
    assert not [name for name in reply.headers if MARK in name.lower()], where
    if is_page(reply):
        assert f"<{MARK}" not in reply.text, where
    elif reply.headers.get("content-type", "").startswith("text/csv"):
        cells = [cell for row in csv.reader(io.StringIO(reply.text)) for cell in row]
        assert not [cell for cell in cells if cell.startswith(("=", "+", "@"))], where


def marked_up(block):
    """The texts that Slack would interpret."""
    if isinstance(block, list):
        return [text for each in block for text in marked_up(each)]
    if not isinstance(block, dict):
        return []
    is_markup = block.get("type") == "mrkdwn" or ("channel" in block and block.get("mrkdwn", True))
    return ([block.get("text", "")] if is_markup else []) + marked_up(list(block.values()))


def test_markup_quotes_newlines_and_formulas_stay_text_wherever_they_are_typed(sandbox, world):
    forms, tried, taken = Forms(), set(), set()
    for _, _, reply in world.pages():
        forms.feed(reply.text if is_page(reply) else "")

    for route, expected, *prepare in ROWS:
        if route.startswith("DELETE ") or OK not in expected:
            continue
        role, side = world.role_for(expected), world.routes[route][0]
        usual = world.prepared(role, route, *prepare)
        world.attempt(role, side, route, lambda _, usual=usual: usual)  # uses up what was prepared
        for name in forms.of(route) | set(usual[1]) - {"headers", "files"}:
            if (route, name) in tried or "password" in name:
                continue
            tried.add((route, name))
            for text in TEXTS:
                reply = world.attempt(role, side, route, *prepare, changes={name: text})
                assert_is_text(reply, (route, name))
                if reply.ok:
                    taken.add((route, name))
                    break
    job = world.owner.api.submit(f"cat <<'END'\n{TEXTS[0]}\nEND\nfalse", f"-J {json.dumps(LINE)}", "--mail-type=FAIL")
    sandbox.mail.await_one(world.owner.email, MARK)
    sandbox.settle()

    pages = [(route, reply) for route, _, reply in world.pages()]
    pages += [
        (path, world.owner.visitor().get(path)) for path in [f"/jobs/{job}", f"/jobs/{job}/log", f"/jobs/{job}/script"]
    ]
    for route, reply in pages:
        assert_is_text(reply, route)
    showing = {route for route, reply in pages if f"&lt;{MARK}" in reply.text}
    mails = [
        each
        for each in sandbox.mail.all()
        if any(MARK in part.get_content() for part in each.walk() if not part.is_multipart())
    ]
    for message in mails:
        assert not message[f"X-{MARK}"] and len(email.utils.getaddresses(message.get_all("To"))) == 1
        assert not (page := message.get_body(("html",))) or f"<{MARK}" not in page.get_content()
    posts = [json.loads(line) for line in Path(sandbox.info["slack_log"]).read_text().splitlines() if MARK in line]
    assert not [text for post in posts for text in marked_up(post) if "<!channel>" in text]
    print(
        f"{len(tried)} fields, {len(taken)} took it; shown on {len(showing)} pages, {len(mails)} mails, {len(posts)} posts"
    )
    assert len(tried) > 100 and len(showing) > 10 and mails and posts
