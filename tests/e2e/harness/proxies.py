"""Real nginx and Caddy in front of the sandbox, from the example configs, with only names, ports and paths changed."""

import contextlib
import re
from urllib.parse import urlsplit

from harness.lone_portal import free_port
from harness.sandbox import PROJECT
from harness.services import configured
from harness.waiting import wait_for

EXAMPLES = PROJECT / "packaging/examples"
CERTIFICATE = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=sample -addext subjectAltName=DNS:$1"
    " -out /etc/ssl/certs/$0.pem -keyout /etc/ssl/private/$0.key"
)


def start_nginx(sandbox, adapt, port):
    text = adapt((EXAMPLES / "nginx.conf").read_text() + (EXAMPLES / "nginx-apps.conf").read_text())
    text = text.replace("listen 443", f"listen 127.0.0.1:{port}").replace(
        "listen 80", f"listen 127.0.0.1:{free_port()}"
    )
    sandbox.run("tee", "/etc/nginx/conf.d/gatehouse.conf", stdin=text)
    sandbox.run("sh", "-c", "rm -f /etc/nginx/sites-enabled/default; nginx -t && nginx >/dev/null 2>&1")
    return "/run/nginx.pid"


def start_caddy(sandbox, adapt, port):
    options = f"admin off\nhttps_port {port}\nauto_https disable_redirects\ndefault_bind 127.0.0.1"
    text = adapt((EXAMPLES / "Caddyfile").read_text()).replace("\n{\n", f"\n{{\n{options}\n", 1)
    sandbox.run("tee", "/etc/caddy/Caddyfile", stdin=text)
    sandbox.run(
        "sh", "-c", "caddy run --config /etc/caddy/Caddyfile >/sandbox/log/caddy.log 2>&1 & echo $! >/run/caddy.pid"
    )
    return "/run/caddy.pid"


@contextlib.contextmanager
def behind(sandbox, name):
    """Yields the portal's address."""
    port, config = free_port(), sandbox.run("cat", "/etc/gatehouse/gatehouse.conf")
    relay = re.search(r"apps\.localhost:(\d+)", config)[1]
    url = f"https://cluster.localhost:{port}"

    def adapt(text):
        return (
            text.replace("example.org", "localhost")
            .replace(":8081", f":{relay}")
            .replace(":8080", f":{urlsplit(sandbox.url).port}")
        )

    def change(text):
        text = text.replace(f"http://*.apps.localhost:{relay}", f"https://*.apps.localhost:{port}")
        return text.replace(f"url = {sandbox.url}", f"url = {url}")

    sandbox.run("bash", "-fc", CERTIFICATE, "gatehouse", "cluster.localhost")
    sandbox.run("bash", "-fc", CERTIFICATE, "gatehouse-apps", "*.apps.localhost")
    pid_file = {"nginx": start_nginx, "caddy": start_caddy}[name](sandbox, adapt, port)
    try:
        with configured(sandbox, "portal", change):
            check = ["curl", "-fs", "--noproxy", "*", "--cacert", "/etc/ssl/certs/gatehouse.pem", f"{url}/healthz"]
            wait_for(lambda: sandbox.run(*check, check=False).returncode == 0)
            yield url
    finally:
        sandbox.run("sh", "-c", f"kill $(cat {pid_file})")
