"""Sends each script through the portal and through the real sbatch, and compares what Slurm then holds."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest
from harness.sandbox import PROJECT
from harness.waiting import wait_for

pytestmark = pytest.mark.every_site

CASES = PROJECT / "tests/fixtures/sbatch"
RUN_SBATCH = """
import json, subprocess, sys
runs = [subprocess.run(["sbatch"], input=script.encode(), capture_output=True) for script in json.load(sys.stdin)]
print(json.dumps([(run.stdout + run.stderr).decode(errors="replace") for run in runs]))
"""
# These tell of the submitting, not of what was asked for.
INCIDENTAL = {"JobId", "ArrayJobId", "SubmitTime", "LastSchedEval", "Scheduler", "AllocNode:Sid", "AccrueTime"}
INCIDENTAL |= {"HetJobId", "HetJobIdSet"}
MARKED = {"Extra", "Comment"}
# The portal passes these on, and the sandbox's Slurm has nothing of the kind.
REFUSED_BY_SLURM = {"--licenses=absent:1", "--qos=absent", "--reservation=absent"}


class Bench:
    def __init__(self, sandbox):
        self.sandbox, self.person, self.release = sandbox, sandbox.add_person(), sandbox.info["slurm"]

    def portal(self, script):
        reply = self.person.api.request("POST", "/jobs", json={"script": script})
        assert reply.status_code in (201, 400, 403, 422), (script, reply.text)
        return reply.json().get("id") or reply.json()["error"]["message"]

    def sbatch(self, scripts):
        outputs = self.person.run("bash", "-lc", 'python3 -c "$0"', RUN_SBATCH, stdin=json.dumps(scripts))
        return [
            found[1] if (found := re.search(r"^(?:Submitted batch job )?(\d+)$", text, re.M)) else text
            for text in json.loads(outputs)
        ]

    def jobs(self):
        lines = self.person.run("scontrol", "-o", "show", "job").splitlines()
        jobs = [dict(re.findall(r"(?:^| )([A-Z][\w:/*-]*)=(.*?)(?= +[A-Z][\w:/*-]*=| *$)", line)) for line in lines]
        return {job["JobId"]: job for job in jobs if job}

    def compare(self, scripts, refusals, invalid=()):
        """`refusals` has, by name, the words with which the portal must refuse a script. Both sides must refuse those
        in `invalid`, and make a job of every other."""
        held = [re.sub(r"^(\ufeff?#!.*?(\r\n|\r|\n))", r"\1#SBATCH --hold\2", text) for text in scripts.values()]
        mended = [re.sub("\r\n?", "\n", text.removeprefix("\ufeff")) for text in held]
        mended = ["" if name in refusals else text for name, text in zip(scripts, mended, strict=True)]
        try:
            # Slurm soon clears a singleton's dependency if it is the first of its name, so neither of a pair may be.
            self.sbatch([text for text in mended if "singleton" in text])
            with ThreadPoolExecutor(4) as pool:
                theirs = pool.submit(self.sbatch, mended)
                outcomes = list(zip(scripts, pool.map(self.portal, held), theirs.result(), strict=True))
            jobs = self.jobs()
        finally:
            self.person.run("scancel", "-u", self.person.name)
        wrong = {
            name: (ours in jobs or theirs in jobs) and f"both should refuse it, but gave {ours!r} and {theirs!r}"
            if name in invalid and name not in refusals
            else judge(jobs, ours, theirs, refusals.get(name), self.release)
            for name, ours, theirs in outcomes
        }
        print(f"{sum(ours in jobs for _, ours, _ in outcomes)} of {len(outcomes)} were compared field by field")
        if any(wrong.values()):
            pytest.fail("".join(f"{name}: {what}\n" for name, what in wrong.items() if what))


def comparable(job):
    fields = {
        name: re.sub(rf"\b{job['JobId']}(?!\d)", "ID", value) if name.startswith("Std") else value
        for name, value in job.items()
        if name not in INCIDENTAL
    }
    return {name: value for name, value in fields.items() if not (name in MARKED and value.startswith("gatehouse:"))}


def time_of(job, name):
    return datetime.fromisoformat(job[name])


def counts_one_task(ours, theirs):
    """v0.0.38 cannot be told that N nodes mean N tasks' CPUs without fixing the number of tasks, which would change
    what srun does. So until such a job starts it shows one task's. The last test compares what it then gets."""
    cpus, tasks = int(theirs["CPUs/Task"]), int(theirs["NumTasks"])
    return tasks > 1 and (ours["NumCPUs"], theirs["NumCPUs"]) == (str(cpus), str(cpus * tasks))


def judge(jobs, ours, theirs, refusal, release):
    if refusal:
        return (ours in jobs or refusal not in ours or "Line " not in ours) and f"expected {refusal}, got {ours}"
    if ours not in jobs or theirs not in jobs:
        return f"the portal gave {ours!r}, and sbatch {theirs!r}"
    apart = abs(time_of(jobs[ours], "SubmitTime") - time_of(jobs[theirs], "SubmitTime")) + timedelta(seconds=2)
    ours, theirs = comparable(jobs[ours]), comparable(jobs[theirs])
    for name in "EligibleTime", "StartTime", "EndTime":  # --begin=now+2hours counts from each one's own submit
        if "Unknown" not in (ours[name], theirs[name]) and abs(time_of(ours, name) - time_of(theirs, name)) <= apart:
            ours[name] = theirs[name]
    if release == "22.05" and counts_one_task(ours, theirs) and theirs["NumNodes"].startswith(theirs["NumTasks"]):
        for job in ours, theirs:
            job |= {"NumCPUs": "", "TRES": re.sub(r"(cpu|mem|billing)=\w+,?", "", job["TRES"])}
    return {name: (ours.get(name), theirs.get(name)) for name in ours | theirs if ours.get(name) != theirs.get(name)}


def option_cases():
    for line in (CASES / "options.txt").read_text().splitlines():
        if not line.startswith("#"):
            header, _, refusal = line.partition(" => ")
            yield header, *(refusal.split() or [None, None])


@pytest.fixture
def bench(sandbox):
    bench = Bench(sandbox)
    yield bench
    bench.person.run("scancel", "-u", bench.person.name)
    wait_for(lambda: not bench.person.run("squeue", "-h", "--me"))


def scripts_in(folder):
    return {path.name: path.read_bytes().decode() for path in sorted(folder.glob("*.sh"))}


def test_every_way_of_writing_a_header(bench):
    scripts = scripts_in(CASES)
    refusals = {"pbs.sh": "#PBS", "mem_1T.sh": "--mem"}
    if bench.release == "22.05":  # later releases read "my\ job" as one word, as the portal does
        del scripts["escaped_space.sh"]
    assert len(scripts) >= 111
    recorded = [line.split("\t") for line in (CASES / "results.tsv").read_text().splitlines()]
    mended = {"crlf.sh", "crlf_one_line.sh", "bom.sh", "escaped_space.sh"}
    too_long = {"time_0.sh", "time_UNLIMITED.sh"}  # recorded with EnforcePartLimits, which the sandbox lacks
    bench.compare(scripts, refusals, {row[0] for row in recorded if row[1] == "no"} - mended - too_long)


@pytest.mark.every_slurm
def test_every_option(bench):
    earlier = bench.person.api.submit("true", "--hold")
    scripts, refusals = {}, {}
    for header, releases, option in option_cases():
        filled = header.replace("GROUP", bench.person.group).replace("JOB", earlier)
        scripts[header] = f"#!/bin/bash\n#SBATCH {filled}\ntrue\n"
        if releases in ("all", bench.release):
            refusals[header] = option
    # Rebooting is for admins, and later releases take R: only with preemption.
    also = {"--reboot"} if bench.release == "22.05" else {"--reboot", "--signal=R:10"}
    bench.compare(scripts, refusals, REFUSED_BY_SLURM | also)


def test_the_cases_have_every_option_that_this_sbatch_lists(sandbox):
    own_help = re.sub(r"(?s)Options provided by plugins:.*?\n\n", "", sandbox.run("sbatch", "--help"))
    listed = set(re.findall(r"^ +(?:-\w, +)?(--[a-z-]+)", own_help, re.M))
    tried = set(re.findall(r"--[a-z-]+", " ".join(header for header, _, _ in option_cases())))
    assert len(listed) > 80 and listed - tried == {"--hold"}  # which every case has


def test_headers_like_those_of_training_scripts(bench):
    scripts = scripts_in(CASES / "training")
    assert len(scripts) >= 15
    bench.compare(scripts, {})


SHOW = """
env | grep -E '^(SLURM_|HOME=|USER=|LOGNAME=|PATH=|PWD=|CUDA_V|SAMPLE|OMPI_|PRTE_|HYDRA_|I_MPI_)'
scontrol show job $SLURM_JOB_ID | grep -E 'NumCPUs=|TRES='
echo "limits=$(ulimit -Sn) $(ulimit -Ss) $(ulimit -Sc) $(ulimit -Su) $(ulimit -Sl) $(umask)"
echo "tasks=$(srun sh -c 'echo $SLURM_PROCID:$USER:$CUDA_VISIBLE_DEVICES' | sed 's/[0-9]\\(,\\|$\\)/g/g' | sort | xargs)"
"""
# Each job has its own, or they depend on where it lands.
OWN_VARIABLES = re.compile(
    r"SLURM_(JOB_?ID|TASK_PID|JOB_(START|END)_TIME|(JOB_)?NODELIST|TOPOLOGY_ADDR|JOB_GPUS|GET_USER_ENV)"
)


def test_a_running_job_sees_what_it_would_see_from_sbatch_in_a_login_shell(bench):
    headers = [
        "",
        "-N2 --ntasks-per-node=2 -c3 --gpus-per-node=2 --mem=2G",
        "-n2 --gpus-per-task=1 --mem-per-gpu=1G --hint=nomultithread -N1",
        "-G1 --cpus-per-gpu=2 --gpu-bind=closest --open-mode=append --export=ALL,SAMPLE=a=b --mem-bind=local",
        "-N2 -c2",
        "-N3",
    ]
    bench.person.run("sh", "-c", "mkdir -p bin")  # which Debian's .profile puts on PATH
    scripts = [f"#!/bin/bash\n#SBATCH -J sample {header}\n{SHOW}" for header in headers]
    ours, theirs = [bench.portal(script) for script in scripts], bench.sbatch(scripts)
    wait_for(lambda: not bench.person.run("squeue", "-h", "--me"), 90)

    def seen(job_id):
        lines = bench.person.run("cat", f"slurm-{job_id}.out").splitlines()
        return {
            re.sub(r"^(CUDA_V.*=).*", lambda m: m[1] + re.sub(r"\d", "g", m[0][len(m[1]) :]), line)
            for line in lines
            if not OWN_VARIABLES.match(line)
        }

    pairs = [(seen(a), seen(b)) for a, b in zip(ours, theirs, strict=True)]
    assert f"HOME=/data/{bench.person.name}" in pairs[0][0] and "SAMPLE=a=b" in pairs[3][0]
    wrong = [f"{header}: {a - b} against {b - a}" for header, (a, b) in zip(headers, pairs, strict=True) if a != b]
    assert not wrong, "\n".join(wrong)


HETJOB = """#!/bin/bash
#SBATCH -J sample --time=5 --mem=1G -N1 -c2 --gpus-per-node=1 --constraint=a100
#SBATCH hetjob
#SBATCH -N2 --ntasks-per-node=2 --partition=interactive
env | grep -E '^SLURM_(HET_SIZE|NTASKS|NPROCS|CPUS_PER_TASK|GPUS|JOB_(NUM_NODES|PARTITION|ACCOUNT))' | sort
srun --het-group=1 echo part | uniq -c
"""


@pytest.mark.every_slurm
def test_a_heterogeneous_job_has_the_same_components_and_runs_alike(bench):
    held = HETJOB.replace("-J sample", "-J sample --hold")
    ours, [theirs] = bench.portal(held), bench.sbatch([held])
    jobs = bench.jobs()
    for part in 0, 1:
        assert not judge(jobs, str(int(ours) + part), str(int(theirs) + part), None, bench.release)
    preview = bench.person.api.post("/jobs/preview", script=HETJOB)
    assert (preview["node_count"], preview["gpus"]) == (3, 1)

    bench.person.run("scancel", ours, theirs)
    ours, [theirs] = bench.portal(HETJOB), bench.sbatch([HETJOB])
    wait_for(lambda: not bench.person.run("squeue", "-h", "--me"), 120)
    logs = [bench.person.run("cat", f"slurm-{job}.out") for job in (ours, theirs)]
    assert logs[0] == logs[1] and "SLURM_HET_SIZE=2" in logs[0] and logs[0].endswith("4 part")
