"""A site's logo and colour, and the map of a large cluster. These need no Slurm."""

import json

import pytest
from axe_playwright_python.sync_playwright import Axe
from harness.clients import Visitor
from harness.data_folder import writing
from harness.lone_portal import LonePortal
from harness.peopled_portal import PeopledPortal, fill_in_password

LOGO = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 2 1"><rect width="2" height="1"/></svg>'


def add_nodes(portal, count):
    def node(number):
        state = {7: "DRAINED", 19: "POWERED_DOWN", 31: "RESERVED"}.get(number % 47, "MIXED")
        gpus = [{"type": "h100", "total": 8, "used": number * 5 % 9 if state == "MIXED" else 0}]
        return {
            "name": f"gpu{number:03}",
            "state": state,
            "reason": "",
            "is_available": state in "MIXED POWERED_DOWN",
            "flags": [],
            "features": [],
            "partitions": [],
            "cpus": 64,
            "gpus": gpus,
        }

    with writing(portal.data / "mirror.db") as mirror:
        mirror.executemany(
            "INSERT INTO node VALUES (? ->> 'name', ?)", [(json.dumps(node(n)),) * 2 for n in range(count)]
        )


@pytest.mark.parametrize("colour", ["#ffe600", "101010"])
def test_any_colour_stays_legible_and_500_nodes_fit(tmp_path, chromium, colour):
    (tmp_path / "logo.svg").write_text(LOGO)
    config = f"[site]\ncolour = {colour}\nlogo_file = {tmp_path}/logo.svg\n"
    with PeopledPortal(tmp_path).running(config) as portal, portal.browser(chromium, bypass_csp=True) as page:
        page.goto("/sign-in")
        fill_in_password(page, portal.add_member())
        page.wait_for_url("/home")
        assert Visitor(portal.url).get(page.locator(".brand img").get_attribute("src")).text == LOGO
        for scheme in ["light", "dark"]:
            page.emulate_media(color_scheme=scheme)
            accent = page.evaluate("getComputedStyle(document.body).getPropertyValue('--accent')")
            assert accent not in ("#1f5fd0", "#85b1ff")
            assert not [
                each["id"]
                for each in Axe().run(page).response["violations"]
                if each["impact"] in ("serious", "critical")
            ]
        add_nodes(portal, 500)
        for width in [1280, 390]:
            page.set_viewport_size({"width": width, "height": 800})
            page.goto("/cluster")
            assert page.locator(".map i").count() == 4000
            assert page.evaluate("document.documentElement.scrollWidth") == width


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("colour = red", "hexadecimal"),
        ("logo_file = /absent.png", "absent.png"),
        ("logo_file = /etc/hostname", ".svg or .png"),
    ],
)
def test_a_wrong_logo_or_colour_names_its_cause(tmp_path, line, cause):
    portal = LonePortal(tmp_path)
    portal.init()
    portal.config.write_text(f"{portal.config.read_text()}[site]\n{line}\n")
    assert cause in portal.run("serve").stderr
