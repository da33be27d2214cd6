"""The manual names only what exists."""

import re

from harness.sandbox import PROJECT

PAGES = [*PROJECT.glob("*.md"), *PROJECT.glob("docs/*.md")]


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    links = [
        (page, *link) for page in PAGES for link in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text())
    ]
    targets = [(page.name, page.parent / (path or page.name), anchor) for page, path, anchor in links]
    assert len(targets) > 50
    assert not [each for each in targets if not each[1].exists() or (each[2] and each[2] not in anchors_of(each[1]))]


def test_every_security_promise_names_a_test_that_exists():
    section = (PROJECT / "docs/security.md").read_text().split("## Promises")[1].split("\n## ")[0]
    promises = [set(re.findall(r"`(test_\w+)`", each)) for each in re.split(r"(?m)^\d+\. ", section)[1:]]
    tests = {
        name for file in PROJECT.glob("tests/e2e/*.py") for name in re.findall(r"def (test_\w+)", file.read_text())
    }
    assert promises and all(promises) and not set().union(*promises) - tests
