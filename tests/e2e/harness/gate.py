"""The client `gate`, installed outside the checkout."""

import os
import re
import site
import subprocess
import sys


def wheel_url(person):
    return re.search(r"pip install (\S+)", person.visitor().get("/connect").text)[1]


def install(folder, source):
    """Into a new environment, which borrows the tests' libraries so that none is downloaded again."""
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    (next(folder.glob("lib/*/site-packages")) / "tests.pth").write_text(site.getsitepackages()[0])
    subprocess.run([folder / "bin/pip", "install", "-q", source], check=True, env=os.environ | {"no_proxy": no_proxy()})
    return folder / "bin/gate"


def no_proxy():
    return f"127.0.0.1,{os.environ.get('no_proxy', '')}"


class Gate:
    def __init__(self, program, folder, **variables):
        self.program, self.folder = program, folder
        self.env = os.environ | {"XDG_CONFIG_HOME": str(folder / ".config"), "no_proxy": no_proxy()} | variables

    def start(self, *words):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen([self.program, *words], cwd=self.folder, env=self.env, text=True, **pipes)

    def run(self, *words, status=0, stdin=""):
        """Returns its output and its standard error."""
        with self.start(*words) as process:
            try:
                printed = process.communicate(stdin, timeout=400)
            finally:
                process.kill()
        assert process.returncode == status, printed
        return printed
