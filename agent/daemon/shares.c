/* Verbs for fair-share: reading it, and setting the shares, GPU limit and budget of a managed group. */
#include "agent/daemon/managed.h"
#include "agent/daemon/operator.h"
#include "agent/daemon/record.h"
#include "agent/daemon/verbs.h"
#include "slurm/association_limits.h"
#include "slurm/priority.h"

static const struct bound {
    const char *key;
    int64_t least, most;
} bounds[] = {
    {"shares", 1, MAX_SHARES},
    {"base_shares", 1, MAX_SHARES},
    {"gpu_limit", NO_LIMIT, MAX_GPU_LIMIT},
    {"budget_minutes", NO_LIMIT, MAX_BUDGET_MINUTES},
};

static bool stream_shares(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    return slurm_stream_shares(c, slurm, call_sink(call));
}

bool verb_shares_read(struct ctx *c, struct call *call)
{
    return as_operator(c, call, stream_shares);
}

static bool fetch_settings(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    json_t *settings;

    return slurm_priority_settings(c, slurm, &settings) && json_object_update(call->result, settings) == 0;
}

bool verb_shares_settings(struct ctx *c, struct call *call)
{
    return as_operator(c, call, fetch_settings);
}

static bool check_group(struct ctx *c, const struct call *call)
{
    const char *name;

    return call_name(c, call, "group", &name) && managed_account(c, name);
}

static bool fetch_limits(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    json_t *limits;

    return slurm_read_association_limits(c, slurm, j_text(call->arguments, "group"), &limits)
        && json_object_update(call->result, limits) == 0;
}

bool verb_limits_read(struct ctx *c, struct call *call)
{
    return check_group(c, call) && as_operator(c, call, fetch_limits);
}

static bool change_limits(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    return slurm_change_association_limits(c, slurm, j_text(call->arguments, "group"), call->arguments);
}

/* A boost is on record for as long as it may be in force, so that a restore that has lost it can still end it. */
static bool change_and_record(struct ctx *c, struct call *call)
{
    const char *group = j_text(call->arguments, "group");
    int64_t base = j_int(call->arguments, "base_shares"), written = j_int(call->arguments, "shares");

    if (base)
        return record_write_json(c, RAISED_SHARES, group, OBJECT(c, {"base", J(base)}, {"written", J(written)}))
            && as_operator(c, call, change_limits);
    return as_operator(c, call, change_limits) && record_remove(c, RAISED_SHARES, group);
}

bool verb_limits_set(struct ctx *c, struct call *call)
{
    for (const struct bound *bound = bounds; bound < bounds + COUNT(bounds); bound++) {
        json_t *value = j_get(call->arguments, bound->key);
        int64_t number = json_integer_value(value);

        if (value && !(json_is_integer(value) && number >= bound->least && number <= bound->most))
            return refuse(c, "%s must be a whole number from %" PRId64 " to %" PRId64 ".", bound->key, bound->least,
                          bound->most);
    }
    return check_group(c, call) && change_and_record(c, call);
}
