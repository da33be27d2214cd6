#include "slurm/blocks.h"

#include "base/process.h"
#include "slurm/allowance.h"
#include "slurm/control.h"

/* A QOS that has one of these overrides the association's, so both the Grp and the Max kind are used. */
static const char *const limits[] = {"GrpJobs", "GrpSubmitJobs", "MaxJobs", "MaxSubmitJobs"};
static const char *const names[] = {"cluster", "account", "user", "partition"};

static bool read_row(struct ctx *c, const char *line, json_t **association)
{
    char **cells = text_split(c, line, '|');
    json_t *values = j_object(c);

    *association = OBJECT(c, {"limits", J(values)});
    for (size_t i = 0; i < COUNT(names) + COUNT(limits); i++) {
        int64_t value = -1;

        if (!cells[i] || (i >= COUNT(names) && *cells[i] && !text_to_int(cells[i], &value)))
            return fail(c, E_UNAVAILABLE, "sacctmgr printed a line that is no association: %.200s", line);
        if (i < COUNT(names))
            j_set(*association, names[i], cells[i]);
        else
            j_set(values, limits[i - COUNT(names)], value);
    }
    return true;
}

bool slurm_job_limits_from_text(struct ctx *c, const char *output, const char *user, const char *cluster,
                                json_t **associations)
{
    json_t *association;

    *associations = j_array(c);
    for (char **line = text_split(c, output, '\n'); *line; line++) {
        if (!**line)
            continue;
        if (!read_row(c, *line, &association))
            return false;
        if (text_equal(j_text(association, "user"), or_empty(user))
            && (!cluster || text_equal(j_text(association, "cluster"), cluster)))
            j_push(*associations, association);
    }
    return true;
}

bool slurm_read_job_limits(struct ctx *c, const struct slurm *slurm, const char *user, const char *account,
                           json_t **associations)
{
    const char *whose = user ? text_format(c, "users=%s", user) : text_format(c, "accounts=%s", account), *output;
    const char *cluster = NULL;

    /* Another cluster's account of the same name is not ours. A person is blocked everywhere, which also works while
     * the controller is down. */
    if (!user && !slurm_cluster_name(c, slurm, &cluster))
        return false;
    if (!slurm_run(c, slurm,
                   ARGV("sacctmgr", "-nP", "show", "associations", whose, "WOPLimits",
                        "format=Cluster,Account,User,Partition,GrpJobs,GrpSubmitJobs,MaxJobs,MaxSubmitJobs"),
                   &output))
        return false;
    return slurm_job_limits_from_text(c, output, user, cluster, associations);
}

bool slurm_set_job_limits(struct ctx *c, const struct slurm *slurm, const json_t *association)
{
    const char *user = j_text(association, "user"), *account = j_text(association, "account"), *output;
    const char *argv[16] = {"sacctmgr", "-i", "modify", *user ? "user" : "account", "where"};
    size_t count = 5;

    argv[count++] = text_format(c, "name=%s", *user ? user : account);
    argv[count++] = text_format(c, "cluster=%s", j_text(association, "cluster"));
    if (*user) {
        argv[count++] = text_format(c, "account=%s", account);
        argv[count++] = text_format(c, "partition=%s", j_text(association, "partition"));
    }
    argv[count++] = "set";
    for (size_t i = 0; i < COUNT(limits); i++) {
        const json_t *value = json_object_get(j_get(association, "limits"), limits[i]);

        if (value)
            argv[count++] = text_format(c, "%s=%" PRId64, limits[i], (int64_t)json_integer_value(value));
    }
    return slurm_run(c, slurm, argv, &output);
}

bool slurm_cancel_jobs_of(struct ctx *c, const struct slurm *slurm, const char *user, const char *account,
                          bool spares_waiting)
{
    /* scancel takes one state at a time. Those that wait go first, so that none starts in another's place. */
    static const char *const states[] = {"--state=PENDING", "--state=RUNNING", "--state=SUSPENDED"};
    const char *in_account = account ? text_format(c, "--account=%s", account) : NULL, *output;

    for (size_t i = spares_waiting; i < COUNT(states); i++)
        if (!slurm_run(c, slurm, ARGV("scancel", "--quiet", text_format(c, "--user=%s", user), states[i], in_account),
                       &output))
            return false;
    return true;
}
