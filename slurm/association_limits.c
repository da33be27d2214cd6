#include "slurm/association_limits.h"

#include "base/process.h"
#include "slurm/accounts.h"
#include "slurm/commands.h"
#include "slurm/control.h"
#include "slurm/priority.h"
#include "slurm/v38.h"

static const struct field {
    const char *key;
    const char *path;       /* of its list of TRES in an association */
    const char *assignment; /* for sacctmgr */
} fields[] = {
    {"shares", NULL, "Fairshare"},
    {"gpu_limit", "max.tres.total", "GrpTRES=gres/gpu"},
    {"budget_minutes", "max.tres.group.minutes", "GrpTRESMins=gres/gpu"},
};

static bool find_association(struct ctx *c, const struct slurm *slurm, const char *account, json_t **association)
{
    json_t *associations;
    size_t i;

    if (!slurm_list_associations(c, slurm, "account", account, &associations))
        return false;
    json_array_foreach (associations, i, *association)
        if (text_is_empty(j_text(*association, "user")) && text_equal(j_text(*association, "account"), account))
            return true;
    return fail(c, E_UNAVAILABLE, "Slurm has no account called %s.", account);
}

static json_t *gpu_entry(const json_t *list)
{
    json_t *entry;
    size_t i;

    json_array_foreach (list, i, entry)
        if (text_equal(j_text(entry, "type"), "gres") && text_equal(j_text(entry, "name"), "gpu"))
            return entry;
    return NULL;
}

static int64_t present(const json_t *association, const struct field *field)
{
    if (!field->path)
        return j_int(association, "shares_raw") == INT32_MAX ? SHARES_OF_PARENT : j_int(association, "shares_raw");

    json_t *entry = gpu_entry(j_get(association, field->path));
    return entry && j_int(entry, "count") >= 0 ? j_int(entry, "count") : NO_LIMIT;
}

static bool differs(const json_t *association, const json_t *changes, const struct field *field)
{
    return j_get(changes, field->key) && j_int(changes, field->key) != present(association, field);
}

static bool is_as_asked(const json_t *association, const json_t *changes)
{
    for (const struct field *field = fields; field < fields + COUNT(fields); field++)
        if (differs(association, changes, field))
            return false;
    return true;
}

json_t *slurm_association_limits_of(struct ctx *c, const json_t *association)
{
    json_t *limits = j_object(c);

    for (const struct field *field = fields; field < fields + COUNT(fields); field++)
        j_set(limits, field->key, present(association, field));
    return limits;
}

bool slurm_read_association_limits(struct ctx *c, const struct slurm *slurm, const char *account, json_t **limits)
{
    json_t *association;

    if (!find_association(c, slurm, account, &association))
        return false;
    *limits = slurm_association_limits_of(c, association);
    return true;
}

static bool change_by_command(struct ctx *c, const struct slurm *slurm, const json_t *association,
                              const json_t *changes)
{
    const char *argv[9 + COUNT(fields)] = {"sacctmgr",
                                           "-i",
                                           "modify",
                                           "account",
                                           "where",
                                           text_format(c, "name=%s", j_text(association, "account")),
                                           text_format(c, "cluster=%s", j_text(association, "cluster")),
                                           "set"};
    const char **next = argv + 8, *output;

    for (const struct field *field = fields; field < fields + COUNT(fields); field++)
        if (differs(association, changes, field))
            *next++ = text_format(c, "%s=%" PRId64, field->assignment, j_int(changes, field->key));
    return slurm_run(c, slurm, argv, &output);
}

/* REST erases each TRES limit that is left out, so all of them go back. Other limits that are left out stay. */
static bool change_by_rest(struct ctx *c, const struct slurm *slurm, const json_t *association, const json_t *changes)
{
    json_t *edit = OBJECT(c, {"account", J(j_text(association, "account"))}, {"user", J("")},
                          {"cluster", J(j_text(association, "cluster"))},
                          {"max", J(OBJECT(c, {"tres", J(j_get(association, "max.tres"))}))});
    json_t *edits = j_array(c);

    for (const struct field *field = fields; field < fields + COUNT(fields); field++) {
        if (!differs(association, changes, field))
            continue;
        json_t *value = j_get(changes, field->key), *list = field->path ? j_get(edit, field->path) : NULL;
        if (!field->path)
            j_set(edit, "shares_raw", value);
        else if (gpu_entry(list))
            j_set(gpu_entry(list), "count", value);
        else
            j_push(list, OBJECT(c, {"type", J("gres")}, {"name", J("gpu")}, {"count", J(value)}));
    }
    j_push(edits, edit);
    return slurm_call(c, slurm, "POST", "slurmdb/associations", OBJECT(c, {"associations", J(edits)}), NULL);
}

/* sacctmgr comes first because it alone touches nothing else: REST turns the QOS and the TRES limits that an account
 * inherits into its own, and an edit through v0.0.38 can kill slurmrestd. */
bool slurm_change_association_limits(struct ctx *c, const struct slurm *slurm, const char *account,
                                     const json_t *changes)
{
    json_t *association;

    if (!find_association(c, slurm, account, &association))
        return false;
    if (is_as_asked(association, changes))
        return true;
    if (!change_by_command(c, slurm, association, changes)) {
        if (is_v38(slurm))
            return false;
        recover(c);
        if (!change_by_rest(c, slurm, association, changes))
            return false;
    }
    if (!find_association(c, slurm, account, &association))
        return false;
    return is_as_asked(association, changes)
        || fail(c, E_UNAVAILABLE, "Slurm accepted the change to the account %s, but does not show it.", account);
}
