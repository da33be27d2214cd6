/* Blocks associations in Slurm, and lifts the blocks. The limits that a block replaces are kept in a root-owned file,
 * so the portal can only have them put back, and never chooses one. */
#include "slurm/blocks.h"
#include "agent/daemon/managed.h"
#include "agent/daemon/operator.h"
#include "agent/daemon/record.h"
#include "agent/daemon/settings.h"
#include "agent/daemon/verbs.h"
#include "base/file.h"
#include "slurm/job.h"

struct holder {
    const char *kind; /* "user" or "group" */
    const char *records;
    const char *name;
    json_t *saved; /* the former limits, by association */
};

static bool write_saved(struct ctx *c, const struct holder *holder)
{
    return record_write_json(c, holder->records, holder->name, holder->saved);
}

/* Lists this cluster's associations. Another cluster's are listed only so that a block on record there is lifted. */
static bool list_associations(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    json_t *clusters = OBJECT(c, {slurm->cluster, J(YES)}), *all = j_array(c), *associations, *unused;
    struct slurm there = *slurm;
    const char *key;

    json_object_foreach (j_get(call->arguments, "saved"), key, unused)
        j_set(clusters, text_from(c, key, strcspn(key, "|")), YES);
    json_object_foreach (clusters, key, unused) {
        there.cluster = key;
        if (!slurm_read_job_limits(c, &there, j_text(call->arguments, "user"), j_text(call->arguments, "group"),
                                   &associations))
            return false;
        json_array_extend(all, associations);
    }
    j_set(call->result, "cluster", slurm->cluster);
    j_set(call->result, "associations", all);
    return true;
}

static bool send_changes(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    json_t *association;
    size_t i;

    json_array_foreach (call->arguments, i, association)
        if (!slurm_set_job_limits(c, slurm, association))
            return false;
    return true;
}

/* The limits to set. One that somebody changed by hand during a block counts as the one to keep. */
static json_t *plan_change(struct ctx *c, json_t *present, json_t *saved, bool is_blocked)
{
    json_t *change = j_object(c), *value;
    const char *limit;

    json_object_foreach (present, limit, value) {
        bool is_zero = json_integer_value(value) == 0;

        if (is_blocked && !is_zero) {
            j_set(saved, limit, value);
            j_set(change, limit, 0);
        } else if (!is_blocked && is_zero && json_object_get(saved, limit)) {
            j_set(change, limit, json_object_get(saved, limit));
        }
    }
    return change;
}

/* Blocks all of the holder's associations, or those in `accounts`, and lifts the block from the others. */
static bool settle_blocks(struct ctx *c, struct holder *holder, bool is_wholly_blocked, const json_t *accounts)
{
    struct call listed = {OBJECT(c, {holder->kind, J(holder->name)}), j_object(c), -1};
    struct call changes = {j_array(c), j_object(c), -1};
    json_t *lifted = j_array(c), *each;
    size_t i;

    if (!record_read_json(c, holder->records, holder->name, &holder->saved))
        return false;
    j_set(listed.arguments, "saved", holder->saved);
    if (!is_wholly_blocked && !json_array_size(accounts) && !json_object_size(holder->saved))
        return true;
    if (!as_operator(c, &listed, list_associations))
        return false;
    json_array_foreach (j_get(listed.result, "associations"), i, each) {
        const char *key =
            text_format(c, "%s|%s|%s", j_text(each, "cluster"), j_text(each, "account"), j_text(each, "partition"));
        bool is_blocked = is_wholly_blocked || j_includes(accounts, j_text(each, "account"));

        if (is_wholly_blocked && !text_equal(j_text(each, "cluster"), j_text(listed.result, "cluster")))
            continue;
        is_blocked = is_blocked && text_equal(j_text(each, "cluster"), j_text(listed.result, "cluster"));
        if (!is_blocked)
            j_push(lifted, key);
        else if (!json_object_get(holder->saved, key))
            j_set(holder->saved, key, j_object(c));
        j_set(each, "limits", plan_change(c, j_get(each, "limits"), json_object_get(holder->saved, key), is_blocked));
        if (json_object_size(j_get(each, "limits")))
            j_push(changes.arguments, each);
    }
    /* A limit is on disk before it is replaced, and until it is back. */
    if (!write_saved(c, holder) || !as_operator(c, &changes, send_changes))
        return false;
    json_array_foreach (lifted, i, each)
        json_object_del(holder->saved, json_string_value(each));
    return write_saved(c, holder);
}

bool verb_user_block(struct ctx *c, struct call *call)
{
    struct holder holder = {"user", BLOCKED_USERS};

    return call_name(c, call, "user", &holder.name) && managed_ever(c, holder.name)
        && settle_blocks(c, &holder, j_bool(call->arguments, "is_blocked"), j_get(call->arguments, "groups"));
}

bool verb_group_block(struct ctx *c, struct call *call)
{
    struct holder holder = {"group", BLOCKED_GROUPS};

    return call_name(c, call, "group", &holder.name) && managed_account(c, holder.name)
        && settle_blocks(c, &holder, j_bool(call->arguments, "is_blocked"), NULL);
}

static bool send_cancel(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    const char *label = j_text(call->arguments, "job");

    if (label)
        return (slurm_is_job_label(label) || refuse(c, "that is not a job id."))
            && slurm_cancel_job_of(c, slurm, j_text(call->arguments, "user"), label);
    return slurm_cancel_jobs_of(c, slurm, j_text(call->arguments, "user"), j_text(call->arguments, "group"),
                                j_bool(call->arguments, "spares_waiting"));
}

bool verb_user_cancel_jobs(struct ctx *c, struct call *call)
{
    const char *name, *group;

    return call_name(c, call, "user", &name) && managed_ever(c, name)
        && (!j_get(call->arguments, "group") || call_name(c, call, "group", &group))
        && as_operator(c, call, send_cancel);
}
