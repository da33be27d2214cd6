#include "server/features/submit/limits.h"

#include "base/clock.h"
#include "base/size.h"
#include "server/core/accounts/people.h"
#include "server/core/mirror/associations.h"
#include "server/core/mirror/mirror.h"
#include "slurm/limits.h"

#include <math.h>

static const char *amount_in_words(struct ctx *c, enum limit_unit unit, int64_t amount)
{
    static const char *const nouns[] = {
        [LIMIT_GPUS] = "GPU", [LIMIT_CPUS] = "CPU", [LIMIT_NODES] = "node", [LIMIT_JOBS] = "running job"};

    if (unit == LIMIT_MEMORY)
        return CONCAT(c, size_format_binary(c, amount), " of memory");
    if (unit == LIMIT_TIME)
        return clock_duration(c, amount);
    if (unit == LIMIT_GPU_TIME)
        return text_format(c, "A budget of %.10g GPU-hours", floor((double)amount * 10 / HOUR) / 10);
    return text_count(c, amount, nouns[unit]);
}

static const char *whose(struct ctx *c, const struct limit_kind *kind, const struct held_limit *limit)
{
    if (kind->reach == PER_JOB)
        return "each job";
    if (kind->reach == PER_USER || limit->is_own)
        return "you";
    if (kind->reach == PER_QOS)
        return "all who use it, together";
    return slurm_limit_is_of_qos(kind) ? "each account" : text_format(c, "all of %s, together", limit->holder);
}

static json_t *describe_limits(struct ctx *c, struct held_limits limits)
{
    json_t *list = j_array(c);

    EACH (limit, limits) {
        const struct limit_kind *kind = slurm_limit_kind(limit->reason);

        j_push(list, OBJECT(c, {"reason", J(limit->reason)}, {"holder", J(limit->holder)}, {"amount", J(limit->amount)},
                            {"text", J(CONCAT(c, amount_in_words(c, kind->unit, limit->amount), " for ",
                                              whose(c, kind, limit)))}));
    }
    return list;
}

static bool describe_each_qos(struct ctx *c, const json_t *names, json_t *seen, json_t *list)
{
    struct held_limits limits;
    json_t *name;
    size_t i;

    json_array_foreach (names, i, name) {
        if (j_includes(seen, json_string_value(name)))
            continue;
        if (!qos_limits(c, json_string_value(name), &limits))
            return false;
        j_push(seen, name);
        j_push(list, OBJECT(c, {"name", J(name)}, {"limits", J(describe_limits(c, limits))}));
    }
    return true;
}

bool show_my_limits(struct ctx *c, struct request *r)
{
    json_t *accounts = j_array(c), *qos = j_array(c), *seen = j_array(c);
    struct associations associations;
    struct held_limits limits;
    struct person me;

    if (!people_me_on_cluster(c, &me))
        return false;
    mirror_await_limits();
    if (!mirror_show_contact(c, r) || !cluster_my_associations(c, &associations))
        return false;
    EACH (each, associations) {
        if (!association_limits(c, each, &limits) || !describe_each_qos(c, each->qos, seen, qos))
            return false;
        j_push(accounts,
               OBJECT(c, {"account", J(each->account)}, {"partition", J(*each->partition ? each->partition : NULL)},
                      {"is_default", J(each->is_default)}, {"qos", J(each->qos)},
                      {"default_qos", J(*each->default_qos ? each->default_qos : NULL)},
                      {"limits", J(describe_limits(c, limits))}));
    }
    return reply_value(r, OBJECT(c, {"associations", J(accounts)}, {"qos", J(qos)}));
}
