from harness.jobs import cancelling, sbatch
from harness.waiting import wait_for


def await_cluster(person, condition):
    return wait_for(
        lambda: condition(now := person.api.get("/cluster")) and now, what=lambda: person.api.get("/cluster")
    )


def named(items):
    return {item["name"]: item for item in items}


def test_free_gpus_leave_out_those_in_use_and_those_on_a_drained_node(sandbox, bob, carol):
    sandbox.run("scontrol", "update", "node=gpu1", "state=drain", "reason=<b>GPU 3</b> fell off the bus")
    try:
        with cancelling(sandbox, carol):
            sbatch(carol, "sleep 600", "--gpus=3 -w gpu4 -J not-for-bob")
            gpus = {"type": "a100", "total": 32, "used": 3, "free": 21, "unavailable": 8, "asleep": 0}
            cluster = await_cluster(bob, lambda now: now["gpus"] == [gpus])
            page = bob.visitor().get("/cluster").text
    finally:
        sandbox.run("scontrol", "update", "node=gpu1", "state=resume")
    nodes, partitions = named(cluster["nodes"]), named(cluster["partitions"])
    assert [node["state"] for node in nodes.values()] == ["DRAINED", "IDLE", "IDLE", "MIXED"]
    assert (nodes["gpu4"]["cpus"], nodes["gpu4"]["features"]) == (64, ["a100", "ib"])
    assert partitions["interactive"]["gpus"][0]["free"] == 13
    assert [(each["is_default"], each["max_seconds"], each["default_seconds"]) for each in partitions.values()] == [
        (True, 7 * 86400, 3600),
        (False, 4 * 3600, 0),
    ]
    assert "&lt;b&gt;GPU 3&lt;/b&gt; fell off the bus" in page and "not-for-bob" not in page and "carol" not in page
    await_cluster(bob, lambda now: now["gpus"][0]["free"] == 32)


def test_a_reservation_shows_without_whom_it_is_for(sandbox, admin, bob):
    reservation = ["reservation=safety-deadline", "start=now+30days", "duration=60", "account=safety", "nodes=gpu2"]
    sandbox.run("scontrol", "create", *reservation)
    try:
        (seen,) = await_cluster(bob, lambda now: [each["nodes"] for each in now["reservations"]] == ["gpu2"])[
            "reservations"
        ]
        assert (seen["name"], seen["is_maintenance"], seen["is_active"]) == (None, False, False)
        assert "safety" not in bob.visitor().get("/cluster").text
        assert "safety-deadline" in admin.visitor().get("/cluster").text
    finally:
        sandbox.run("scontrol", "delete", "reservation=safety-deadline")
    await_cluster(bob, lambda now: not now["reservations"])


def test_an_announcement_shows_until_it_ends_or_is_removed(sandbox, admin, bob):
    assert admin.api.post("/cluster/announcement", 422, text="")["error"]["field"] == "text"
    admin.api.post("/cluster/announcement", text="New <b>drivers</b>\non Monday", until="2999-01-01")
    assert "New &lt;b&gt;drivers&lt;/b&gt;\non Monday" in bob.visitor().get("/cluster").text
    admin.api.delete("/cluster/announcement")
    assert bob.api.get("/cluster")["announcement"] is None

    admin.api.post("/cluster/announcement", text="Brief", until=sandbox.run("date", "-ud", "+10 min", "+%FT%TZ"))
    assert bob.api.get("/cluster")["announcement"]["text"] == "Brief"
    sandbox.move_clock(900)
    assert bob.api.get("/cluster")["announcement"] is None
    admin.api.delete("/cluster/announcement")
