#include "slurm/blocks.h"

#include "base/process.h"
#include "slurm/accounts.h"
#include "slurm/association_limits.h"
#include "slurm/commands.h"
#include "slurm/control.h"

#define COLUMNS                                                                                                        \
    "Cluster,Account,User,Partition,GrpJobs,GrpSubmitJobs,MaxJobs,MaxSubmitJobs,GrpTRES,MaxTRES,GrpTRESRunMins"

static const char *const names[] = {"cluster", "account", "user", "partition"};

/* A QOS overrides each limit of an association that it sets itself, so a block uses many. None of them stops a job that
 * is running. */
static const struct limit {
    const char *name; /* as sacctmgr takes it, before "=0" */
    size_t column;
} limits[] = {
    {"GrpJobs", 4},
    {"GrpSubmitJobs", 5},
    {"MaxJobs", 6},
    {"MaxSubmitJobs", 7},
    {"GrpTRES=cpu", 8},
    {"GrpTRES=node", 8},
    {"MaxTRES=cpu", 9},
    {"MaxTRES=node", 9},
    {"GrpTRESRunMins=cpu", 10},
    {"GrpTRESRunMins=node", 10},
};

/* A cell holds one number, or a list such as cpu=4,node=1. */
static bool read_limit(struct ctx *c, const struct limit *limit, const char *cell, int64_t *value)
{
    const char *tres = strchr(limit->name, '=');

    *value = -1;
    if (!tres)
        return !*cell || text_to_int(cell, value);

    const char *start = text_format(c, "%s=", tres + 1);
    for (char **part = text_split(c, cell, ','); *part; part++)
        if (text_starts(*part, start))
            return text_to_int(*part + strlen(start), value);
    return true;
}

static bool read_row(struct ctx *c, const char *line, json_t **association)
{
    char **cells = text_split(c, line, '|');
    json_t *values = j_object(c);
    size_t count = 0;
    int64_t value;

    while (cells[count])
        count++;
    *association = OBJECT(c, {"limits", J(values)});
    for (const struct limit *limit = limits; limit < limits + COUNT(limits); limit++) {
        if (limit->column >= count || !read_limit(c, limit, cells[limit->column], &value))
            return fail(c, E_UNAVAILABLE, "sacctmgr printed a line that is no association: %.200s", line);
        j_set(values, limit->name, value);
    }
    for (size_t i = 0; i < COUNT(names); i++)
        j_set(*association, names[i], cells[i]);
    return true;
}

static bool is_zero(const json_t *limit)
{
    const json_t *number = j_bool(limit, "set") && !j_bool(limit, "infinite") ? j_get(limit, "number") : limit;

    return json_is_integer(number) && json_integer_value(number) == 0;
}

bool slurm_is_blocked(const json_t *association)
{
    const json_t *tres;
    size_t i;

    json_array_foreach (j_get(association, "max.tres.total"), i, tres)
        if (text_equal(j_text(tres, "type"), "node") && is_zero(j_get(tres, "count")))
            return is_zero(j_get(association, "max.jobs.per.count"));
    return false;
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
        if (text_equal(slurm_user_in(c, association), or_empty(user))
            && text_equal(j_text(association, "cluster"), cluster))
            j_push(*associations, association);
    }
    return true;
}

bool slurm_read_job_limits(struct ctx *c, const struct slurm *slurm, const char *user, const char *account,
                           json_t **associations)
{
    const char *whose = user ? text_format(c, "users=%s", user) : text_format(c, "accounts=%s", account), *output;
    return slurm_run(c, slurm,
                     ARGV("sacctmgr", "-nP", "show", "associations", text_format(c, "cluster=%s", slurm->cluster),
                          whose, "WOPLimits", text_format(c, "format=%s", COLUMNS)),
                     &output)
        && slurm_job_limits_from_text(c, output, user, slurm->cluster, associations);
}

static bool set_some_limits(struct ctx *c, const struct slurm *slurm, const json_t *association, bool are_of_tres)
{
    const char *user = j_text(association, "user"), *account = j_text(association, "account"), *output;
    const char *argv[11 + COUNT(limits)] = {"sacctmgr", "-i", "modify", *user ? "user" : "account", "where"};
    size_t count = 5;

    argv[count++] = text_format(c, "name=%s", *user ? user : account);
    argv[count++] = text_format(c, "cluster=%s", j_text(association, "cluster"));
    if (*user) {
        argv[count++] = text_format(c, "account=%s", account);
        argv[count++] = text_format(c, "partition=%s", j_text(association, "partition"));
    }
    argv[count++] = "set";

    size_t first_limit = count;
    for (size_t i = 0; i < COUNT(limits); i++) {
        const json_t *value = json_object_get(j_get(association, "limits"), limits[i].name);

        if (value && (strchr(limits[i].name, '=') != NULL) == are_of_tres)
            argv[count++] = text_format(c, "%s=%" PRId64, limits[i].name, (int64_t)json_integer_value(value));
    }
    return count == first_limit || slurm_run(c, slurm, argv, &output);
}

/* When a TRES limit changes, slurmctld checks each pending job again. If it then finds a submit limit of 0, a job that
 * its owner held becomes one that only an admin can release. So TRES limits change only while those are not 0. */
bool slurm_set_job_limits(struct ctx *c, const struct slurm *slurm, const json_t *association)
{
    bool is_blocking = true;
    const json_t *value;
    const char *name;

    json_object_foreach (j_get(association, "limits"), name, value)
        is_blocking = is_blocking && json_integer_value(value) == 0;
    return set_some_limits(c, slurm, association, is_blocking) && set_some_limits(c, slurm, association, !is_blocking);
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

bool slurm_cancel_job_of(struct ctx *c, const struct slurm *slurm, const char *user, const char *label)
{
    const char *output;

    return slurm_run(c, slurm, ARGV("scancel", "--quiet", text_format(c, "--user=%s", user), label), &output);
}
