#include "server/core/mirror/store.h"

#include "agent/client.h"
#include "base/hostlist.h"
#include "base/log.h"
#include "server/core/http/site.h"
#include "server/core/portal/portal.h"
#include "slurm/splitter.h"

#include <stdatomic.h>

enum { BATCH_JOBS = 64 };

struct batch {
    struct ctx memory;
    struct slurm_job jobs[BATCH_JOBS];
    size_t count;
    int64_t round; /* 0: from accounting */
    bool is_backfill, is_look_up;
    const char *label;       /* of the one job or array that is read, or NULL */
    json_t *long_task_lists; /* once they have been asked for */
    struct ctx *reading;
};

bool mirror_start(struct ctx *c, struct cluster *cluster)
{
    int64_t round;

    /* Beyond every round of an earlier start, without searching the finished runs. */
    if (!db_one(c, "SELECT max(unixepoch() * 1000, coalesce(max(seen_round), 0)) FROM mirror.job WHERE NOT is_over",
                IN(), OUT(&round)))
        return false;
    cluster->last_round = round;
    return true;
}

bool mirror_connect(struct ctx *c, struct db **mirror)
{
    struct db *portal_db = c->db;
    bool ok =
        db_open(c, portal.mirror_path, false) && db_enlarge_cache(c) && db_script(c, "PRAGMA synchronous = NORMAL");

    *mirror = c->db;
    c->db = portal_db;
    return ok;
}

bool mirror_read(struct ctx *c, struct slurm_read *read)
{
    struct ctx step = ctx_child(c);
    struct splitter *splitter = splitter_new(&step, read->key, read->each, read->state);
    json_t *result;
    bool ok =
        agent_stream(&step, read->verb ? read->verb : "slurm.read", read->arguments, splitter_sink(splitter), &result);

    read->is_unsupported = ok && j_bool(result, "is_unsupported");
    return ctx_return(c, &step, ok && (read->is_unsupported || splitter_finish(&step, splitter)));
}

bool mirror_read_whole(struct ctx *c, json_t *arguments, json_t **value)
{
    struct buffer data = buffer_new(c);

    return agent_stream(c, "slurm.read", arguments, sink_into(&data), NULL) && j_parse(c, buffer_bytes(&data), value);
}

/* A job with shards holds a part of a GPU, which only its node can tell. */
static bool find_gpu_types(struct ctx *c, const struct slurm_job *job, const char **types)
{
    *types = or_empty(job->resources.gpu_types);
    return !job->resources.shards || job->resources.gpus || !job->started_at
        || db_one(c,
                  "SELECT json_array(json_array(node_json ->> '$.gpus[0].type',"
                  " :shards / (node_json ->> 'shards_per_gpu'))) FROM node WHERE node_json ->> 'shards_per_gpu'"
                  " ORDER BY name = :name DESC LIMIT 1",
                  IN((double)job->resources.shards,
                     NAMED(name, json_string_value(json_array_get(hostlist_expand(c, job->nodes), 0)))),
                  OUT(types))
        || recover_from(c, E_NOT_FOUND);
}

/* Accounting has fewer fields than the controller, and leaves the others as they are. */
bool mirror_store(struct ctx *c, const struct slurm_job *job, int64_t round, bool is_backfill)
{
    const char *gpu_types;

    return find_gpu_types(c, job, &gpu_types)
        && db_run(
               c,
               "INSERT INTO job (cluster, job_id, submitted_at, base_id, label, name, username, account,"
               " partition, state, reason, is_over, exit_code, signal, nodes, node_count, cpus, gpus,"
               " memory_bytes, limit_seconds, started_at, ended_at, folder, output_path, error_path, qos,"
               " comment, extra, restarts, dependency, failed_node, priority, eligible_at, expected_at,"
               " is_array, tasks, task_count, seen_round, is_backfill, gpu_types, gpu_detail,"
               " suspended_seconds, part, is_resized, is_batch, shards, paused_at, ends_by_at, output_glob,"
               " error_glob, digest) VALUES (:cluster, :id, :submitted_at, :base_id, :label, :name, :user, :account,"
               " :partition, :state, :reason, :is_over, nullif(:exit_code, -1), nullif(:signal, -1),"
               " :job_nodes, :resources_nodes, :cpus, :gpus, :memory_bytes, nullif(:limit_seconds, 0),"
               " nullif(:started_at, 0), nullif(:ended_at, 0), :folder, :output_path, :error_path, :qos,"
               " :comment, :extra, :restarts, :dependency, :failed_node, :priority, nullif(:eligible_at, 0),"
               " nullif(:expected_at, 0), :is_array, :tasks, max(:task_count, 1), :round, :is_backfill,"
               " :gpu_types, :gpu_detail, :suspended_seconds, :part, :is_resized, :is_batch, :shards,"
               " nullif(:paused_at, 0), nullif(:ends_by_at, 0), :output_glob, :error_glob, digest_of_values_but('round'))"
               " ON CONFLICT DO UPDATE SET digest = excluded.digest, base_id = excluded.base_id, part = excluded.part,"
               " paused_at = excluded.paused_at, shards = max(shards, excluded.shards),"
               " ends_by_at = excluded.ends_by_at, label = excluded.label, state = excluded.state,"
               " reason = excluded.reason, is_over = excluded.is_over, exit_code = excluded.exit_code,"
               " signal = excluded.signal, nodes = excluded.nodes, node_count = excluded.node_count,"
               " cpus = excluded.cpus, gpus = excluded.gpus, memory_bytes = excluded.memory_bytes,"
               " started_at = excluded.started_at, ended_at = excluded.ended_at,"
               " failed_node = excluded.failed_node, expected_at = excluded.expected_at,"
               " tasks = excluded.tasks, task_count = excluded.task_count, is_lost = 0,"
               " gpu_detail = excluded.gpu_detail, gpu_types = iif(excluded.gpu_types = ''"
               " AND excluded.gpus = gpus, gpu_types, excluded.gpu_types), suspended_seconds = iif(is_measured,"
               " suspended_seconds, excluded.suspended_seconds), account = excluded.account,"
               " partition = excluded.partition, eligible_at = excluded.eligible_at,"
               " limit_seconds = coalesce(excluded.limit_seconds, iif(:round, NULL, limit_seconds)),"
               " name = iif(:round, excluded.name, name), folder = iif(:round, excluded.folder, folder),"
               " output_path = iif(:round, excluded.output_path, output_path), error_path = iif(:round,"
               " excluded.error_path, error_path), output_glob = iif(:round, excluded.output_glob,"
               " output_glob), error_glob = iif(:round, excluded.error_glob, error_glob), qos = iif(:round,"
               " excluded.qos, qos), comment = iif(:round, excluded.comment, comment), extra = iif(:round,"
               " excluded.extra, extra), restarts = iif(:round, excluded.restarts, restarts),"
               " dependency = iif(:round, excluded.dependency, dependency), priority = iif(:round,"
               " excluded.priority, priority), seen_round = iif(:round, :round, seen_round)"
               " WHERE iif(:round, seen_round <= :round AND (is_lost OR digest IS NOT excluded.digest), is_lost OR digest = 0 OR state = 'UNKNOWN' OR (state IN ('REQUEUED',"
               " 'RESIZING') AND ended_at IS NULL))",
               IN(job->cluster, job->id, job->submitted_at, job->base_id, job->label, job->name, job->user,
                  job->account, job->partition, job->state, job->reason, job->is_over, job->exit_code, job->signal,
                  job->nodes, job->resources.nodes, job->resources.cpus, job->resources.gpus,
                  job->resources.memory_bytes, job->limit_seconds, job->started_at, job->ended_at, job->folder,
                  job->output_path, job->error_path, job->qos, job->comment, job->extra, job->restarts, job->dependency,
                  job->failed_node, job->priority, job->eligible_at, job->expected_at, job->is_array, job->tasks,
                  NAMED(task_count, slurm_count_tasks(job->tasks)), round, is_backfill, gpu_types,
                  or_empty(job->gpu_detail), job->suspended_seconds, job->part, job->is_resized, job->is_batch,
                  job->resources.shards, job->paused_at, job->ends_by_at, or_empty(job->output_glob),
                  or_empty(job->error_glob)))
        && db_run_quietly(
               c,
               "UPDATE job SET seen_round = :round WHERE cluster = :cluster AND job_id = :id AND submitted_at = :submitted_at AND seen_round < :round",
               IN(round, job->cluster, job->id, job->submitted_at));
}

/* A look-up gives every run of a job, even those that were summed and then deleted for their age. */
bool mirror_store_looked_up(struct ctx *c, const struct slurm_job *job)
{
    bool was_pruned;

    return db_one(c,
                  "SELECT :ended_at BETWEEN 1 AND pruned_until AND NOT EXISTS (SELECT 1 FROM job"
                  " WHERE cluster = :cluster AND job_id = :id AND submitted_at = :submitted_at) FROM usage_state",
                  IN(job->ended_at, job->cluster, job->id, job->submitted_at), OUT(&was_pruned))
        && (was_pruned || mirror_store(c, job, 0, false));
}

static bool store_all(struct ctx *c, const struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        if (!(batch->is_look_up ? mirror_store_looked_up(c, &batch->jobs[i])
                                : mirror_store(c, &batch->jobs[i], batch->round, batch->is_backfill)))
            return false;
    return true;
}

static bool flush(struct ctx *c, struct batch *batch)
{
    bool ok = !batch->count || (tx_begin(c) && tx_end(c, store_all(c, batch)));

    arena_release(&batch->memory.arena);
    batch->count = 0;
    return ok;
}

/* Without squeue the list stays short, and so does the count of tasks. */
static void complete_tasks(struct batch *batch, struct slurm_job *job)
{
    struct ctx *c = batch->reading;

    if (!strstr(job->tasks, "..."))
        return;
    if (!batch->long_task_lists
        && !mirror_read_whole(c, OBJECT(c, {"what", J("long_task_lists")}, {"job", J(batch->label)}),
                              &batch->long_task_lists)) {
        recover(c);
        batch->long_task_lists = j_object(c);
    }
    const char *whole = j_text(batch->long_task_lists, text_of_int(c, job->id));
    job->tasks = whole ? whole : job->tasks;
}

static bool add_job(struct ctx *c, json_t *item, void *state)
{
    struct batch *batch = state;
    struct ctx *memory = &batch->memory;

    j_own(memory, json_incref(item)); /* the job points into it */
    struct slurm_job job =
        batch->round ? slurm_job_from_controller(memory, item) : slurm_job_from_accounting(memory, item);
    complete_tasks(batch, &job);
    batch->jobs[batch->count] = job;
    if (batch->round || job.is_over)
        batch->count++;
    else
        return flush(c, batch);
    return batch->count < BATCH_JOBS || flush(c, batch);
}

static bool read_jobs(struct ctx *c, json_t *arguments, int64_t round, bool is_backfill)
{
    struct ctx step = ctx_child(c);
    struct batch *batch = NEW(&step, struct batch, 1);

    batch->round = round;
    batch->reading = &step;
    batch->label = text_equal(j_text(arguments, "what"), "job") ? j_text(arguments, "job") : NULL;
    batch->is_backfill = is_backfill;
    batch->is_look_up = text_equal(j_text(arguments, "what"), "past_job");
    bool ok = mirror_read(&step, &(struct slurm_read){arguments, "jobs", add_job, batch}) && flush(&step, batch);
    ctx_close(&batch->memory);
    return ctx_return(c, &step, ok);
}

bool mirror_refresh(struct ctx *c, struct cluster *cluster, int64_t base_id)
{
    json_t *arguments = OBJECT(c, {"what", J(base_id ? "job" : "jobs")}, {"job", J(text_of_int(c, base_id))});
    int64_t round = ++cluster->last_round;

    if (!read_jobs(c, arguments, round, false) && !(base_id && recover_from(c, E_NOT_FOUND)))
        return false;
    return base_id ? db_run(c,
                            "UPDATE job SET is_lost = 1, seen_round = :round WHERE NOT is_over AND seen_round < :round"
                            " AND base_id = :base_id",
                            IN(round, base_id))
                   : db_run(c,
                            "UPDATE job INDEXED BY job_live SET is_lost = 1, seen_round = :round"
                            " WHERE NOT is_over AND seen_round < :round",
                            IN(round));
}

bool mirror_import(struct ctx *c, json_t *arguments, bool is_backfill)
{
    return read_jobs(c, arguments, 0, is_backfill);
}

bool mirror_replace(struct ctx *c, const char *name, const char *text, bool (*replace)(struct ctx *c, const char *text))
{
    int64_t digest = (int64_t)text_hash(text);
    bool is_same;

    return db_one(c, "SELECT count(*) FROM stored WHERE name = :name AND digest = :digest", IN(name, digest),
                  OUT(&is_same))
        && (is_same
            || (tx_begin(c)
                && tx_end(c, replace(c, text)
                                 && db_run(c, "REPLACE INTO stored VALUES (:name, :digest)", IN(name, digest)))));
}

bool mirror_rank(struct ctx *c)
{
    if (site.is_partial)
        return true;
    return db_run(c,
                  "UPDATE job SET ahead = line.ahead FROM (SELECT id, sum(task_count) OVER (PARTITION BY partition"
                  " ORDER BY priority DESC, base_id, job_id) - task_count AS ahead FROM job INDEXED BY job_waiting"
                  " WHERE state = 'PENDING' AND reason IN ('None', 'Priority', 'Resources') AND NOT is_lost) AS line"
                  " WHERE job.id = line.id AND job.ahead IS NOT line.ahead",
                  IN());
}

bool mirror_note_contact(struct ctx *c, struct cluster *cluster, bool is_answered)
{
    const char *error = is_answered ? NULL : recover(c).message;
    bool was_failing = atomic_exchange(&cluster->is_unreachable, !is_answered);

    if (error && !was_failing)
        log_warning("Cannot read the cluster: %s", error);
    if (!error && was_failing)
        log_info("The cluster answers again");
    /* Pages show the time only once it is long past. */
    return db_run(
               c,
               "UPDATE contact SET error = :error, read_at = iif(:error IS NULL, :now, read_at) WHERE error IS NOT :error OR (:error IS NULL AND read_at < :now - 20)",
               IN(error))
        && db_run_quietly(c, "UPDATE contact SET read_at = :now WHERE error IS NULL AND read_at IS NOT :now", IN());
}
