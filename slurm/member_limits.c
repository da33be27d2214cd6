#include "slurm/member_limits.h"

#include "base/names.h"
#include "base/process.h"
#include "slurm/commands.h"
#include "slurm/control.h"

#define SETTINGS                                                                                                       \
    "Fairshare,GrpJobs,GrpJobsAccrue,GrpSubmitJobs,GrpTRES,GrpTRESMins,GrpTRESRunMins,GrpWall,MaxJobs,MaxJobsAccrue,"  \
    "MaxSubmitJobs,MaxTRES,MaxTRESPerNode,MaxTRESMins,MaxWall,MinPrioThreshold,Priority,DefaultQOS"

/* Gives the cells of each of the account's associations. The first two are the user and the partition. */
static bool show(struct ctx *c, const struct slurm *slurm, const char *account, const char *columns, bool is_inherited,
                 json_t **rows)
{
    const char *output;

    if (!slurm_run(c, slurm,
                   ARGV("sacctmgr", "-nP", "show", "associations", text_format(c, "cluster=%s", slurm->cluster),
                        text_format(c, "accounts=%s", account), text_format(c, "format=User,Partition,%s", columns),
                        is_inherited ? NULL : "WOPLimits"),
                   &output))
        return false;
    *rows = j_array(c);
    for (char **line = text_split(c, output, '\n'); *line; line++) {
        json_t *cells = j_array(c);

        for (char **cell = text_split(c, *line, '|'); *cell; cell++)
            j_push(cells, json_array_size(cells) ? *cell : name_as_resolved(c, *cell));
        if (**line)
            j_push(*rows, cells);
    }
    return true;
}

static const char *cell_at(const json_t *row, size_t index)
{
    return or_empty(json_string_value(json_array_get(row, index)));
}

static const json_t *row_of(const json_t *rows, const char *user, const char *partition)
{
    const json_t *row;
    size_t i;

    json_array_foreach (rows, i, row)
        if (text_equal(cell_at(row, 0), user) && text_equal(cell_at(row, 1), partition))
            return row;
    return NULL;
}

/* sacctmgr prints `qos+=high` as if it were `qos=high`. So the list in effect is kept, if it is not the account's. */
static json_t *settings_of(struct ctx *c, const json_t *row, const json_t *qos_rows)
{
    const char *qos = cell_at(row_of(qos_rows, cell_at(row, 0), cell_at(row, 1)), 2);
    json_t *settings = j_array(c);
    size_t column = 2;

    for (char **name = text_split(c, SETTINGS, ','); *name; name++, column++)
        if (*cell_at(row, column))
            j_push(settings, text_format(c, "%s=%s", *name, cell_at(row, column)));
    if (*qos && !text_equal(qos, cell_at(row_of(qos_rows, "", ""), 2)))
        j_push(settings, text_format(c, "QOS=%s", qos));
    return settings;
}

bool slurm_read_member_limits(struct ctx *c, const struct slurm *slurm, const char *user, const char *account,
                              json_t **associations)
{
    json_t *rows, *qos_rows, *row;
    size_t i;

    if (!show(c, slurm, account, SETTINGS, false, &rows) || !show(c, slurm, account, "QOS", true, &qos_rows))
        return false;
    *associations = j_array(c);
    json_array_foreach (rows, i, row)
        if (text_equal(cell_at(row, 0), user))
            j_push(*associations,
                   OBJECT(c, {"partition", J(cell_at(row, 1))}, {"settings", J(settings_of(c, row, qos_rows))}));
    return true;
}

static bool add(struct ctx *c, const struct slurm *slurm, const char *user, const char *account,
                const json_t *association)
{
    const char *const *start =
        ARGV("sacctmgr", "-i", "add", "user", text_format(c, "name=%s", user),
             text_format(c, "cluster=%s", slurm->cluster), text_format(c, "account=%s", account));
    const json_t *settings = j_get(association, "settings");
    const char **argv = NEW(c, const char *, json_array_size(settings) + 9), **next = argv, *output;

    while (*start)
        *next++ = *start++;
    if (!text_is_empty(j_text(association, "partition")))
        *next++ = text_format(c, "partition=%s", j_text(association, "partition"));
    for (size_t i = 0; i < json_array_size(settings); i++)
        *next++ = cell_at(settings, i);
    return slurm_run(c, slurm, argv, &output);
}

bool slurm_restore_member_limits(struct ctx *c, const struct slurm *slurm, const char *user, const char *account,
                                 const json_t *associations)
{
    json_t *present, *association;
    size_t i;

    if (!show(c, slurm, account, "QOS", true, &present))
        return false;
    json_array_foreach (associations, i, association)
        if (!row_of(present, user, j_text(association, "partition")) && !add(c, slurm, user, account, association))
            return false;
    return true;
}

bool slurm_read_member_caps(struct ctx *c, const struct slurm *slurm, const char *user, const char *account,
                            json_t **caps)
{
    json_t *rows, *row;
    size_t i;

    if (!show(c, slurm, account, "GrpTRES", false, &rows))
        return false;
    *caps = j_object(c);
    json_array_foreach (rows, i, row) {
        int64_t gpus = -1;

        for (char **part = text_split(c, cell_at(row, 2), ','); *part; part++)
            if (text_starts(*part, "gres/gpu=") && !text_to_int(*part + strlen("gres/gpu="), &gpus))
                return fail(c, E_UNAVAILABLE, "sacctmgr printed a limit that is no number: %.100s", *part);
        if (text_equal(cell_at(row, 0), user))
            j_set(*caps, cell_at(row, 1), gpus);
    }
    return true;
}

bool slurm_set_member_cap(struct ctx *c, const struct slurm *slurm, const char *user, const char *account,
                          const char *partition, int64_t gpus)
{
    return slurm_run(c, slurm,
                     ARGV("sacctmgr", "-i", "modify", "user", "where", CONCAT(c, "name=", user),
                          CONCAT(c, "cluster=", slurm->cluster), CONCAT(c, "account=", account),
                          CONCAT(c, "partition=", partition), "set", text_format(c, "GrpTRES=gres/gpu=%" PRId64, gpus)),
                     NULL);
}
