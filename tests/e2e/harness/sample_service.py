"""A service for tests of apps, run as `python3 sample_service.py ADDRESS PORT`. It tells what it was sent."""

import base64
import contextlib
import hashlib
import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

BLOCK = bytes(range(256)) * 256


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def body_parts(self):
        if self.headers["Transfer-Encoding"]:
            while size := int(self.rfile.readline(), 16):
                yield self.rfile.read(size)
                self.rfile.readline()
            self.rfile.readline()
        left = int(self.headers["Content-Length"] or 0)
        while left and (part := self.rfile.read(min(left, len(BLOCK)))):
            left -= len(part)
            yield part

    def begin(self, status, *headers):
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()

    def download(self, blocks):
        self.begin(200, ("Content-Length", blocks * len(BLOCK)))
        with contextlib.suppress(OSError):
            for _ in range(blocks):
                self.wfile.write(BLOCK)
                self.server.sent_bytes += len(BLOCK)

    def echo_socket(self):
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        self.begin(101, ("Upgrade", "websocket"), ("Connection", "Upgrade"), ("Sec-WebSocket-Accept", accept))
        while data := self.rfile.read1():
            self.wfile.write(data)

    def describe(self, reply_headers):
        digest = hashlib.sha256()
        for part in self.body_parts():
            digest.update(part)
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = json.dumps({"path": self.path, "headers": headers, "sha256": digest.hexdigest()}).encode()
        self.begin(200, ("Content-Length", len(body)), ("Content-Type", "text/plain"), *reply_headers)
        self.wfile.write(body)

    def do_GET(self):
        """It ignores "Connection: close", so it would answer a second request if one came."""
        self.server.paths.append(self.path)
        url = urlsplit(self.path)
        if self.headers["Upgrade"]:
            self.echo_socket()
        elif url.path == "/download":
            self.download(int(url.query))
        else:
            self.describe(parse_qsl(url.query) if url.path == "/set" else [])
        self.close_connection = bool(self.headers["Upgrade"])

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass


class Service(ThreadingHTTPServer):
    def __init__(self, address, port):
        super().__init__((address, port), Handler)
        self.paths, self.sent_bytes = [], 0


if __name__ == "__main__":
    Service(sys.argv[1], int(sys.argv[2])).serve_forever()
