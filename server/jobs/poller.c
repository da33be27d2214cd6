/* The whole list of jobs is dear (46 MB at 10,000 jobs) and the list of their states is cheap. So each round reads
 * the states, and fetches singly the jobs whose state changed. The whole list, which alone has the reasons for
 * waiting, is read after a burst of changes, and otherwise as often as leaves slurmrestd mostly idle. */
#include "server/jobs/poller.h"

#include "agent/client.h"
#include "base/clock.h"
#include "base/log.h"
#include "db/db.h"
#include "server/jobs/mirror.h"
#include "server/portal.h"
#include "slurm/splitter.h"

#include <stdlib.h>
#include <sys/param.h>

enum { PERIOD_MS = 1000, CATCH_UP_MS = 3000, BURST_JOBS = 50, LEAST_REST_MS = 3000, REST_PER_COST = 20 };

static struct {
    struct db *mirror;
    json_t *digests; /* the id of a job or array -> a digest of its states, as last stored */
    int64_t round, whole_list_due_ms;
    bool is_failing;
} state;

static bool read_jobs(struct ctx *c, const char *what, int64_t job_id,
                      bool (*each)(struct ctx *c, json_t *item, void *state), void *argument)
{
    struct ctx step = ctx_child(c);
    struct splitter *splitter = splitter_new(&step, "jobs", each, argument);
    json_t *arguments = OBJECT(&step, {"what", J(what)}, {"job", J(text_format(&step, "%" PRId64, job_id))});

    return ctx_return(c, &step,
                      agent_stream(&step, "slurm.read", arguments, splitter_sink(splitter), NULL)
                          && splitter_finish(&step, splitter));
}

static bool add_to_digest(struct ctx *c, json_t *item, void *digests)
{
    const char *label = or_empty(j_text(item, "job_id")), *base = text_from(c, label, strspn(label, DIGITS));
    uint64_t hash = UINT64_C(14695981039346656037); /* FNV-1a */

    for (const char *at = text_format(c, "%s %s", label, j_join(c, j_get(item, "state"), ",")); *at; at++)
        hash = (hash ^ (unsigned char)*at) * UINT64_C(1099511628211);
    j_set(digests, base, (int64_t)(hash ^ (uint64_t)j_int(digests, base)));
    return true;
}

static bool store_live(struct ctx *c, json_t *item, void *unused)
{
    struct slurm_job job = slurm_job_from_controller(c, item);

    c->db = state.mirror;
    return mirror_store(c, &job, state.round);
}

static bool store_past(struct ctx *c, json_t *item, void *unused)
{
    struct slurm_job job = slurm_job_from_accounting(c, item);

    c->db = state.mirror;
    return !job.is_over || mirror_store(c, &job, state.round);
}

/* Reads one job or array, or with 0 all of them. The mirror's transaction stays open while the reply arrives, which
 * holds up nobody: it has no other writer. */
static bool refresh(struct ctx *c, int64_t base_id)
{
    struct ctx mirror = {.db = state.mirror};

    state.round++;
    bool is_begun = tx_begin(&mirror);
    bool is_read = is_begun
                && (read_jobs(c, base_id ? "job" : "jobs", base_id, store_live, NULL)
                    || (base_id && recover_from(c, E_NOT_FOUND)));
    return ctx_return(c, &mirror,
                      is_begun && tx_end(&mirror, is_read && mirror_mark_lost(&mirror, base_id, state.round)));
}

static bool refresh_all(struct ctx *c)
{
    int64_t started_ms = clock_monotonic_ms();

    if (!refresh(c, 0))
        return false;
    int64_t now_ms = clock_monotonic_ms();
    state.whole_list_due_ms = now_ms + MAX(LEAST_REST_MS, REST_PER_COST * (now_ms - started_ms));
    return true;
}

static json_t *changed_ids(struct ctx *c, json_t *digests)
{
    json_t *changed = j_array(c), *digest;
    const char *id;

    json_object_foreach (digests, id, digest)
        if (*id && !json_equal(digest, json_object_get(state.digests, id)))
            j_push(changed, strtoll(id, NULL, 10));
    return changed;
}

static bool follow_controller(struct ctx *c)
{
    json_t *digests = j_object(c), *id;
    size_t i;

    if (!read_jobs(c, "job_states", 0, add_to_digest, digests))
        return false;

    json_t *changed = changed_ids(c, digests);
    if (json_array_size(changed) > BURST_JOBS || clock_monotonic_ms() >= state.whole_list_due_ms) {
        if (!refresh_all(c))
            return false;
        json_array_clear(changed);
    }
    json_array_foreach (changed, i, id)
        if (!refresh(c, json_integer_value(id)))
            return false;
    json_object_clear(state.digests);
    return json_object_update(state.digests, digests) == 0;
}

/* The controller forgets a job minutes after it ends, so after an outage only accounting knows how it went. */
static bool settle_lost(struct ctx *c, struct ctx *mirror)
{
    json_t *ids, *id;
    size_t i;

    if (!mirror_list_lost(mirror, &ids))
        return false;
    json_array_foreach (ids, i, id) {
        if (!read_jobs(c, "past_job", json_integer_value(id), store_past, NULL) && c->error.code != E_NOT_FOUND
            && c->error.code != E_INVALID)
            break; /* accounting is down; the next round asks again */
        recover(c);
        if (!mirror_close_lost(mirror, json_integer_value(id)))
            return false;
    }
    recover(c);
    return true;
}

static bool poll_slurm(struct ctx *c, void *unused)
{
    struct ctx mirror = {.db = state.mirror};
    const char *error = follow_controller(c) ? NULL : recover(c).message;

    if (error && !state.is_failing)
        log_warning("Cannot read the cluster: %s", error);
    if (!error && state.is_failing)
        log_info("The cluster answers again");
    state.is_failing = error != NULL;
    if (error)
        state.whole_list_due_ms = 0;
    return ctx_return(c, &mirror, mirror_note_contact(&mirror, error) && (error || settle_lost(c, &mirror)));
}

struct worker poller = WORKER(.round = poll_slurm, .period_ms = PERIOD_MS);

bool poller_open(struct ctx *c)
{
    struct db *portal_db = c->db;
    bool ok = db_open(c, portal.mirror_path, false) && db_script(c, "PRAGMA synchronous = NORMAL")
           && db_one(c, "SELECT max(seen_round) FROM job WHERE NOT is_over", IN(), OUT(&state.round));

    state.mirror = c->db;
    state.digests = j_object(c);
    c->db = portal_db;
    return ok;
}

void poller_catch_up(void)
{
    worker_await_round(&poller, CATCH_UP_MS);
}
