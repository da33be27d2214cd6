"""Runs inside the sandbox: sends standard input to the agent as one call, and prints the answer."""

import contextlib
import json
import socket
import struct
import sys

call, data = sys.stdin.buffer.read(), b""
with socket.socket(socket.AF_UNIX) as agent:
    agent.connect("/run/gatehouse-agent/socket")
    with contextlib.suppress(BrokenPipeError):  # a refusal may come first
        agent.sendall(struct.pack(">cI", b"C", len(call)) + call)
    stream = agent.makefile("rb")
    while (header := struct.unpack(">cI", stream.read(5)))[0] == b"D":
        data += stream.read(header[1])
    print(json.dumps(json.loads(stream.read(header[1])) | {"data": data.decode(errors="replace")}))
