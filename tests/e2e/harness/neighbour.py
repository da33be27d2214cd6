"""A second cluster in the sandbox's slurmdbd, which has accounts of the same names."""

import contextlib

from harness.sandbox import unique

COLUMNS = (
    "ID,Account,User,Partition,ParentName,Share,GrpJobs,GrpSubmit,GrpTRES,GrpTRESRunMins,MaxJobs,MaxSubmit,MaxTRES"
)


class Neighbour:
    def __init__(self, sandbox):
        self.sandbox, self.name = sandbox, unique("other")

    def change(self, *words):
        self.sandbox.run("sacctmgr", "-i", *words, f"cluster={self.name}")

    def associations(self):
        show = ["sacctmgr", "-P", "show"]
        return self.sandbox.run(*show, "assoc", f"cluster={self.name}", f"format={COLUMNS}") + self.sandbox.run(
            "mariadb", "-Ne", f"SELECT id_assoc, is_def, deleted FROM slurm_acct_db.{self.name}_assoc_table"
        )


@contextlib.contextmanager
def neighbour(sandbox):
    other = Neighbour(sandbox)
    sandbox.run("sacctmgr", "-i", "add", "cluster", other.name)
    try:
        other.change("add", "account", "vision", "fairshare=7")
        yield other
    finally:
        sandbox.run("sacctmgr", "-i", "delete", "cluster", other.name)
