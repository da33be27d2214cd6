"""The forms' container image, in the real Apptainer."""

import re

import pytest
from harness.apps import start
from harness.jobs import await_log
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


@pytest.fixture
def image(sandbox):
    sandbox.run("bash", "-ec", BUILD)
    with configured(sandbox, "portal", "[submit]\ncontainers = apptainer"):
        yield "/data/sample.sif"


@pytest.mark.slow
def test_a_job_and_an_app_run_inside_an_apptainer_image(sandbox, image, person, open_page):
    page = open_page(person)
    page.goto("/jobs/form")
    page.get_by_label("Commands").fill('echo "it\'s $(cat /etc/sample-release), as $(id -un)"')
    page.get_by_label("Container image").fill(image)
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Submit").first.click()
    page.wait_for_url(re.compile(r"/jobs/\d+"))
    await_log(person, page.url.split("/")[-1], f"it's the sample image, as {person.name}")

    command = "cat /etc/sample-release; exec python3 -m http.server --bind $APP_HOST $PORT"
    app = start(person, "service", command=command, image=image)
    await_log(person, person.api.await_state(app, "ready")["job_id"], "the sample image")
    person.api.delete(app)
