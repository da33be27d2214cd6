"""The mirror can be lost at any time, secrets stay out of backups, and what a release stored opens whole."""

import gzip
import shutil

import pytest
from harness.clients import Api, Visitor
from harness.data_folder import damage, sql
from harness.jobs import sbatch
from harness.lone_portal import LonePortal
from harness.peopled_portal import PeopledPortal
from harness.sandbox import PASSWORD, PROJECT, script
from harness.waiting import wait_for

RELEASED = PROJECT / "tests/fixtures/data-0015"
HISTORY = ["usage_day", "efficiency_day", "cluster_load", "share_day"]


def history_of(mirror):
    return {table: sorted(sql(mirror, f"SELECT * FROM {table}")) for table in HISTORY}


def unpack(name, path):
    path.write_bytes(gzip.decompress((RELEASED / f"{name}.db.gz").read_bytes()))


@pytest.fixture
def released(tmp_path):
    portal = LonePortal(tmp_path)
    assert portal.init().returncode == 0
    for file in portal.data.iterdir():
        file.unlink()
    portal.mirror = portal.data / "mirror.db"
    unpack("gatehouse", portal.data / "gatehouse.db")
    unpack("mirror", portal.mirror)
    portal.history = history_of(portal.mirror)
    assert all(portal.history.values())
    return portal


def keeps_everything(portal):
    """Nothing is old enough to be dropped, whenever the test runs."""
    [(day,)] = sql(portal.mirror, "SELECT min(day) FROM usage_day")
    admin = Api(portal.url, portal.run("token", "create", "admin").stdout.strip())
    period = {"from": "1970-01-01", "to": "2060-01-01"}
    assert day and round(admin.get("/usage", **period)["gpu_hours"] * 3600) == 129
    assert {each["username"] for each in admin.get("/users")["items"]} >= {"alice", "bob", "carol"}
    now = history_of(portal.mirror)
    for table in ["usage_day", "efficiency_day", "share_day"]:
        assert now[table] == portal.history[table], table
    assert sum(row[1] for row in now["cluster_load"]) == sum(row[1] for row in portal.history["cluster_load"])
    return admin


KEEP = "[usage]\nkeep = 36500d\n"


def test_a_released_database_mirror_and_backup_open_whole(released, tmp_path):
    with released.serving(KEEP):
        assert len(keeps_everything(released).get("/jobs")["items"]) >= 4
    assert sql(released.data / "mirror.db.before-0006", "PRAGMA user_version") == [(5,)]
    unpack("backup", tmp_path / "old.db")
    assert (done := released.run("restore", tmp_path / "old.db")).returncode == 0, done.stderr
    with released.serving():
        keeps_everything(released)


def test_a_backup_alone_brings_back_the_history(released, tmp_path):
    with released.serving(KEEP):
        assert released.run("backup", tmp_path / "new.db").returncode == 0
    released.mirror.unlink()
    assert (done := released.run("restore", tmp_path / "new.db")).returncode == 0, done.stderr
    with released.serving():
        keeps_everything(released)


@pytest.mark.parametrize("harm", ["delete", "header", "job", "contact", "usage_day"])
def test_a_lost_or_damaged_mirror_is_made_anew_with_its_history(released, harm):
    with released.serving(KEEP):
        pass
    if harm == "delete":
        released.mirror.unlink()
    elif harm == "header":
        released.mirror.write_bytes(b"nonsense" * 1000)
    else:
        sql(released.mirror, "PRAGMA wal_checkpoint(TRUNCATE)")
        damage(released.mirror, harm)
        assert "FAILED" in released.run("doctor", "mirror").stdout
    token = released.run("token", "create", "admin").stdout.strip()
    with released.serving():

        def is_mended():
            try:
                api = Api(released.url, token)
                return all(api.request("GET", path).ok for path in ["/jobs", "/usage?from=1970-01-01&to=2060-01-01"])
            except OSError:  # it is starting again
                return False

        wait_for(is_mended)
        keeps_everything(released)
        doctor = released.run("doctor", "mirror").stdout
        assert doctor.startswith("ok") and ("set aside" in doctor) == (harm != "delete")


def test_a_mirror_that_is_deleted_under_the_portal_loses_nothing_and_counts_nothing_twice(sandbox, person):
    def gpu_seconds():
        return round(person.api.get("/usage")["gpu_hours"] * 3600)

    def run(gpus):
        job = sbatch(person, "sleep 2", f"--gpus={gpus}")
        return job, person.api.await_state(f"/jobs/{job}", "COMPLETED")["run_seconds"] * gpus

    def started():
        return (sandbox.folder / "log/portal.log").read_text().count("Listening on")

    (first, used), starts = run(2), started()
    assert gpu_seconds() == used
    (sandbox.folder / "gatehouse/mirror.db").unlink()
    wait_for(lambda: started() > starts)
    sandbox.await_cluster()
    wait_for(lambda: person.api.request("GET", f"/jobs/{first}").ok)
    assert gpu_seconds() == used
    assert run(1)[1] + used == gpu_seconds()
    script("stop", "portal")
    script("start", "portal")


def test_no_command_upgrades_the_database_under_a_running_portal(tmp_path):
    portal = LonePortal(tmp_path)
    assert portal.init().returncode == 0
    database = portal.data / "gatehouse.db"
    with portal.serving():
        [(version,)] = sql(database, "PRAGMA user_version")
        sql(database, f"PRAGMA user_version = {version - 1}")  # as a newer program would see it
        assert "Restart the portal first" in portal.run("token", "create", "admin").stderr
        assert not list(portal.data.glob("*.before-*"))
        sql(database, f"PRAGMA user_version = {version}")


def test_a_second_factors_secret_is_in_no_backup_and_needs_the_key(tmp_path):
    portal, backup = PeopledPortal(tmp_path), tmp_path / "backup.db"
    key = portal.data / "secrets.key"
    with portal.running():
        member, older = portal.add_member(), portal.add_member()
        member.enrol()
        older.enrol()
        portal.sql(  # as a release stored it
            "UPDATE second_factor SET secret = ? WHERE person_id = (SELECT max(person_id) FROM second_factor)",
            older.secret,
        )
        assert portal.run("backup", backup).returncode == 0
    assert not any(each.secret.encode() in backup.read_bytes() for each in (member, older))
    assert key.stat().st_mode & 0o077 == 0
    shutil.move(key, tmp_path / "saved.key")
    assert "secrets.key does not open" in portal.run("restore", backup).stdout
    with portal.running():
        assert "FAILED" in portal.run("doctor", "second").stdout
        visitor = Visitor(portal.url)
        visitor.post("/sign-in", username=member.name, password=PASSWORD)
        assert "lost the key" in visitor.post("/sign-in/code", code=member.next_code()).text
        assert "Sign out" in visitor.post("/sign-in/code", code=member.recovery_codes[0]).text
        shutil.move(tmp_path / "saved.key", key)
        assert member.visitor().is_signed_in() and older.visitor().is_signed_in()


def test_a_fault_on_a_page_with_a_token_does_not_log_the_token(tmp_path):
    portal = LonePortal(tmp_path)
    assert portal.init().returncode == 0
    with portal.serving():
        sql(portal.data / "gatehouse.db", "ALTER TABLE subscription RENAME TO gone")
        assert Visitor(portal.url).get("/unsubscribe/a-sample-secret").status_code == 500
    log = (tmp_path / "log").read_text()
    assert "error GET /unsubscribe/:token" in log and "a-sample-secret" not in log


def test_a_task_whose_failure_cannot_be_reported_does_not_hold_up_its_lane(tmp_path):
    portal = LonePortal(tmp_path)
    assert portal.init().returncode == 0
    database = portal.data / "gatehouse.db"
    for missing_request in (998, 999):
        add = "INSERT INTO task (kind, lane, subject_id, queued_at, run_at) VALUES ('apply_request', 0, ?, 0, 0)"
        sql(database, add, missing_request)
    with portal.serving():
        wait_for(lambda: sql(database, "SELECT state FROM task WHERE kind = 'apply_request'") == [("failed",)] * 2)
