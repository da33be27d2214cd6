/* The snapshots that `gate submit --sync` leaves in a person's home. The agent reads them as that person each time;
 * the portal keeps nothing of them, and removes none by itself. */
#include "agent/client.h"
#include "base/clock.h"
#include "base/size.h"
#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/core/http/transfer.h"
#include "server/core/mirror/jobs.h"
#include "server/core/mirror/mirror.h"
#include "server/core/portal/feature.h"
#include "server/features/files/files.h"

#include <sys/param.h>

#define PAGE "/storage/snapshots"
/* So long after it was made, a snapshot without a job is taken to be about to get one. */
#define SUBMITTING_SECONDS (10 * MINUTE)

enum { LISTED = 51, MAX_SELECTED = 100, HASH_LENGTH = 9 };

/* At each sign of life from the agent. */
static bool check_may_go_on(struct ctx *c, void *request, struct bytes nothing)
{
    return request_poll(c, request, NULL, 0, 0);
}

static bool find_root(struct ctx *c, const char **root)
{
    struct person me;

    if (!people_me_on_cluster(c, &me))
        return false;
    *root = CONCAT(c, me.home, "/gate");
    return true;
}

static bool ask(struct ctx *c, struct request *r, const char *verb, const char *root, json_t *arguments,
                json_t **result)
{
    j_set(arguments, "user", c->actor.name);
    j_set(arguments, "path", root);
    wait_begin(c);
    return wait_end(c, agent_stream(c, verb, arguments, (struct sink){check_may_go_on, r}, result));
}

static const char *last_part(const char *id)
{
    return strrchr(id, '/') ? strrchr(id, '/') + 1 : id;
}

/* By a snapshot's last part: the job that has not ended, or else the latest, as `id` and `is_live`. */
static bool find_jobs(struct ctx *c, const json_t *ids, json_t **jobs)
{
    json_t *names = j_array(c), *rows, *each;
    size_t i;

    json_array_foreach (ids, i, each)
        j_push(names, last_part(json_string_value(each)));
    if (!db_rows(c, "SELECT * FROM snapshot_job ORDER BY is_live, submitted", IN(j_dump(c, names)), &rows))
        return false;
    *jobs = j_object(c);
    json_array_foreach (rows, i, each)
        j_set(*jobs, j_text(each, "snapshot"), each);
    return true;
}

static bool is_being_submitted(const json_t *job, const json_t *found)
{
    return !job && clock_now() - j_int(found, "made") < SUBMITTING_SECONDS;
}

static bool describe_job(struct ctx *c, const json_t *found, json_t **value)
{
    struct job job;

    *value = json_null();
    if (!found)
        return true;
    if (!job_find(c, j_text(found, "id"), &job))
        return recover_from(c, E_NOT_FOUND);
    *value = OBJECT(c, {"id", J(job.label)}, {"name", J(job.name)}, {"state", J(job.state)});
    return true;
}

/* Turns what the agent found into a row. */
static bool complete(struct ctx *c, const char *root, const json_t *jobs, json_t *item)
{
    const char *id = j_text(item, "id");
    const json_t *found = json_object_get(jobs, last_part(id));
    bool is_known = j_bool(item, "has_marker") && !j_text(item, "problem");
    int64_t made = j_int(item, "made");
    json_t *job;

    if (!describe_job(c, found, &job))
        return false;
    j_set(item, "project", text_from(c, id, strcspn(id, "/") - HASH_LENGTH));
    j_set(item, "path", CONCAT(c, root, "/", id));
    j_set(item, "created_at", clock_rfc3339(c, made));
    j_set(item, "age_seconds", MAX(clock_now() - made, 0) / MINUTE * MINUTE);
    j_set(item, "has_results", is_known ? json_boolean(j_int(item, "result_files")) : json_null());
    j_set(item, "job", job);
    j_set(item, "is_in_use", (bool)(j_bool(found, "is_live") || is_being_submitted(found, item)));
    json_object_del(item, "made");
    json_object_del(item, "has_marker");
    return true;
}

static bool list_snapshots(struct ctx *c, struct request *r)
{
    json_t *found, *jobs, *item, *ids = j_array(c);
    int64_t offset = 0;
    const char *root;
    size_t i;

    if (!input_int(r, "cursor", &offset) || !find_root(c, &root)
        || !ask(c, r, "snapshots.list", root, OBJECT(c, {"offset", J(offset)}, {"count", J(LISTED)}), &found))
        return false;

    json_t *items = j_get(found, "items");
    json_array_foreach (items, i, item)
        j_push(ids, j_text(item, "id"));
    if (!find_jobs(c, ids, &jobs))
        return false;
    json_array_foreach (items, i, item) {
        if (!complete(c, root, jobs, item))
            return false;
        j_set(item, "cursor", MAX(offset, 0) + (int64_t)i + 1);
    }
    j_set(r->view, "total", j_int(found, "total"));
    return reply_list(r, table_of_objects(c, items));
}

static bool check_is_removable(struct ctx *c, struct request *r, const char *root, const json_t *jobs, const char *id,
                               const char *results)
{
    const json_t *job = json_object_get(jobs, last_part(id));
    json_t *found;

    if (j_bool(job, "is_live"))
        return fail(c, E_CONFLICT, "Job %s has not ended, and works in %s. Wait for it, or cancel it.",
                    j_text(job, "id"), id);
    return ask(c, r, "snapshots.remove", root,
               OBJECT(c, {"id", J(id)}, {"results", J(results)}, {"only_checks", J(YES)}), &found)
        && (!is_being_submitted(job, found)
            || fail(c, E_CONFLICT, "%s is less than %s old, and its job may be on its way.", id,
                    clock_duration(c, SUBMITTING_SECONDS)));
}

static bool input_removal(struct ctx *c, struct request *r, json_t **ids, const char **results)
{
    json_t *given, *id;
    size_t i;

    if (!input_list(r, "ids", &given) || !input_line(r, "results", OPTIONAL, 10, results))
        return false;
    if (json_array_size(given) < 1 || json_array_size(given) > MAX_SELECTED)
        return fail_field(c, "ids", "Choose from 1 to %d snapshots.", MAX_SELECTED);
    *ids = j_array(c);
    json_array_foreach (given, i, id)
        if (!j_includes(*ids, json_string_value(id)))
            j_push(*ids, id);
    return !**results || text_equal(*results, "keep") || text_equal(*results, "delete")
        || fail_field(c, "results", "Results must be keep or delete.");
}

static const char *word_outcome(struct ctx *c, int64_t removed, int64_t kept, int64_t freed_bytes)
{
    return text_format(c, "Removed %s%s. That freed %s.", text_count(c, removed, "snapshot"),
                       kept ? text_format(c, ", and left the results of %" PRId64 " more", kept) : "",
                       size_format(c, freed_bytes));
}

/* Removes none unless all may go. Only a mirror that is up to date can say that no job needs them. */
static bool remove_snapshots(struct ctx *c, struct request *r)
{
    int64_t removed = 0, kept = 0, freed_bytes = 0;
    const char *root, *results;
    json_t *ids, *id, *jobs, *outcome;
    size_t i;

    if (!find_root(c, &root) || !input_removal(c, r, &ids, &results) || !mirror_require_cluster(c))
        return false;
    wait_begin(c);
    mirror_catch_up();
    if (!wait_end(c, true) || !find_jobs(c, ids, &jobs))
        return false;
    json_array_foreach (ids, i, id)
        if (!check_is_removable(c, r, root, jobs, json_string_value(id), results))
            return false;

    json_array_foreach (ids, i, id) {
        if (!ask(c, r, "snapshots.remove", root, OBJECT(c, {"id", J(id)}, {"results", J(results)}), &outcome))
            return reword(c, "%s Then: %s", word_outcome(c, removed, kept, freed_bytes), c->error.message);
        ++*(j_bool(outcome, "is_gone") ? &removed : &kept);
        freed_bytes += j_int(outcome, "freed_bytes");
    }
    return reply_value(r, OBJECT(c, {"removed", J(removed)}, {"kept", J(kept)}, {"freed_bytes", J(freed_bytes)}))
        && reply_done(r, PAGE, word_outcome(c, removed, kept, freed_bytes));
}

static const struct route routes[] = {
    {GET, "/storage/snapshots", SIGNED_IN, list_snapshots, "snapshots/index", .scope = &files_scope, .pool = LONG},
    {POST, "/storage/snapshots/remove", SIGNED_IN, remove_snapshots, .form = PAGE, .scope = &files_scope, .pool = LONG},
    {0},
};

const struct feature snapshots_feature = {.routes = routes};
