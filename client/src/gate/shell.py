"""A terminal in a job, over the portal's WebSocket. It outlasts a lost connection."""

import base64
import contextlib
import json
import os
import shlex
import shutil
import sys
import threading
import time
from collections.abc import Iterator, Sequence

import websocket

from gate.jobs import POLL_SECONDS, send_once
from gate.portal import GateError, Json, Portal, tell

MARK = b"\x1egate\x1e"  # before a command's own output, and between that and its status


@contextlib.contextmanager
def raw_keyboard() -> Iterator[None]:
    if sys.platform == "win32" or not sys.stdin.isatty():
        yield
        return
    import termios
    import tty

    before = termios.tcgetattr(0)
    tty.setraw(0)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, before)


def read_keys() -> bytes:
    if sys.platform == "win32" and sys.stdin.isatty():
        import msvcrt

        arrows = {"H": "\x1b[A", "P": "\x1b[B", "M": "\x1b[C", "K": "\x1b[D"}
        key = msvcrt.getwch()
        return (arrows.get(msvcrt.getwch(), "\0") if key in "\0\xe0" else key).encode()
    return os.read(0, 4096)


def line_for(command: Sequence[str]) -> bytes:
    """The command is typed in base64, so that the shell's line editor takes none of it for a key."""
    text = f"stty -echo -onlcr; printf '\\036gate\\036'; ({shlex.join(command)}) </dev/null; printf '\\036gate\\036%d\\n' $?"
    return f' exec bash -c "$(echo {base64.b64encode(text.encode()).decode()} | base64 -d)"\n'.encode()


class CommandOutput:
    """Picks a command's output and status out of all that its terminal shows."""

    def __init__(self) -> None:
        self.marks, self.held = 0, b""

    def take(self, shown: bytes) -> bytes:
        self.held += shown
        if self.marks == 0 and MARK in self.held:
            self.marks, self.held = 1, self.held.partition(MARK)[2]
        if self.marks != 1:
            return b""
        output, mark, self.held = self.held.partition(MARK)
        if mark:
            self.marks = 2
            return output
        kept = max(size for size in range(len(MARK)) if output.endswith(MARK[:size]))  # it may be the start of one
        self.held = output[len(output) - kept :]
        return output[: len(output) - kept]

    def status(self) -> int:
        if self.marks < 2:
            raise GateError(f"The shell ended before the command did. {self.held.decode(errors='replace')}".strip())
        return int(self.held.split()[0])


class Terminal:
    def __init__(self, portal: Portal, path: str, command: Sequence[str]) -> None:
        self.portal, self.path = portal, path
        self.unsent = line_for(command) if command else b""
        self.command = CommandOutput() if command else None
        self.place: Json = {}
        self.socket = websocket.WebSocket()

    def say(self, **message: object) -> None:
        self.socket.send(json.dumps(message))

    def pass_keys(self) -> None:
        while True:
            keys = read_keys()
            with contextlib.suppress(websocket.WebSocketException, OSError):
                self.socket.send_binary(keys or b"\x04")
            if not keys:
                return

    def show(self, output: bytes) -> None:
        self.place["offset"] += len(output)
        sys.stdout.buffer.write(self.command.take(output) if self.command else output)
        sys.stdout.buffer.flush()
        self.say(shown=self.place["offset"])

    def converse(self, keyboard: threading.Thread | None) -> Json:
        """One connection. Returns its last message."""
        address = f"{self.portal.url.replace('http', 'ws', 1)}/api/v1{self.path}/terminal"
        header = [f"Authorization: Bearer {self.portal.token}"]
        self.socket = websocket.create_connection(address, timeout=30, header=header, suppress_origin=True)
        size = shutil.get_terminal_size()
        self.say(rows=size.lines, columns=size.columns, **self.place)
        while True:
            message = self.socket.recv()
            if isinstance(message, bytes):
                self.show(message)
            elif "closed" in (said := json.loads(message or '{"closed": "The connection ended.", "may_retry": true}')):
                return dict(said)
            elif "shell" in said:
                self.place = {"shell": said["shell"], "offset": said["offset"]}
                if self.unsent:
                    self.socket.send_binary(self.unsent)
                    self.unsent = b""
                if keyboard and not keyboard.ident:
                    keyboard.start()
            if size != (size := shutil.get_terminal_size()):
                self.say(rows=size.lines, columns=size.columns)

    def run(self, keyboard: threading.Thread | None) -> int:
        tries = self.portal.tries()
        while next(tries, True) is None:
            before = dict(self.place)
            try:
                last = self.converse(keyboard)
            except (websocket.WebSocketException, OSError) as error:
                last = {"closed": f"The connection was lost: {error}", "may_retry": True}
            if last.get("status") is not None:
                return self.command.status() if self.command else int(last["status"])
            if not last["may_retry"]:
                break
            tries = tries if self.place == before else self.portal.tries()
        raise GateError(last["closed"])


def shell(portal: Portal, fields: Json, command: Sequence[str]) -> int:
    """`fields` are those of POST /apps. Returns the status of the shell, or of the command."""
    path = f"/apps/{send_once(portal, '/apps', {'kind': 'terminal'} | fields)['id']}"
    try:
        said = None
        while (app := portal.get(path))["state"] != "ready":
            if app["state"] == "ended":
                raise GateError(app["explanation"] or "Its job ended before a shell could start.")
            if app["explanation"] and app["explanation"] != said:
                tell(said := app["explanation"])
            time.sleep(POLL_SECONDS)
        terminal = Terminal(portal, path, command)
        if command:
            return terminal.run(None)
        with raw_keyboard():
            return terminal.run(threading.Thread(target=terminal.pass_keys, daemon=True))
    finally:
        with contextlib.suppress(GateError, OSError):
            portal.send("DELETE", path)
