"""What another user of an app's node can reach."""

from harness.jobs import sbatch

# Asks every port that the user listens on, and prints what each says.
PROBE = """
import pwd, socket, sys
uid = str(pwd.getpwnam(sys.argv[1]).pw_uid)
for table, hosts in ("tcp", ["127.0.0.1"]), ("tcp6", ["127.0.0.1", "::1"]):
    for row in map(str.split, open(f"/proc/net/{table}")):
        for host in hosts if row[3] == "0A" and row[7] == uid else []:
            try:
                with socket.create_connection((host, int(row[1].split(":")[1], 16)), timeout=1) as connection:
                    connection.sendall(b"GET / HTTP/1.0\\r\\nAuthorization: Bearer wrong\\r\\n\\r\\n")
                    print(connection.recv(12).decode().split()[-1])
            except OSError:
                print("nothing")
"""


def answers_on_its_node(owner, app, other):
    job = sbatch(other, f"python3 - {owner.name} <<'END'\n{PROBE}\nEND", f"-w {app['tunnel']['node']}")
    other.api.await_state(f"/jobs/{job}", "COMPLETED")
    return sorted(other.api.get(f"/jobs/{job}/log")["text"].split())
