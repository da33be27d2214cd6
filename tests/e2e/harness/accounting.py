"""What Slurm's accounting says, and jobs of other days for it."""

from collections import Counter
from datetime import UTC, datetime

from harness.services import restart


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S")


def sacct_seconds(sandbox, group, start, end):
    """GPU-seconds and CPU-seconds: in all, and by member and partition."""
    options = f"-nPX --allusers --duplicates --truncate -A {group} -S {stamp(start)} -E {stamp(end)}"
    lines = sandbox.run("env", "TZ=UTC", "sacct", *options.split(), "-o", "User,Partition,ElapsedRaw,AllocTRES")
    gpu, cpu = Counter(), Counter()
    for user, partition, elapsed, tres in (line.split("|") for line in lines.splitlines()):
        amounts = dict(part.split("=") for part in tres.split(",") if part)
        for key in ("all", user, partition):
            gpu[key] += int(elapsed) * int(amounts.get("gres/gpu", 0))
            cpu[key] += int(elapsed) * int(amounts.get("cpu", 0))
    return +gpu, +cpu


def copy_across_midnight(sandbox, job, midnight):
    """Gives accounting a copy of a real job, which began 1,000 s before midnight, and a step with figures for its GPUs
    where this release has them. No test can wait for midnight, and the sandbox's GPUs cannot be measured."""
    copy = int(job) + 9_000_000
    sandbox.run(
        "mariadb",
        "slurm_acct_db",
        stdin=f"""
        CREATE TEMPORARY TABLE j SELECT * FROM sandbox_job_table WHERE id_job = {job};
        CREATE TEMPORARY TABLE s SELECT * FROM sandbox_step_table WHERE job_db_inx = (SELECT job_db_inx FROM j);
        UPDATE j SET job_db_inx = {copy}, id_job = {copy}, time_start = {midnight - 1000},
            time_submit = {midnight - 5000}, time_eligible = {midnight - 3000};
        UPDATE s SET job_db_inx = {copy}, tres_usage_in_tot = concat_ws(',', '1=5000',
            (SELECT concat(id, '=', 60 << 30) FROM tres_table WHERE name = 'gpumem'),
            (SELECT concat(id, '=150') FROM tres_table WHERE name = 'gpuutil'));
        INSERT INTO sandbox_job_table SELECT * FROM j;
        INSERT INTO sandbox_step_table SELECT * FROM s;""",
    )
    restart("portal")  # it reads accounting as it starts, and else once a minute
    return str(copy)
