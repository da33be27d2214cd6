"""A stand-in for the Hugging Face Hub on loopback, for the replies that the real one cannot be made to give."""

import contextlib
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from harness.sandbox import unique
from harness.services import configured

CACHE = "/data/huggingface"
TOKEN = "hf_SampleSiteToken"
WEIGHTS = "model.safetensors"
PAGE = 1000  # of files


def blob_id(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class Repo:
    """`fault` spoils the weights: gated, missing, limited, cut, damaged; or held, half-way, until `release` is set."""

    def __init__(self, name, files, type="model", fault=None, **facts):
        self.name, self.type, self.fault, self.facts = name, type, fault, facts
        self.commits, self.fetched, self.release = {}, [], threading.Event()
        self.folder = f"{CACHE}/{type}s--{name.replace('/', '--')}"
        self.commit(files)

    def commit(self, files):
        self.main = hashlib.sha1(unique("commit").encode()).hexdigest()
        self.files = self.commits[self.main] = files


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def start(self, status, size=0, **headers):
        self.send_response(status)
        for name, value in {"Content_Length": size, **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()

    def send_json(self, value, **headers):
        body = json.dumps(value).encode()
        self.start(200, len(body), Content_Type="application/json", **headers)
        self.wfile.write(body)

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        parts = [unquote(part) for part in urlsplit(self.path).path.split("/")[1:]]
        parts = parts[2:] if parts[0] == "api" else parts[parts[0] == "datasets" :]
        name, (verb, revision, *path) = "/".join(parts[:2]), parts[2:] or ("revision", "main")
        repo = self.server.repos.get(name.lower())
        if self.server.is_limiting:
            return self.start(429)
        if self.server.has_revoked_token and self.headers["Authorization"]:
            return self.start(401, X_Error_Message="Invalid credentials in Authorization header")
        if not repo or (repo.facts.get("private") and self.headers["Authorization"] != f"Bearer {TOKEN}"):
            return self.start(404, X_Error_Code="RepoNotFound")
        if name != repo.name:
            return self.start(307, Location=self.path.replace(name, repo.name))
        commit = repo.main if revision == "main" else revision
        if commit not in repo.commits:
            return self.start(404, X_Error_Code="RevisionNotFound")
        files = repo.commits[commit]
        if verb == "revision":
            siblings = [
                {"rfilename": path, "size": len(content), "blobId": blob_id(content)} for path, content in files.items()
            ]
            facts = {"private": False, "gated": False, "tags": ["license:mit"]} | repo.facts
            return self.send_json({"id": name, "sha": commit, "siblings": siblings[:PAGE], **facts})
        if verb == "tree":
            first = int(parse_qs(urlsplit(self.path).query).get("cursor", [0])[0])
            tree = [
                {"type": "file", "path": path, "size": len(data), "oid": blob_id(data)} for path, data in files.items()
            ]
            onward = f'<{self.server.url}{urlsplit(self.path).path}?recursive=true&cursor={first + PAGE}>; rel="next"'
            return self.send_json(tree[first : first + PAGE], **({"Link": onward} if tree[first + PAGE :] else {}))
        with contextlib.suppress(ConnectionError):
            self.send_file(repo, commit, "/".join(path))

    def send_file(self, repo, commit, path):
        content, fault = repo.commits[commit][path], repo.fault if path == WEIGHTS else None
        if fault in ("gated", "missing"):
            return (
                self.start(403, X_Error_Code="GatedRepo")
                if fault == "gated"
                else self.start(404, X_Error_Code="EntryNotFound")
            )
        if fault == "limited" and self.command == "GET":
            return self.start(429, Retry_After=0, RateLimit='"resolvers";r=0;t=0')
        self.start(200, len(content), ETag=f'"{blob_id(content)}"', X_Repo_Commit=commit)
        if self.command == "HEAD":
            return
        repo.fetched.append(path)
        half = len(content) * 3 // 4
        self.wfile.write(bytes(half) if fault == "damaged" else content[:half])
        if fault == "held":
            repo.release.wait()
        if fault != "cut":
            self.wfile.write(content[half:])


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.repos, self.is_limiting = f"http://127.0.0.1:{self.server_port}", {}, False
        self.has_revoked_token = False

    def add(self, files=None, name=None, size=100_000, **options):
        name = name or f"Sample-Lab/{unique('Tiny-')}"
        files = files or {"config.json": b"{}", WEIGHTS: b"w" * size}
        self.repos[name.lower()] = Repo(name, files, **options)
        return self.repos[name.lower()]


@contextlib.contextmanager
def stand_in_hub(sandbox):
    """Points the agent at a new Hub, with a token, and lays an empty disk of 64 MiB over the cache."""

    def edit(text):
        lines = [line for line in text.splitlines() if not line.startswith(("endpoint =", "environment_file ="))]
        return "\n".join([*lines, "[models]", f"endpoint = {hub.url}", "token_file = /root/hub-token", ""])

    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=[0.05], daemon=True).start()
        sandbox.run("tee", "/root/hub-token", stdin=TOKEN + "\n")
        with configured(sandbox, "agent", edit):
            sandbox.run(
                "sh", "-ec", f"mount -t tmpfs -o size=64m,mode=755 tmpfs {CACHE}; chown gatehouse-models: {CACHE}"
            )
            try:
                sandbox.admin.api.post("/models/scan")
                yield hub
            finally:
                for repo in hub.repos.values():
                    repo.release.set()
                sandbox.run("umount", "--lazy", CACHE)
                sandbox.admin.api.post("/models/scan")
                hub.shutdown()
