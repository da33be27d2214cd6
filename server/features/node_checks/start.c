#include "server/features/node_checks/checks.h"

#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/core/mirror/nodes.h"
#include "server/features/submit/submit.h"
#include "slurm/directives.h"
#include "slurm/shell.h"

#include <sys/param.h>

/* The sums of the time-outs in the script. */
enum { BASE_MINUTES = 2, RDMA_MINUTES = 5, NCCL_MINUTES = 21 };

struct node_check_config node_check_config;

static bool setting_percent(struct ctx *c, const char *value, void *target)
{
    return setting_count(c, value, target) && (*(int64_t *)target < 100 || fail(c, E_INVALID, "must be from 1 to 99"));
}

const struct setting node_check_settings[] = {
    {"node_checks", "nccl_program", setting_text, (void *)&node_check_config.nccl_program, "all_reduce_perf"},
    {"node_checks", "mpi", setting_text, (void *)&node_check_config.mpi, "pmix"},
    {"node_checks", "rdma_interface", setting_text, (void *)&node_check_config.rdma_interface, ""},
    {"node_checks", "slow_percent", setting_percent, &node_check_config.slow_percent, "80"},
    {0},
};

/* The chosen nodes, as Slurm has them. */
struct chosen {
    json_t *names, *gpus, *partitions; /* the partitions that hold them all */
    int64_t gpu_count, cpus;
};

/* The `type` and `count` that a check's verdicts expect of the node. */
static json_t *gpus_of(struct ctx *c, const struct cluster_node *node)
{
    json_t *types = j_array(c);

    EACH (gpus, node->gpus)
        j_push(types, gpus->type);
    return OBJECT(c, {"type", J(j_join(c, types, "+"))}, {"count", J(node_gpu_count(node, ""))});
}

static bool add_node(struct ctx *c, const struct cluster_node *node, const struct check_order *order,
                     struct chosen *chosen)
{
    const char *name = node->name, *first = json_string_value(json_array_get(chosen->names, 0));
    json_t *gpus = gpus_of(c, node);

    if (!j_int(gpus, "count"))
        return fail_field(c, "nodes", "%s has no GPUs.", name);
    if (!node->is_available && !*order->reservation)
        return fail_field(c, "nodes", "%s is %s, so Slurm starts no job on it. Resume it within a reservation.", name,
                          text_lower(c, node->state));
    if (first && j_int(gpus, "count") != chosen->gpu_count)
        return fail_field(c, "nodes", "%s and %s have different numbers of GPUs. Check them apart.", first, name);
    if (first && !text_equal(j_text(gpus, "type"), j_text(json_object_get(chosen->gpus, first), "type")))
        return fail_field(c, "nodes", "%s and %s have different types of GPU. Check them apart.", first, name);
    if (!first)
        json_array_extend(chosen->partitions, node->partitions);
    for (size_t i = json_array_size(chosen->partitions); i--;)
        if (!j_includes(node->partitions, json_string_value(json_array_get(chosen->partitions, i))))
            json_array_remove(chosen->partitions, i);
    chosen->gpu_count = j_int(gpus, "count");
    chosen->cpus = MIN(chosen->cpus, node->cpus);
    j_push(chosen->names, name);
    j_set(chosen->gpus, name, gpus);
    return json_array_size(chosen->partitions)
        || fail_field(c, "nodes", "No partition holds %s%s.", name, first ? " and the other nodes that you chose" : "");
}

static bool choose_nodes(struct ctx *c, const struct check_order *order, struct chosen *chosen)
{
    struct cluster_nodes nodes;
    json_t *each;
    size_t i;

    *chosen = (struct chosen){j_array(c), j_object(c), j_array(c), 0, INT64_MAX};
    if (!json_array_size(order->nodes) || json_array_size(order->nodes) > MAX_CHECKED_NODES)
        return fail_field(c, "nodes", "Choose from 1 to %d nodes.", MAX_CHECKED_NODES);
    if (!cluster_nodes(c, "", &nodes))
        return false;
    EACH (node, nodes)
        if (j_includes(order->nodes, node->name) && !add_node(c, node, order, chosen))
            return false;
    json_array_foreach (order->nodes, i, each)
        if (!j_includes(chosen->names, json_string_value(each)))
            return fail_field(c, "nodes", "There is no node called %.60s.", json_string_value(each));
    return true;
}

static bool write_script(struct ctx *c, const struct check_order *order, const struct chosen *chosen,
                         const char **script)
{
    const char *partition = json_string_value(json_array_get(chosen->partitions, 0));
    struct buffer text = buffer_new(c);
    struct cluster_partitions partitions;

    if (!cluster_partitions(c, "", &partitions))
        return false;
    if (default_partition(partitions) && j_includes(chosen->partitions, default_partition(partitions)->name))
        partition = default_partition(partitions)->name;
    buffer_format(&text,
                  "#!/bin/bash\n#SBATCH --job-name=node-check --output=node-check-%%j.out --no-requeue --no-kill\n"
                  "#SBATCH --exclusive --mem=0 --ntasks-per-node=1 --nodes=%zu --gpus-per-node=%" PRId64 " --time=%d\n",
                  json_array_size(chosen->names), chosen->gpu_count,
                  BASE_MINUTES + j_includes(order->tests, "rdma") * RDMA_MINUTES
                      + j_includes(order->tests, "nccl") * NCCL_MINUTES);
    buffer_add(&text, directives_write(c, "nodelist", j_join(c, chosen->names, ",")));
    buffer_add(&text, directives_write(c, "partition", partition));
    buffer_add(&text, directives_write(c, "comment", text_format(c, "Started by the admin %s", c->actor.name)));
    if (*order->reservation)
        buffer_add(&text, directives_write(c, "reservation", order->reservation));
    /* Two CPUs for each GPU: one to drive it, and one for its network. */
    buffer_format(&text, "tests=%s gpus=%" PRId64 " cpus=%" PRId64 " nccl_program=%s mpi=%s rdma_interface=%s\n%s",
                  j_join(c, order->tests, ","), chosen->gpu_count, MIN(2 * chosen->gpu_count, chosen->cpus),
                  shell_quote(c, node_check_config.nccl_program), shell_quote(c, node_check_config.mpi),
                  shell_quote(c, node_check_config.rdma_interface),
                  strchr(built_in_script("node_checks/job.sh"), '\n') + 1);
    *script = text.data;
    return true;
}

static bool check_tests(struct ctx *c, const json_t *tests, size_t node_count)
{
    json_t *each;
    size_t i;

    json_array_foreach (tests, i, each)
        if (!text_has_word("gpus rdma nccl", json_string_value(each)) || i >= 3)
            return fail_field(c, "tests", "The tests are gpus, rdma and nccl.");
    if (node_count < 2 && !j_includes(tests, "gpus") && !j_includes(tests, "nccl") && j_includes(tests, "rdma"))
        return fail_field(c, "tests", "An RDMA ping needs two nodes.");
    return json_array_size(tests) || fail_field(c, "tests", "Choose at least one test.");
}

static bool find_runner(struct ctx *c, const char *username, struct person *runner)
{
    if (!*username)
        return fail_field(c, "user", "This login has no account on the cluster. Name a user to run the job as.");
    if (!people_named(c, username, runner))
        return invalid_if_not_found(c, "user");
    return (runner->home && text_equal(runner->state, "active"))
        || fail_field(c, "user", "%s has no active account on the cluster.", runner->username);
}

static bool submit_as(struct ctx *c, const struct person *runner, struct submission *submission)
{
    struct actor admin = c->actor;

    c->actor = (struct actor){runner->id, runner->username, admin.address};
    bool ok = jobs_submit(c, submission);
    c->actor = admin;
    if (!ok && text_equal(c->error.field, "script")) { /* the admin has not seen it */
        c->error.field = NULL;
        reword(c, "%s", text_starts(c->error.message, "Line ") ? strchr(c->error.message, ':') + 2 : c->error.message);
    } else if (!ok && text_equal(c->error.field, "group")) {
        reword(c, "%s is not in %s.", runner->username, *submission->group ? "that group" : "any group");
    }
    return ok;
}

/* A form that is sent twice gives the same job, and so the same check. */
static bool record(struct ctx *c, const struct check_order *order, const struct chosen *chosen,
                   const struct person *runner, int64_t job_id, int64_t *id)
{
    return db_one(c,
                  "SELECT id FROM (SELECT * FROM node_check ORDER BY id DESC LIMIT 20) WHERE job_id = :job_id"
                  " AND runner_id = :id AND created_at > :now - 86400",
                  IN(job_id, runner->id), OUT(id))
        || (recover_from(c, E_NOT_FOUND)
            && db_one(
                c,
                "INSERT INTO node_check (person_id, runner_id, job_id, nodes_json, tests_json, gpus_json, state,"
                " created_at) VALUES (:me, :id, :job_id, :names, :tests, :gpus, 'queued', :now) RETURNING id",
                IN(runner->id, job_id, j_dump(c, chosen->names), j_dump(c, order->tests), j_dump(c, chosen->gpus)),
                OUT(id))
            && audit(c, "node_check.started", text_format(c, "job %" PRId64, job_id),
                     text_format(c, "as %s on %s", runner->username, j_join(c, chosen->names, ","))));
}

bool node_check_start(struct ctx *c, const struct check_order *order, int64_t *id)
{
    struct submission submission = {.group = order->group, .skips_setup = true, .once = order->once};
    struct person runner;
    struct chosen chosen;

    return choose_nodes(c, order, &chosen) && check_tests(c, order->tests, json_array_size(chosen.names))
        && find_runner(c, order->user, &runner)
        && write_script(c, order, &chosen, &submission.script)
        /* First, so that the admin is on record even if Slurm's answer is lost. */
        && audit(c, "node_check.asked_for", runner.username, j_join(c, chosen.names, ","))
        && submit_as(c, &runner, &submission) && tx_begin(c)
        && tx_end(c, record(c, order, &chosen, &runner, submission.job_id, id));
}

bool node_check_usual_user(struct ctx *c, const char **user)
{
    return db_one(c,
                  "SELECT coalesce((SELECT username FROM person WHERE id = :me AND uid IS NOT NULL),"
                  " (SELECT username FROM node_check JOIN person ON person.id = runner_id"
                  " ORDER BY node_check.id DESC LIMIT 1), '')",
                  IN(), OUT(user));
}
