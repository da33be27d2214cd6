"""Closes an app to other users: guard.py ADDRESS PUBLIC_PORT APP_PORT COMMAND...

It runs the command, and passes it each connection to the public port that gives $APP_SECRET. The app's own port would
still be open to everyone on the node, so it gets a TCP signature key (RFC 2385), without which the kernel drops every
packet. A seccomp filter pauses each listen and connect of the app, so that the key is set first. None of it needs root.

A program that insists on the port $APP_OWN_PORT is bound to APP_PORT in its place, and its own connections follow. So
any number of them can share a node.
"""

from __future__ import annotations

import asyncio
import base64
import contextlib
import ctypes
import errno
import functools
import hmac
import ipaddress
import os
import platform
import queue
import re
import resource
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path
from typing import Callable, NamedTuple, NoReturn

NO_GUARD, NO_PORT = 121, 124  # as the portal explains them
HEAD_SECONDS, PART_BYTES = 10, 1 << 16
REFUSAL = b'HTTP/1.1 401 Unauthorized\r\nWWW-Authenticate: Basic realm="Any name, and the secret of the app"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n'


class Machine(NamedTuple):
    audit_arch: int
    seccomp: int
    socket: int
    connect: int
    listen: int
    bind: int


MACHINES = {"x86_64": Machine(0xC000003E, 317, 41, 42, 50, 49), "aarch64": Machine(0xC00000B7, 277, 198, 203, 201, 200)}
PIDFD_OPEN, PIDFD_GETFD = 434, 438
PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 36, 38
SET_MODE_FILTER, FLAG_SPEC_ALLOW, FLAG_NEW_LISTENER, FLAG_CONTINUE = 1, 4, 8, 1
NOTIF_RECV, NOTIF_SEND = 0xC0502100, 0xC0182101
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, NOTIFY, FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
TCP_MD5SIG_EXT, FLAG_PREFIX, IPPROTO_MPTCP = 32, 1, 262

libc = ctypes.CDLL(None, use_errno=True)
key = os.urandom(32)


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def call(function: str, *arguments: int) -> int:
    return checked(getattr(libc, function)(*map(ctypes.c_long, arguments)))


def give_up(status: int, cause: str) -> NoReturn:
    print(cause, file=sys.stderr, flush=True)
    os._exit(status)


def set_key(target: socket.socket) -> None:
    """For every peer. An IPv6 socket may also speak IPv4."""
    peers = [bytes(16), bytes(10) + b"\xff\xff"] if target.family == socket.AF_INET6 else [b""]
    for peer in peers:
        option = struct.pack("H6x120sBBHi80s", target.family, peer, FLAG_PREFIX, 0, len(key), 0, key)
        target.setsockopt(socket.IPPROTO_TCP, TCP_MD5SIG_EXT, option)


def is_loopback(host: str | bytes) -> bool:
    address = ipaddress.ip_address(host.split("%")[0] if isinstance(host, str) else host)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def socket_of(thread: int, descriptor: int) -> socket.socket:
    process = int(Path(f"/proc/{thread}/status").read_bytes().split(b"\nTgid:")[1].split()[0])
    handle = call("syscall", PIDFD_OPEN, process, 0)
    try:
        copy = call("syscall", PIDFD_GETFD, handle, descriptor, 0)
    finally:
        os.close(handle)
    try:
        return socket.socket(fileno=copy)
    except OSError:
        os.close(copy)
        raise


def is_tcp(target: socket.socket) -> bool:
    return target.family in (socket.AF_INET, socket.AF_INET6) and target.proto == socket.IPPROTO_TCP


def read_address(thread: int, place: int, size: int) -> tuple[bytes, int]:
    """The host and port in a call's sockaddr. The host is empty unless it is an IP address."""
    with open(f"/proc/{thread}/mem", "rb", buffering=0) as memory:
        address = os.pread(memory.fileno(), min(size, 28), place)
    hosts: dict[int, bytes] = {socket.AF_INET: address[4:8], socket.AF_INET6: address[8:24]}
    return hosts.get(int.from_bytes(address[:2], sys.byteorder), b""), int.from_bytes(address[2:4], "big")


def is_this_node(host: bytes) -> bool:
    address = ipaddress.ip_address(host)
    address = getattr(address, "ipv4_mapped", None) or address
    try:
        with socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6) as trial:
            trial.bind((str(address), 0))
    except OSError:
        return False
    return True


class Keys:
    """Keys the app's port, whatever else it serves on loopback, and its own connections to those."""

    def __init__(self, machine: Machine, app_port: int, own_port: int) -> None:
        self.machine, self.app_port, self.own_port = machine, app_port, own_port
        self.ports: set[int] = set()
        self.app_hosts: set[str] = set()  # at which the app's port has been listened on

    def app_host(self) -> str:
        """A connection with a key is never refused, only left unanswered, so it must go to the right one at once."""
        return "::1" if self.app_hosts == {"::1"} else "127.0.0.1"

    def install_filter(self) -> int:
        """It binds only this thread and its children. Multipath TCP takes no key, and programs fall back from it."""
        rules = [
            (LOAD, 0, 0, 4),
            (JUMP_IF_EQUAL, 0, 8, self.machine.audit_arch),
            (LOAD, 0, 0, 0),
            (JUMP_IF_EQUAL, 7, 0, self.machine.bind if self.own_port else self.machine.listen),
            (JUMP_IF_EQUAL, 6, 0, self.machine.listen),
            (JUMP_IF_EQUAL, 5, 0, self.machine.connect),
            (JUMP_IF_EQUAL, 0, 3, self.machine.socket),
            (LOAD, 0, 0, 32),
            (JUMP_IF_EQUAL, 0, 1, IPPROTO_MPTCP),
            (RETURN, 0, 0, FAIL | errno.EPROTONOSUPPORT),
            (RETURN, 0, 0, ALLOW),
            (RETURN, 0, 0, NOTIFY),
        ]
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
        program = ctypes.create_string_buffer(struct.pack("HP", len(rules), ctypes.addressof(code)))
        call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        flags = FLAG_NEW_LISTENER | FLAG_SPEC_ALLOW
        return call("syscall", self.machine.seccomp, SET_MODE_FILTER, flags, ctypes.addressof(program))

    def before_listen(self, thread: int, descriptor: int) -> None:
        with socket_of(thread, descriptor) as target:
            if is_tcp(target):
                host, port = target.getsockname()[:2]
                if self.own_port and port == self.own_port != self.app_port:
                    raise OSError(f"port {port} was bound in a way that the guard could not move")
                if port == self.app_port or is_loopback(host):
                    set_key(target)
                    self.ports.add(port)
                else:
                    self.ports.discard(port)
                if port == self.app_port:
                    is_v6 = host == "::" and target.getsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY)
                    self.app_hosts.add("::1" if is_v6 else "127.0.0.1")

    def move_bind(self, thread: int, descriptor: int, host: bytes) -> int | None:
        """An IPv6 socket takes every address, where the supervisor looks for it. The key closes them all."""
        with socket_of(thread, descriptor) as target:
            if not is_tcp(target):
                return None
            if target.getsockname()[1] == self.app_port:  # a signal has restarted the call
                return 0
            if target.family == socket.AF_INET6 and any(host) and not host.startswith(bytes(10) + b"\xff\xff"):
                target.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)  # it may bind 127.0.0.1 too
            try:
                target.bind(("::" if target.family == socket.AF_INET6 else "127.0.0.1", self.app_port))
            except OSError as error:
                return error.errno
            return 0

    def move_connect(self, thread: int, descriptor: int) -> int | None:
        with socket_of(thread, descriptor) as target:
            if not is_tcp(target):
                return None
            host = self.app_host()
            if target.family == socket.AF_INET6 and host != "::1":
                host = f"::ffff:{host}"
            if not self.app_hosts or (target.family == socket.AF_INET and host == "::1"):
                return errno.ECONNREFUSED
            set_key(target)
            error = target.connect_ex((host, self.app_port))
            return 0 if error == errno.EISCONN else error

    def before_connect(self, thread: int, descriptor: int, host: bytes, port: int) -> None:
        if port in self.ports and (port == self.app_port or is_loopback(host) or not any(host)):
            with socket_of(thread, descriptor) as target:
                if is_tcp(target):
                    set_key(target)

    def decide(self, thread: int, number: int, arguments: list[int]) -> int | Callable[[], int | None] | None:
        """None lets the call go on. Or else its error, or 0, or a function that gives one of those but may block."""
        descriptor = arguments[0]
        if number == self.machine.listen:
            try:
                self.before_listen(thread, descriptor)
            except (OSError, ValueError, OverflowError) as error:
                print(f"The guard cannot close a port of the app's to other users: {error}", file=sys.stderr)
                return errno.EPERM
            return None
        host, port = read_address(thread, *arguments[1:3])
        is_own = bool(host and self.own_port) and port == self.own_port
        if number == self.machine.bind:
            return self.move_bind(thread, descriptor, host) if is_own else None
        if is_own and is_this_node(host):
            return lambda: self.move_connect(thread, descriptor)
        if host:
            self.before_connect(thread, descriptor, host, port)
        return None

    def answer(self, notices: int, ticket: int, decide: Callable[[], int | Callable[[], int | None] | None]) -> None:
        try:
            result = decide()
        except (OSError, ValueError, OverflowError):  # the kernel will say what is wrong with the call
            result = None
        if callable(result):
            threading.Thread(target=self.answer, args=[notices, ticket, result], daemon=True).start()
            return
        reply = struct.pack("QqiI", ticket, 0, -(result or 0), FLAG_CONTINUE if result is None else 0)
        answer = ctypes.create_string_buffer(reply)
        with contextlib.suppress(OSError):  # the caller was interrupted
            call("ioctl", notices, NOTIF_SEND, ctypes.addressof(answer))

    def serve(self, notices: int) -> None:
        while True:
            notice = ctypes.create_string_buffer(80)
            with contextlib.suppress(OSError):  # the caller was interrupted
                call("ioctl", notices, NOTIF_RECV, ctypes.addressof(notice))
                ticket, thread, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", notice.raw)
                self.answer(notices, ticket, functools.partial(self.decide, thread, number, arguments))


def run_app(keys: Keys, command: list[str]) -> None:
    """Only an ancestor may take a process's socket, so the app's orphans become the guard's."""
    try:
        call("prctl", PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        with socket.socket() as trial, socket_of(os.getpid(), trial.fileno()) as copy:
            set_key(copy)
        # Started first, because a later thread would inherit the filter, and wait for itself when it binds.
        notices: queue.SimpleQueue[int] = queue.SimpleQueue()
        threading.Thread(target=lambda: keys.serve(notices.get()), daemon=True).start()
        notices.put(keys.install_filter())
        app = subprocess.Popen(command, close_fds=False)
    except OSError as error:
        give_up(NO_GUARD, f"The guard needs Linux 5.6 or later, with seccomp and TCP signatures: {error}")
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    while (ended := os.wait())[0] != app.pid:
        pass
    os._exit(os.WEXITSTATUS(ended[1]) if os.WIFEXITED(ended[1]) else 128 + os.WTERMSIG(ended[1]))


def has_secret(head: bytes) -> bool:
    found = re.search(rb"(?im)^authorization: *(bearer|basic) +(\S+)", head)
    if not found:
        return False
    given = base64.b64decode(found[2]).partition(b":")[2] if found[1].lower() == b"basic" else found[2]
    return hmac.compare_digest(given, os.environb[b"APP_SECRET"])


async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    try:
        while data := await source.read(PART_BYTES):
            sink.write(data)
            await sink.drain()
        sink.write_eof()
    except OSError:
        sink.close()


async def serve(listener: socket.socket, keys: Keys) -> None:
    async def admit(client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        with contextlib.closing(to_client), contextlib.suppress(
            OSError, ValueError, EOFError, asyncio.TimeoutError, asyncio.LimitOverrunError
        ), contextlib.ExitStack() as opened:
            head = await asyncio.wait_for(client.readuntil(b"\r\n\r\n"), HEAD_SECONDS)
            if not has_secret(head):
                to_client.write(REFUSAL)
                return
            host = keys.app_host()
            inner = opened.enter_context(socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET))
            inner.setblocking(False)
            set_key(inner)
            await asyncio.wait_for(loop.sock_connect(inner, (host, keys.app_port)), HEAD_SECONDS)
            app, to_app = await asyncio.open_connection(sock=inner)
            opened.pop_all()
            opened.callback(to_app.close)
            to_app.write(head)
            opened.callback(loop.create_task(copy(client, to_app)).cancel)
            await copy(app, to_client)

    loop = asyncio.get_running_loop()
    await (await asyncio.start_server(admit, sock=listener)).serve_forever()


def main(address: str, public_port: int, app_port: int, command: list[str]) -> None:
    if platform.machine() not in MACHINES:
        give_up(NO_GUARD, f"The guard does not run on {platform.machine()}.")
    try:
        listener = socket.create_server((address, public_port))
    except OSError as error:
        give_up(NO_PORT, f"The guard cannot listen on port {public_port}: {error}")
    keys = Keys(MACHINES[platform.machine()], app_port, int(os.environ.get("APP_OWN_PORT") or 0))
    threading.Thread(target=run_app, args=[keys, command], daemon=True).start()
    asyncio.run(serve(listener, keys))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
