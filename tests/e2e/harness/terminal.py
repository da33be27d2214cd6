"""A terminal's client, without a browser."""

import json
import time

import websocket

from harness.apps import token_of


class Terminal:
    def __init__(self, person, path, hello=None, url=None, **options):
        options = options or {"header": [f"Authorization: Bearer {token_of(person)}"], "suppress_origin": True}
        address = (url or person.api.url).replace("http", "ws", 1) + f"{path}/terminal"
        self.socket = websocket.create_connection(address, timeout=30, http_no_proxy=["*"], **options)
        self.output, self.greeting, self.last = b"", None, None
        self.say(**{"rows": 24, "columns": 80} | (hello or {}))
        self.read_until(lambda: self.greeting or self.last)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.shutdown()

    @property
    def offset(self):
        return self.greeting["offset"] + len(self.output)

    def say(self, **message):
        self.socket.send(json.dumps(message))

    def type(self, text):
        self.socket.send_binary(text.encode())

    def read_until(self, condition, timeout=30):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline and not self.last, (self.last, self.output[-2000:])
            message = self.socket.recv()
            if isinstance(message, bytes):
                self.output += message
                if len(message) > 100:
                    self.say(shown=self.offset)
            elif "shell" in (message := json.loads(message)):
                self.greeting = message
            elif "closed" in message:
                self.last = message

    def see(self, text, since=0):
        self.read_until(lambda: text.encode() in self.output[since:])

    def await_prompt(self):
        self.see("$ ")

    def run(self, command):
        """What it printed."""
        start = len(self.output)
        self.type(f"echo '<'begin; {command}; echo end'>'\n")
        self.see("end>", start)
        return self.output[start:].decode().split("<begin")[1].split("end>")[0].strip().replace("\r\n", "\n")

    def await_close(self):
        self.read_until(lambda: self.last)
        return self.last
