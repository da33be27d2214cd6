"""Standing and forecast, against what sshare says of real jobs."""

from datetime import datetime
from types import SimpleNamespace

import pytest
from harness.fairshare import (
    modify,
    not_installed,
    raw_table,
    recalculate,
    settings,
    slurm_conf,
    sshare,
    words_of,
)
from harness.jobs import cancelling, sbatch
from harness.sandbox import unique
from harness.services import restart
from harness.waiting import wait_for

API_COLUMNS = {
    "shares": "RawShares",
    "normalized_shares": "NormShares",
    "raw_usage": "RawUsage",
    "normalized_usage": "NormUsage",
    "effective_usage": "EffectvUsage",
    "factor": "FairShare",
}


def detail(person, status=200, **query):
    return person.api.get(f"/fairshare/groups/{person.group}", status, **query)


def seconds(time):
    return datetime.fromisoformat(time).timestamp()


@pytest.fixture(scope="module")
def tree(running_sandbox):
    """`nested` and `pooled` are inside a department, and `pooled` has no shares of its own. `new` has run nothing."""
    sandbox = running_sandbox
    made = SimpleNamespace(nested=sandbox.add_person(), pooled=sandbox.add_person(), new=sandbox.add_person())
    made.department = unique("department")
    sandbox.run("sacctmgr", "-i", "add", "account", made.department, "fairshare=300")
    modify(sandbox, made.nested.group, f"parent={made.department}")
    modify(sandbox, made.pooled.group, f"parent={made.department}")
    modify(sandbox, made.nested.group, "fairshare=30", "GrpTRESMins=gres/gpu=600")
    modify(sandbox, made.pooled.group, "fairshare=parent")
    users = [(made.nested, 8), (made.pooled, 2), *((sandbox.people[name], 4) for name in ("alice", "bob", "carol"))]
    jobs = [(person, person.api.submit("sleep 2", f"--gpus={gpus}", "-t 1")) for person, gpus in users]
    for person, job in jobs:
        person.api.await_state(f"/jobs/{job}", "COMPLETED")
    return made


def differences(sandbox, groups):
    """Every figure of the API and of the pages that is not sshare's."""
    admin, found, slurms = sandbox.admin.visitor(), [], sshare(sandbox)

    def compare(where, shown, slurm):
        slurm = None if slurm in ("", "parent") else float(slurm)
        if shown != slurm and (None in (shown, slurm) or abs(shown - slurm) > 1e-6):
            found.append((where, shown, slurm))

    for group in sandbox.admin.api.get("/fairshare")["groups"]:
        if (name := group["name"]) not in groups:
            continue
        for key, column in API_COLUMNS.items():
            compare((name, key), group[key], slurms[name, ""][column])
        members = {member["username"]: member for member in group["members"]}
        compare((name, "members"), len(members), sum(account == name and user != "" for account, user in slurms))
        for user, member in members.items():
            for key in ("shares", "raw_usage", "effective_usage", "factor"):
                compare((name, user, key), member[key], slurms[name, user][API_COLUMNS[key]])
        table = raw_table(admin.get(f"/fairshare/groups/{name}").text)
        compare((name, "rows"), sum(account == name for account, _ in table), len(members) + 1)
        found += [
            (key, column, shown, slurms[key][column])
            for key, row in table.items()
            for column, shown in row.items()
            if shown != slurms[key][column]
        ]
    return found


def await_agreement(sandbox, tree):
    groups = ["vision", "safety", tree.nested.group, tree.pooled.group, tree.new.group]
    wait_for(lambda: not differences(sandbox, groups), what=lambda: differences(sandbox, groups))
    return {group["name"]: group for group in sandbox.admin.api.get("/fairshare")["groups"]}, sshare(sandbox)


@pytest.mark.every_slurm
def test_under_fair_tree_every_figure_is_sshares(sandbox, tree, alice):
    recalculate(sandbox)
    groups, slurms = await_agreement(sandbox, tree)
    nested, pooled = groups[tree.nested.group], groups[tree.pooled.group]
    assert nested["raw_usage"] > 0 and groups["safety"]["effective_usage"] > 0
    department_share = float(slurms[tree.department, ""]["NormShares"])
    assert nested["cluster_share"] == pytest.approx(department_share * nested["normalized_shares"], abs=1e-5)
    assert (pooled["shares_of"], pooled["cluster_share"]) == (
        tree.department,
        pytest.approx(department_share, abs=1e-5),
    )

    siblings = sorted(["vision", "safety", tree.new.group], key=lambda name: -float(slurms[name, ""]["LevelFS"]))
    ranks = [groups[name]["rank"] for name in siblings]
    assert ranks == sorted(ranks) and ranks[0] == 1 < ranks[-1]
    page = words_of(tree.nested.visitor().get("/fairshare").text)
    assert f"It is inside {tree.department}" in page and "of 10 GPU-hours" in page
    assert f"It ranks {nested['rank']} of {nested['ranked_groups']}" in page


def test_other_groups_see_a_standing_without_its_members(sandbox, tree, bob, carol):
    groups = {group["name"]: group for group in carol.api.get("/fairshare")["groups"]}
    assert groups["vision"]["shares"] == 100 and groups["vision"]["members"] == []
    assert "carol" in [member["username"] for member in groups["safety"]["members"]]
    assert "alice" not in carol.visitor().get("/fairshare").text
    assert "alice" in bob.visitor().get("/fairshare").text


def test_a_new_group_with_no_usage_gets_a_sensible_page(sandbox, tree):
    wait_for(lambda: detail(tree.new)["standing"] == "unused")
    page = words_of(tree.new.visitor().get("/fairshare").text)
    assert f"{tree.new.group} has not used the cluster lately" in page and "stays within its share" in page
    assert not {"nan", "nan%", "inf%", "null"} & set(page.lower().split())
    forecast = detail(tree.new)["forecast"]
    assert not forecast["is_over"] and {point["used_if_continuing"] for point in forecast["points"]} == {0}


def test_running_jobs_set_the_pace_and_a_preview_shows_what_one_more_would_do(sandbox, tree):
    person = tree.nested
    with cancelling(sandbox, person):
        person.api.submit("sleep 300", "--gpus=3", "-c 8", "-t 5")
        person.api.submit("sleep 300", "-p interactive", "--gpus=1", "-c 4", "-t 5")  # no weights: charged by CPUs
        group = wait_for(lambda: (now := detail(person))["forecast"]["rate"] == 3 + 4 and now)
        [budget] = group["budgets"]
        assert (budget["tres"], budget["limit_hours"], budget["rate"]) == ("gres/gpu", 10, 4)
        assert seconds(budget["runs_out_at"]) - seconds(group["read_at"]) == pytest.approx(10 / 4 * 3600, rel=0.03)

        script = "#!/bin/bash\n#SBATCH --gpus=8 -t 2:00:00\ntrue\n"
        effect = person.api.post("/jobs/preview", script=script)["standing"]
        assert effect["charge_hours"] == 16 and effect["exceeds_budget"]
        assert effect["used_with"] > effect["used_without"]
        assert detail(person, gpus=1, hours=2)["job"]["charge_hours"] == 2
        assert detail(person, status=422, gpus=1, hours=0)["error"]["field"] == "hours"
        assert "runs to its limit" in person.visitor().post("/jobs/preview", script=script).text


@pytest.mark.slow
def test_under_the_classic_algorithm_every_figure_is_sshares(sandbox, tree):
    with slurm_conf(sandbox, "PriorityFlags=NO_FAIR_TREE", "FairShareDampeningFactor=2"):
        wait_for(lambda: settings(sandbox)["algorithm"] == "classic")
        groups, slurms = await_agreement(sandbox, tree)
        nested = groups[tree.nested.group]
        assert 0 < nested["factor"] < 1 and "LevelFS" not in slurms["vision", ""]
        assert nested["cluster_share"] == nested["normalized_shares"]


@pytest.mark.slow
@pytest.mark.parametrize("line", ["PriorityWeightFairshare=0", "PriorityType=priority/basic"])
def test_a_cluster_with_fair_share_turned_off_says_so(sandbox, alice, admin, line):
    with slurm_conf(sandbox, line):
        wait_for(lambda: settings(sandbox)["algorithm"] == "off")
        for person in (alice, admin):
            page = words_of(person.visitor().get("/fairshare").text)
            assert "Fair-share is turned off on this cluster" in page and "ranks" not in page
        assert alice.api.get("/fairshare/groups/vision")["forecast"] is None
        assert alice.api.post("/jobs/preview", script="#!/bin/bash\ntrue\n")["standing"] is None
        refused = alice.api.post("/requests", 409, kind="boost", group="vision", until="2099-01-01", reason="Sample")
        assert "turned off" in refused["error"]["message"]


@pytest.mark.slow
def test_doctor_checks_the_settings_that_stand_in_for_slurms(sandbox):
    def verdict(*lines):
        config = "\n".join([sandbox.run("cat", "/etc/gatehouse/gatehouse.conf"), "[fairshare]", *lines, ""])
        sandbox.run("tee", "/tmp/fairshare.conf", stdin=config)
        printed = sandbox.run("gatehouse", "--config", "/tmp/fairshare.conf", "doctor", check=False).stdout
        return printed[printed.index("Fair-share's settings") - len("FAILED  ") :]

    assert wait_for(lambda: settings(sandbox)).items() >= {"source": "slurm", "half_life_seconds": 7 * 86400}.items()
    assert "half_life is 14d, but Slurm has 604800s" in verdict("half_life = 14d")
    with not_installed(sandbox, "scontrol"):
        assert verdict().startswith("FAILED")
        assert verdict("half_life = 7d", "algorithm = fair_tree").startswith("ok")


@pytest.mark.slow
def test_without_scontrol_the_settings_come_from_the_config_and_the_page_says_so(sandbox, alice):
    with not_installed(sandbox, "scontrol"):
        restart("portal")
        wait_for(lambda: settings(sandbox)["source"] == "config")
        assert "come from the portal's config" in words_of(alice.visitor().get("/fairshare").text)
    wait_for(lambda: settings(sandbox)["source"] == "slurm")


def test_the_demos_history_is_labelled_as_sample(sandbox, alice):
    assert "Sample history" not in alice.visitor().get("/fairshare").text
    sandbox.run("/opt/gatehouse/sandbox/parts/fairshare", "demo")
    modify(sandbox, "vision", "GrpTRESMins=gres/gpu=-1")
    days = alice.api.get("/fairshare/groups/vision")["history"]
    assert sum(day["is_sample"] for day in days) == 30 and not days[-1]["is_sample"]
    assert "Sample history" in alice.visitor().get("/fairshare").text


@pytest.mark.slow
def test_the_forecast_is_within_5_percent_of_what_slurm_then_reports(sandbox):
    stops, goes_on = sandbox.add_person(), sandbox.add_person()

    def usage(person):
        return int(sshare(sandbox)[person.group, ""]["RawUsage"])

    def next_calculation():
        before = usage(goes_on)
        return wait_for(lambda: (now := usage(goes_on)) != before and now, 70)

    with slurm_conf(sandbox, "PriorityDecayHalfLife=3"), cancelling(sandbox, stops, goes_on):
        job = sbatch(stops, "sleep 900", "-N 2 --gpus-per-node=8 -t 15")
        sbatch(goes_on, "sleep 900", "--gpus=5 -t 15")
        reported = next_calculation()
        stops.run("scancel", job)
        wait_for(lambda: (now := detail(goes_on))["raw_usage"] == reported and now["forecast"]["others_rate"] == 0)
        assert settings(sandbox)["half_life_seconds"] == 180
        forecasts = {person: detail(person)["forecast"]["points"] for person in (stops, goes_on)}
        began = usage(stops), usage(goes_on)

        for minute in (1, 2):
            next_calculation()
            for person, way in [(stops, "stopped"), (goes_on, "continuing")]:
                point, slurm = forecasts[person][minute], sshare(sandbox)[person.group, ""]
                print(f"minute {minute}, {way}: {point[f'raw_usage_if_{way}']:.0f} against {slurm['RawUsage']}")
                assert seconds(point["at"]) == pytest.approx(datetime.now().timestamp(), abs=20)
                assert point[f"raw_usage_if_{way}"] == pytest.approx(int(slurm["RawUsage"]), rel=0.05)
                assert point[f"used_if_{way}"] == pytest.approx(float(slurm["NormUsage"]), rel=0.05)
        assert usage(stops) < 0.7 * began[0] and usage(goes_on) > 1.5 * began[1]
