/* The part of plan.h that finds out what Slurm will do with a job. */
#include "server/features/submit/plan.h"

#include "agent/client.h"
#include "base/clock.h"
#include "base/hostlist.h"
#include "db/db.h"
#include "server/core/mirror/jobs.h"
#include "server/core/mirror/mirror.h"
#include "server/features/jobs/jobs.h"
#include "slurm/submit.h"

#include <sys/param.h>

enum { TESTED_BYTES = 32 * 1024 }; /* of a script: its header, and what a site's filter is likely to look at */

bool plan_advise(struct ctx *c)
{
    static const struct {
        const char *word, *sentence;
    } fixes[] = {
        {"Invalid qos", "Name a QOS that your group has, or leave --qos out."},
        {"reservation", "Check the name in --reservation, and that it is open to you."},
        {"Invalid node name", "Check --nodelist and --exclude against the Cluster page."},
        {"job array", "The site limits an array's highest index. Use a smaller --array."},
        {"node configuration", "No node has all of it. Check the GPU type, --mem, --tmp and --constraint."},
        {"emporary disk", "Lower --tmp."},
        {"generic resource", "Check the names in --gres against the Cluster page."},
        {"dependency", "Check the job ids in --dependency."},
        {"Invalid account", "Choose another group or partition."},
    };

    for (size_t i = 0; i < COUNT(fixes); i++)
        if (strstr(c->error.message, fixes[i].word))
            return reword(c, "%s %s", c->error.message, fixes[i].sentence);
    return false;
}

/* --test-only also refuses a job that sbatch takes, and that then waits. */
static bool only_waits(const char *refusal)
{
    return strstr(refusal, "down, drained or reserved") || strstr(refusal, "nodes are busy")
        || strstr(refusal, "partition not available");
}

/* With too few nodes in service, it says what it would of a job that no node can run. */
static bool lacks_nodes_for_now(struct ctx *c, const struct plan *plan, bool *lacks)
{
    int64_t available, out;

    if (!db_one(c,
                "SELECT coalesce(sum(node_json ->> 'is_available'), 0),"
                " count(*) FILTER (WHERE NOT node_json ->> 'is_available') FROM mirror.node"
                " WHERE name IN (SELECT value FROM json_each(?))",
                IN(plan->nodes ? j_dump(c, plan->nodes) : "[]"), OUT(&available, &out)))
        return false;
    *lacks = out && available < plan->needs.nodes;
    return true;
}

bool plan_test(struct ctx *c, struct plan *plan)
{
    const char *script = plan->job.script,
               *cut = strlen(script) > TESTED_BYTES ? memrchr(script, '\n', TESTED_BYTES) : NULL;
    bool lacks_nodes = false;
    json_t *verdict;

    if (plan->is_tested)
        return true;
    if (!agent_call(
            c, "slurm.test",
            OBJECT(c, {"user", J(c->actor.name)},
                   {"script", J(cut ? text_from(c, script, (size_t)(cut - script)) : script)},
                   {"account", J(plan->is_group_chosen && !j_int(plan->job.lines, "account") ? plan->group : NULL)}),
            &verdict))
        return recover(c).code;
    const char *refusal = j_text(verdict, "refusal"), *filter = refusal ? strstr(refusal, SLURM_FILTER_REFUSAL) : NULL;
    /* The agent's sbatch may lack a plugin that the nodes have. */
    if (refusal && strstr(refusal, SLURM_UNKNOWN_OPTION))
        return true;
    plan->is_tested = true;
    plan->cpus = plan->job.next ? 0 : j_int(verdict, "cpus");
    if (!refusal)
        return true;
    if (filter)
        return fail_field(c, "script", "The site's rules refuse this job%s%.*s", filter > refusal ? ": " : ".",
                          (int)MAX(filter - refusal - 1, 0), refusal);
    if (strstr(refusal, "node configuration") && !lacks_nodes_for_now(c, plan, &lacks_nodes))
        return false;
    if (lacks_nodes)
        refusal = "Too few of the nodes that could run it are in service: the others are down or drained.";
    else if (!only_waits(refusal))
        return fail_field(c, "script", "Slurm would refuse it: %s", refusal) || plan_advise(c);
    plan->delay = "its nodes take jobs again";
    j_push(plan->job.warnings, text_format(c, "It cannot start now. %s", refusal));
    return true;
}

bool plan_default_account(struct ctx *c, const char **account)
{
    json_t *found;

    if (!agent_call(c, "slurm.read", OBJECT(c, {"what", J("default_account")}, {"user", J(c->actor.name)}), &found))
        return reword(c, "Your default account cannot be looked up just now, so choose a group. %s", c->error.message);
    *account = j_text(found, "name") ? j_text(found, "name") : *account;
    return true;
}

static bool leaves_enough_nodes(struct ctx *c, const struct plan *plan, const struct reservation *reservation)
{
    json_t *reserved = hostlist_expand(c, reservation->hostlist), *node;
    int64_t left = 0;
    size_t i;

    json_array_foreach (plan->nodes, i, node)
        left += !j_includes(reserved, json_string_value(node));
    return !reservation->has_all_nodes && (!plan->nodes || left >= plan->needs.nodes);
}

static bool warn_of_maintenance(struct ctx *c, struct plan *plan)
{
    struct reservations reservations;

    if (j_get(plan->job.options, "reservation") || j_get(plan->job.options, "begin"))
        return true;
    if (!cluster_reservations(c, &reservations))
        return false;
    EACH (each, reservations) {
        int64_t starts_in = each->starts_at - clock_now();
        bool is_in_the_way = each->is_maintenance && (!plan->limit_seconds || starts_in < plan->limit_seconds);

        if (!is_in_the_way || leaves_enough_nodes(c, plan, each))
            continue;
        const char *end = clock_duration(c, each->ends_at - clock_now());
        plan->delay = "the maintenance is over";
        j_push(plan->job.warnings,
               starts_in > 0 ? text_format(
                   c,
                   "It would run into maintenance that begins in %s, so it waits until that ends, in %s. A"
                   " shorter --time would let it start before.",
                   clock_duration(c, starts_in), end)
                             : text_format(c, "It waits for maintenance to end, in %s.", end));
        break;
    }
    return true;
}

static bool warn_of_limits(struct ctx *c, struct plan *plan)
{
    const char *qos = j_text(plan->job.options, "qos"), *sentence;
    const struct sbatch_needs *needs = &plan->needs;
    json_t *found = NULL;

    if (!qos
        && !agent_call(c, "slurm.read",
                       OBJECT(c, {"what", J("default_qos")}, {"user", J(c->actor.name)}, {"account", J(plan->group)}),
                       &found))
        recover(c);
    mirror_await_limits();
    struct job job = {
        .user = c->actor.name,
        .account = plan->group,
        .gpus = MAX(needs->gpus, plan->whole_node_gpus * needs->nodes),
        .cpus = MAX(needs->cpus, plan->cpus),
        .node_count = needs->nodes,
        .limit_seconds = j_get(plan->job.options, "time") ? plan->limit_seconds : 0,
        .partition = or_empty(plan->partition),
        .details =
            &(struct job_details){.qos = qos ? qos : j_text(found, "name"), .memory_bytes = needs->memory_mib << 20},
    };
    if (!job_explain_limit_ahead(c, &job, &sentence))
        return false;
    if (sentence) {
        plan->delay = "a limit is raised";
        j_push(plan->job.warnings, sentence);
    }
    return true;
}

bool plan_foresee(struct ctx *c, struct plan *plan)
{
    if (!plan->is_group_chosen && !plan_default_account(c, &plan->group))
        return false;
    if (plan_test(c, plan))
        return warn_of_maintenance(c, plan) && warn_of_limits(c, plan);
    /* Slurm names the kind of limit, and the mirror its amount. */
    struct error refusal = recover(c);
    size_t before = json_array_size(plan->job.warnings);
    if (strstr(refusal.message, "QOS policy") && !warn_of_limits(c, plan))
        return false;
    c->error = refusal;
    return json_array_size(plan->job.warnings) > before
        && reword(c, "%s %s", refusal.message, json_string_value(json_array_get(plan->job.warnings, before)));
}
