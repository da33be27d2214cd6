import concurrent.futures
import contextlib

from harness.sandbox import unique
from harness.waiting import wait_for

HANG = """
import ctypes, os, sys, time
fuse = os.open("/dev/fuse", os.O_RDWR)
options = f"fd={fuse},rootmode=40000,user_id=0,group_id=0,allow_other".encode()
assert ctypes.CDLL(None).mount(b"hung", sys.argv[1].encode(), b"fuse", 0, options) == 0
while not os.path.exists(sys.argv[2]):
    time.sleep(0.05)
"""


@contextlib.contextmanager
def hung_file_system(sandbox, path):
    """A FUSE mount whose server never answers."""
    release = f"/run/{unique('release')}"
    sandbox.run("sh", "-c", "[ -e /dev/fuse ] || mknod /dev/fuse c 10 229")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        server = pool.submit(sandbox.run, "python3", "-c", HANG, path, release)
        try:
            wait_for(lambda: server.done() or path in sandbox.run("cat", "/proc/mounts"))
            assert not server.done(), server.exception()
            yield
        finally:
            sandbox.run("touch", release)
            concurrent.futures.wait([server])
            sandbox.run("umount", "--lazy", "--no-canonicalize", path, check=False)
