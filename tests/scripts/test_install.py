"""docs/install.md and docs/operating.md, followed to the letter on fresh Debian machines that run systemd."""

import datetime
import json
import re
import shutil

import pytest
from harness import packages
from harness.fresh_site import booted, checked, code_in, code_of, prepare_layer
from harness.sandbox import PROJECT
from harness.waiting import wait_for

pytestmark = pytest.mark.slow

SLURM = {"bookworm": "22.05", "trixie": "24.11"}
INSTALLING, OPERATING = code_of("install.md"), code_of("operating.md")
BUILD, INSTALL, _, WITHOUT_PACKAGE = (
    INSTALLING.pop(title)
    for title in ["Build the packages", "On Debian or Ubuntu", "On Rocky, Alma or RHEL", "Or without a package"]
)
RELEASED = "d9e0f68"
# A booted site has no network, so what it will install is downloaded first.
DOWNLOAD = "apt-get update -qq; apt-get install -qq --download-only nginx caddy mandoc rpm"
WAYS = [("bookworm", "package"), ("trixie", "package"), ("bookworm", "clone"), ("trixie", "clone")]


@pytest.fixture(scope="module")
def package():
    assert BUILD == "scripts/package\n"
    return packages.package("gatehouse", ".deb")


@pytest.fixture(scope="module", params=WAYS, ids="-".join)
def way(request):
    """The suite, the layer, and what is left to do there. On Debian 12 the clone is installed without a package."""
    suite, source = request.param
    if source == "package":
        package = request.getfixturevalue("package")
        version = checked(["dpkg-deb", "--field", package, "Depends"])
        script = f"{DOWNLOAD} ./*.deb; rm ./*.deb"
        return suite, prepare_layer(suite, source, version, script, lambda to: shutil.copy(package, to)), package

    def clone(to):
        checked(["git", "clone", "--quiet", "--no-local", PROJECT, to / "gatehouse"])

    build = f"{BUILD}{DOWNLOAD} ./dist/*.deb" if suite == "trixie" else f"scripts/build; {DOWNLOAD}"
    version = checked(["git", "-C", PROJECT, "rev-parse", "HEAD"])
    return suite, prepare_layer(suite, source, version, f"cd gatehouse\n{build}", clone), None


def test_the_machine_starts_without_gatehouse(way):
    suite, layer, package = way
    for root in [layer / "upper", layer.parents[1] / f"roots/site-{suite}"]:
        assert (root / "var/lib/dpkg").is_dir()
        assert not list(root.glob("usr/**/bin/gatehouse*")) and not (root / "etc/gatehouse").exists()
        assert not package or not list(root.glob("usr/lib/*/libh2o*")) + list(root.glob("srv/*"))


@pytest.fixture(scope="module")
def site(way, tmp_path_factory):
    """A site whose admin has followed the whole install page."""
    suite, layer, package = way
    with booted(suite, layer, tmp_path_factory.mktemp("site")) as site:
        site.run(f"/opt/gatehouse/cluster {SLURM[suite]}")
        if package:
            (site.files / "srv/gatehouse/dist").mkdir(parents=True)
            shutil.copy(package, site.files / "srv/gatehouse/dist")
        site.has_package = bool(package) or suite == "trixie"
        site.prefix = "/usr" if site.has_package else "/usr/local"
        site.run(INSTALL if site.has_package else WITHOUT_PACKAGE, "/srv/gatehouse")
        site.printed, site.failures = {}, []
        for title, code in INSTALLING.items():
            try:
                site.printed[title] = site.run(code)
                if title == "2. Set it up":
                    site.run("apt-get install -y nginx curl")
                    site.run("\n".join(re.findall(r"(?m)^    (\S.*)", site.printed[title].split("The doctor")[0])))
            except AssertionError as failure:  # the later steps may show more
                site.failures.append(f"{title}: {failure}")
                print(site.failures[-1], site.run("journalctl -n 30 -u 'gatehouse*' -u slurmrestd"))
        site.tokens = {name: site.run(f"gatehouse token create {name}") for name in ("admin", "alice")}
        yield site


def api(site, person, path, **body):
    (site.files / "root/body").write_text(json.dumps(body))
    return json.loads(
        site.run(
            f"curl -sS --fail-with-body -H 'Authorization: Bearer {site.tokens[person]}'"
            f" https://cluster.example.org/api/v1{path} {'--json @body' if body else ''}"
        )
    )


def test_the_page_leads_to_a_first_job(site):
    assert not site.failures
    assert "Hello from alice" in site.printed["3. The first job"]
    assert site.printed["2. Set it up"].count("ok  ") > 12


def test_setup_is_safe_to_run_again_and_changes_only_what_it_is_told_to(site):
    def state():
        return site.run("cat /etc/gatehouse/*; systemctl show -P MainPID gatehouse; sacctmgr -nP show assoc")

    before = state()
    assert "Everything is set up already." in site.run("gatehouse setup")
    assert "set [accounts] last_id = 90000" in site.run("gatehouse setup --last-id 90000 --dry-run")
    for options, words in {
        "--last-id 90000": "nothing was done",
        "--yes --last-id 5": "range of whole numbers",
        "--yes --url cluster.example.org": "--url must be",
        "--yes --homes data": "absolute path",
        "--yes --quota sample": "no kind of quota",
        "--yes --colour red": "no option --colour",
        "--yes --jwt-key /nonexistent": "is not on this machine",
    }.items():
        assert words in site.run(f"! gatehouse setup {options}")
    assert state() == before

    site.run("printf '\\n[slurm]\\nprograms =' >>/etc/gatehouse/agent.conf; gatehouse setup --yes --slurm /bin")
    config = site.run("cat /etc/gatehouse/agent.conf")
    assert config.endswith("\n[slurm]\nprograms = /bin")
    site.run("gatehouse setup --yes --last-id=90000")
    assert site.run("cat /etc/gatehouse/agent.conf") == config.replace("last_id = 99999", "last_id = 90000") != config


def test_a_registered_key_opens_ssh(site):
    api(site, "alice", "/keys", key=site.run("ssh-keygen -q -t ed25519 -N '' -f key; cat key.pub"))
    site.wait_until("ssh -i key -o BatchMode=yes -o StrictHostKeyChecking=no alice@localhost test -O /data/alice")


def test_the_confined_agent_makes_a_shared_folder_with_a_limit(site):
    asked = api(
        site,
        "alice",
        "/requests",
        kind="folder",
        name="sample",
        group="vision",
        size="50 MB",
        until=str(datetime.date.today() + datetime.timedelta(30)),
        reason="A",
    )
    api(site, "admin", f"/requests/{asked['id']}/approve", comment="Yes")
    wait_for(
        lambda: api(site, "alice", f"/requests/{asked['id']}")["state"] == "applied",
        what=lambda: api(site, "admin", "/tasks"),
    )
    site.run("runuser -u alice touch /data/shared/sample/file")
    assert " 50000000 " in site.run("btrfs qgroup show -rf --raw /data/shared/sample")


def test_the_timer_delivers_job_mail_that_was_spooled_while_the_portal_was_down(site):
    site.run(
        "systemctl stop gatehouse; runuser -u alice -- sbatch -D /data/alice -J spooled --mail-type=END --wrap true"
    )
    site.wait_until("ls /var/spool/gatehouse-mail/*.json")
    site.wait_until("journalctl -u gatehouse-mail | grep gatehouse-mail:")  # the timer's complaint
    site.run("systemctl start gatehouse")
    site.wait_until("! ls /var/spool/gatehouse-mail/*.json")
    site.wait_until("grep -r spooled /sandbox/mail")


def test_the_units_verify_and_confine(site):
    assert site.run(f"systemd-analyze verify --man=no {site.prefix}/lib/systemd/system/gatehouse*") == ""
    for unit, most in {"gatehouse": 20, "gatehouse-mail": 20, "gatehouse-agent": 65}.items():
        print(site.run(f"systemd-analyze security --threshold={most} {unit}.service").splitlines()[-1])
    pid = site.run("systemctl show -P MainPID gatehouse")
    assert re.search(r"CapBnd:\t0+\n.*NoNewPrivs:\t1\nSeccomp:\t2", site.run(f"cat /proc/{pid}/status"), re.S)
    assert not site.is_true(f"nsenter --target {pid} --mount touch /etc/sample")


def test_the_man_pages_are_well_formed(site):
    site.run("apt-get install -y mandoc")
    pages = site.run(f"ls {site.prefix}/share/man/man?/gatehouse*").split()
    assert len(pages) == 6
    for page in pages:
        complaints = site.run(f"zcat -f {page} | mandoc -T lint -W warning || true").splitlines()
        assert [line for line in complaints if "missing date" not in line] == []


def test_a_backup_brings_back_the_database_and_the_agents_record(site):
    site.run(OPERATING["Monitoring"])
    site.run(OPERATING["Backing up"])
    assert site.run("stat -c %U:%a /var/backups/gatehouse/gatehouse.db") == "root:600"
    site.run("systemctl stop gatehouse gatehouse-agent; rm -r /var/lib/gatehouse/* /var/lib/gatehouse-agent")
    site.run(OPERATING["Restoring"])
    with pytest.raises(AssertionError, match="expired or revoked"):  # since the replaced database was lost
        api(site, "alice", "/jobs")
    site.tokens = {name: site.run(f"gatehouse token create {name}") for name in site.tokens}
    site.run("gatehouse doctor")
    job = api(site, "alice", "/jobs", script="#!/bin/bash\ntrue")["id"]
    wait_for(lambda: api(site, "alice", f"/jobs/{job}")["state"] == "COMPLETED")
    metrics = site.run(
        'curl -fsS -H "Authorization: Bearer $(</etc/gatehouse/metrics.token)" https://cluster.example.org/metrics'
    )
    assert "gatehouse_slurm_up 1" in metrics


def test_both_proxies_reach_the_portal_and_the_apps_and_tell_the_true_client(site):
    def check(client):
        site.wait_until(
            f"curl -f --interface {client} -H 'X-Forwarded-For: 127.0.0.9' https://cluster.example.org/healthz"
        )
        site.wait_until(f"journalctl -u gatehouse | grep -F ' {client} - GET /healthz 200'")
        site.wait_until("curl -f https://one.apps.example.org/hosts | grep localhost")
        site.run("systemctl stop gatehouse")
        status = site.run("curl -so /dev/null -w '%{http_code}' https://cluster.example.org/link?token=sample-secret")
        site.run("systemctl start gatehouse; journalctl --sync")
        assert status == "502" and "sample-secret" not in site.run("journalctl; cat /var/log/nginx/*.log")

    examples = f"{site.prefix}/share/gatehouse/examples"
    site.run("systemd-run --quiet python3 -m http.server --bind 127.0.0.1 --directory /etc 8081")  # in the apps' place
    site.run(f"cp {examples}/nginx-apps.conf /etc/nginx/conf.d/; nginx -t; systemctl reload nginx")
    check("127.0.0.2")
    site.run(
        f"systemctl stop nginx; apt-get install -y caddy; cp {examples}/Caddyfile /etc/caddy/;"
        "chmod a+rX -R /etc/ssl/private; systemctl restart caddy"
    )
    check("127.0.0.3")


def test_installing_again_after_a_removal_brings_back_the_units_that_were_enabled(site):
    if not site.has_package:
        pytest.skip("there is no package")

    def states_after_installing_again():
        site.run("dpkg --remove gatehouse")
        assert not site.is_true("pgrep -f bin/gatehous[e]")
        assert site.run("find /etc/systemd/system -type l -name 'gatehouse*'") == ""
        site.run("dpkg -i /srv/gatehouse/dist/*.deb; test ! -e /var/lib/gatehouse-enabled-units")
        return [
            site.run(f"systemctl is-enabled {unit} || true; systemctl is-active {unit} || true").split()
            for unit in [
                "gatehouse.service",
                "gatehouse-agent.service",
                "gatehouse-logins@data-.keys",
                "gatehouse-mail.timer",
            ]
        ]

    on, off = ["enabled", "active"], ["disabled", "inactive"]
    assert states_after_installing_again() == [on, on, on, on]
    site.run("systemctl disable --now gatehouse-mail.timer")
    assert states_after_installing_again() == [on, on, on, off]


def test_the_rpm_installs_upgrades_and_is_removed_in_the_same_way(site):
    if not site.has_package:
        pytest.skip("there is no package")
    shutil.copy(packages.package("gatehouse", ".rpm"), site.files / "srv/gatehouse.rpm")
    configs, pid = site.run("cat /etc/gatehouse/*.conf"), "systemctl show -P MainPID gatehouse"
    # rpm knows nothing of the libraries that dpkg has installed.
    site.run("apt-get install -y rpm; dpkg --remove gatehouse; rpm --install --nodeps /srv/gatehouse.rpm")
    site.run("rpm --verify --nodeps gatehouse; systemctl is-active gatehouse; gatehouse doctor")
    before = site.run(pid)
    site.run("rpm --reinstall --nodeps /srv/gatehouse.rpm; systemctl is-enabled gatehouse")
    assert site.run(pid) not in (before, "0")
    assert api(site, "alice", "/jobs")["items"]
    site.run("rpm --erase gatehouse; test ! -e /usr/lib/gatehouse; test -s /var/lib/gatehouse/gatehouse.db")
    assert not site.is_true("pgrep -f bin/gatehous[e]") and site.run("cat /etc/gatehouse/*.conf") == configs
    site.run("dpkg -i /srv/gatehouse/dist/*.deb")


def test_an_upgrade_restarts_and_a_purge_keeps_the_data(site):
    if not site.has_package:
        pytest.skip("there is no package")
    before = site.run("systemctl show -P MainPID gatehouse; cat /etc/gatehouse/*.conf").split("\n", 1)
    site.run("dpkg -i /srv/gatehouse/dist/*.deb; systemctl is-active gatehouse gatehouse-agent")
    after = site.run("systemctl show -P MainPID gatehouse; cat /etc/gatehouse/*.conf").split("\n", 1)
    assert before[0] != after[0] and before[1] == after[1]
    site.run("dpkg --purge gatehouse; test -s /var/lib/gatehouse/gatehouse.db; test -d /var/lib/gatehouse-agent/users")
    assert not site.is_true("pgrep -f bin/gatehous[e]")
    assert not site.is_true("test -e /var/lib/gatehouse-enabled-units")


def test_each_small_package_works_alone_and_gives_way_to_the_whole(site):
    """It follows the purge."""
    if not site.has_package:
        pytest.skip("there is no package")
    for name in ("gatehouse-mail", "gatehouse-logins", "gatehouse-quota"):
        shutil.copy(packages.package(name, ".deb"), site.files / f"srv/{name}.deb")
        site.run(f"dpkg -i /srv/{name}.deb; test ! -e /usr/bin/gatehouse; ! ldd /usr/bin/{name} | grep 'not found'")
    site.run("systemctl enable --now gatehouse-logins@data-.keys gatehouse-mail.timer")
    site.run("printf '[portal]\\nurl = https://cluster.example.org\\n' >>/etc/gatehouse/mail.conf")
    site.run("systemctl start gatehouse-mail.service; test ! -e /etc/gatehouse/agent.conf")
    site.run("apt-get install -y /srv/gatehouse/dist/*.deb; dpkg --purge gatehouse-mail")
    site.run("grep ^url /etc/gatehouse/mail.conf; test -x /usr/bin/gatehouse-mail")
    site.run("systemctl is-active gatehouse-logins@data-.keys; systemctl is-active gatehouse-mail.timer")


def test_the_released_package_upgrades_with_its_data_and_configs_whole(package, tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    checked(["bash", "-euc", f"git -C {PROJECT} archive {RELEASED} | tar x; scripts/package"], cwd=source)
    (old,) = source.glob("dist/*.deb")
    layer = prepare_layer(
        "bookworm", "released", RELEASED, f"{DOWNLOAD} ./*.deb; rm ./*.deb", lambda to: shutil.copy(old, to)
    )
    with booted("bookworm", layer, tmp_path) as site:
        site.run("/opt/gatehouse/cluster 22.05")
        shutil.copytree(source / "dist", site.files / "root/dist")
        for title, code in code_in(source / "docs/install.md").items():
            if title not in ("Build the package", "Or install without a package"):
                site.run(code)
        site.tokens = {name: site.run(f"gatehouse token create {name}") for name in ("admin", "alice")}

        def state():
            jobs = [(job["id"], job["state"]) for job in api(site, "alice", "/jobs")["items"]]
            people = [(each["username"], each["state"]) for each in api(site, "admin", "/users")["items"]]
            return site.run("cat /etc/gatehouse/*; systemctl is-enabled gatehouse gatehouse-agent"), jobs, people

        before, version = state(), site.run("gatehouse --version")
        shutil.copy(package, site.files / "root/new.deb")
        site.run("apt-get install -y ./new.deb; gatehouse doctor")
        assert site.run("gatehouse --version") != version and state() == before and before[1]
        assert "Everything is set up already." in site.run("gatehouse setup")
        job = api(site, "alice", "/jobs", script="#!/bin/bash\ntrue")["id"]
        wait_for(lambda: api(site, "alice", f"/jobs/{job}")["state"] == "COMPLETED")
