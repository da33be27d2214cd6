import re

from harness.clients import Visitor, error_of
from harness.lone_portal import LonePortal
from harness.peopled_portal import PeopledPortal, fill_in_password
from harness.sandbox import PASSWORD

TEXT = """# Whom to <ask>
Write to [the admins](mailto:help@example.org), or see https://example.org/guide.
- Use `--gpus=1`
- [Not a link](javascript:alert(1)) and [nor this](//example.org)

```
sbatch <b>train.sh</b>
```
<script>alert(1)</script> {{csrf}}"""


def test_an_admin_writes_the_help_page_and_it_stays_text(tmp_path):
    portal = LonePortal(tmp_path)
    portal.init()
    with portal.serving():
        admin = Visitor(portal.url).sign_in("admin", PASSWORD)
        assert "no text of its own yet" in admin.get("/help").text
        page = admin.post("/help", text=TEXT).text
        for part in [
            "<h2>Whom to &lt;ask&gt;</h2>",
            '<a href="mailto:help@example.org">the admins</a>, or see',
            '<a href="https://example.org/guide">https://example.org/guide</a>.</p>',
            "<li>Use <code>--gpus=1</code></li>",
            "<li>[Not a link](javascript:alert(1)) and [nor this](//example.org)</li>",
            '<pre tabindex="0">sbatch &lt;b&gt;train.sh&lt;/b&gt;</pre>',
            "<p>&lt;script&gt;alert(1)&lt;/script&gt; {{csrf}}</p>",
        ]:
            assert part in page
        for link in set(re.findall(r'href="(/[a-z/]+)"', page.partition("<main")[2])):
            assert admin.get(link).status_code != 404, link

        refused = admin.post("/help", text="long " * 5000)
        assert "20" in error_of(refused) and "long long" in refused.text
        assert "Whom to" in admin.get("/help/edit").text
        assert "no text of its own yet" in admin.post("/help", text="").text


def test_help_and_all_the_rest_of_an_admins_sidebar_fit_a_laptop(tmp_path, chromium):
    viewport = {"width": 1280, "height": 800}
    with PeopledPortal(tmp_path).running() as portal, portal.browser(chromium, viewport=viewport) as page:
        page.goto("/sign-in?next=/help")
        fill_in_password(page, portal.add_member(is_admin=True))
        page.wait_for_url("/help")
        assert page.get_by_role("link", name="Audit log").is_visible()
        assert page.locator(".side").evaluate("side => side.scrollHeight") == viewport["height"]
        assert page.locator("#admin-menu a").first.inner_text() == "Inbox"
