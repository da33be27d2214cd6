"""Runs inside the sandbox: sends standard input to the agent as one call, and prints the answer.
Given a number, it makes that many such calls at once, and prints a line for each."""

import contextlib
import json
import socket
import struct
import sys

call = sys.stdin.buffer.read()
connections = [socket.socket(socket.AF_UNIX) for _ in range(int(sys.argv[1]) if sys.argv[1:] else 1)]
for agent in connections:
    agent.connect("/run/gatehouse-agent/socket")
for agent in connections:
    with contextlib.suppress(BrokenPipeError):  # a refusal may come first
        agent.sendall(struct.pack(">cI", b"C", len(call)) + call)
for agent in connections:
    stream, data = agent.makefile("rb"), b""
    while (header := struct.unpack(">cI", stream.read(5)))[0] == b"D":
        data += stream.read(header[1])
    print(json.dumps(json.loads(stream.read(header[1])) | {"data": data.decode(errors="replace")}))
