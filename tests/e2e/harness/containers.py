"""A sample image for the real Apptainer."""

from contextlib import contextmanager

from harness.services import configured

# Its own root, made of the few programs that a job and an app need, with their libraries.
BUILD = r"""
root=$(mktemp -d)
for program in bash sh cat awk grep sed cut xargs sleep mktemp rm mv env id python3; do
    path=$(command -v "$program")
    install -D "$path" "$root/usr/bin/$program"
    ldd "$path" | grep -o '/[^ ]*' | xargs -I{} install -D {} "$root{}"
done
cp -a --parents /usr/lib/python3.* "$root"
ldd /usr/lib/python3.*/lib-dynload/*.so | grep -o '/[^ ]* ' | sort -u | tr -d ' ' | xargs -I{} install -D {} "$root{}"
ln -s usr/bin "$root/bin"
mkdir -p "$root"/{etc,tmp}
touch "$root"/etc/{passwd,group}
echo 'the sample image' >"$root/etc/sample-release"
chmod 755 "$root"
apptainer --quiet build --force /data/sample.sif "$root"
"""


@contextmanager
def sample_image(sandbox):
    sandbox.run("bash", "-ec", BUILD)
    with configured(sandbox, "portal", "[submit]\ncontainers = apptainer"):
        yield "/data/sample.sif"
