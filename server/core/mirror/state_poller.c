/* Each round reads the cheap list of states, and fetches singly the jobs whose state changed. What is too much for one
 * round is left to the queue poller. That list has no reasons for waiting, so each round also rereads one pending job.
 */
#include "server/core/mirror/cluster.h"

#include "server/core/mirror/store.h"
#include "server/core/portal/events.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Slurm sends an array whole, with a record for each task that has started. */
enum { MAX_SINGLE_READS = 40, TASKS_PER_ROUND = 1000 };
/* Single reads are slow while slurmrestd writes the whole list. New jobs then yield to the next round's changes. */
enum { NEW_JOBS_MS = 400, RECENT_ROUND_MS = 10000 };

/* Each maps the id of a job or array to a number. */
struct census {
    json_t *digests;   /* of its states */
    json_t *started;   /* for an array, how many of its tasks have */
    json_t *awaited;   /* 1, if someone waits for it */
    json_t *cancelled; /* 1, if it is a plain job and that is its state */
    int64_t tasks_read, round;
};

static bool add_to_census(struct ctx *c, json_t *item, void *state)
{
    const struct census *census = state;
    const char *label = or_empty(j_text(item, "job_id")), *base = text_from(c, label, strspn(label, DIGITS));
    uint64_t hash = text_hash(CONCAT(c, label, " ", j_join(c, j_get(item, "state"), ",")));

    j_set(census->digests, base, (int64_t)(hash + (uint64_t)j_int(census->digests, base)));
    if (text_equal(label, base) && json_array_size(j_get(item, "state")) == 1
        && j_includes(j_get(item, "state"), "CANCELLED"))
        j_set(census->cancelled, base, (int64_t)1);
    if (strchr(label, '_') && !j_includes(j_get(item, "state"), "PENDING"))
        j_set(census->started, base, j_int(census->started, base) + 1);
    return true;
}

/* Counts an array's started tasks against what a round may read. */
static bool can_afford(struct ctx *c, struct census *census, int64_t id)
{
    int64_t total = census->tasks_read + j_int(census->started, text_of_int(c, id));

    if (total <= TASKS_PER_ROUND)
        census->tasks_read = total;
    return total <= TASKS_PER_ROUND;
}

/* Most pressing first: what someone waits for, then changes of state, then new jobs from the newest. */
static json_t *changed_ids(struct ctx *c, struct cluster *cluster, const struct census *census)
{
    json_t *changed = j_array(c), *added = j_array(c), *digest;
    const char *id;

    for (size_t slot = 0; slot < WANTED_SLOTS; slot++) {
        int64_t awaited = atomic_exchange(&cluster->states.wanted[slot], 0);

        if (awaited) {
            j_push(changed, awaited);
            j_set(census->awaited, text_of_int(c, awaited), (int64_t)1);
        }
    }
    json_object_foreach (census->digests, id, digest) {
        const json_t *known = json_object_get(cluster->states.known_digests, id);

        if (*id && !json_equal(digest, known) && !json_object_get(census->awaited, id))
            j_push(known ? changed : added, strtoll(id, NULL, 10));
    }
    for (size_t i = json_array_size(added); i > 0; i--)
        j_push(changed, json_array_get(added, i - 1));
    return changed;
}

static bool read_changed(struct ctx *c, struct cluster *cluster, struct census *census, json_t *ids)
{
    int64_t deadline_ms = clock_monotonic_ms() + NEW_JOBS_MS;
    json_t *id;
    size_t i;

    json_array_foreach (ids, i, id) {
        const char *key = text_of_int(c, json_integer_value(id));
        bool can_wait = !json_object_get(cluster->states.known_digests, key) && !json_object_get(census->awaited, key);

        if (i >= MAX_SINGLE_READS || !can_afford(c, census, json_integer_value(id)))
            cluster->queue.is_urged = true;
        else if (can_wait && clock_monotonic_ms() > deadline_ms)
            json_object_del(census->digests, key); /* so it is new again in the next round */
        else if (!mirror_refresh(c, cluster, json_integer_value(id)))
            return false;
    }
    return true;
}

static int64_t take_watched(struct cluster *cluster)
{
    int64_t id = 0;

    for (size_t tries = 0; tries < WANTED_SLOTS && !id; tries++)
        id = atomic_exchange(&cluster->states.watched[++cluster->states.watched_slot % WANTED_SLOTS], 0);
    return id;
}

/* One call, however many people are looking: a job that is looked at, or else one too new to have a reason, or else
 * the one that has gone unread the longest. */
static bool reread_one(struct ctx *c, struct cluster *cluster, struct census *census)
{
    int64_t id = take_watched(cluster);

    if (!id
        && !db_one(c,
                   "SELECT base_id FROM job INDEXED BY job_waiting WHERE state = 'PENDING' AND NOT is_lost"
                   " ORDER BY reason = 'None' AND submitted_at > unixepoch() - 60 DESC, seen_round LIMIT 1",
                   IN(), OUT(&id)))
        return recover_from(c, E_NOT_FOUND);
    return !can_afford(c, census, id) || mirror_refresh(c, cluster, id);
}

/* Of more changes than a round can fetch, a cancelled job's needs no more than its state and the time. That is now, if
 * the last round was just before. The whole list soon brings Slurm's own, or else accounting does, by the digest of 0.
 */
static bool note_cancelled(struct ctx *c, struct cluster *cluster, const struct census *census, const json_t *changed)
{
    json_t *ids = j_array(c), *id;
    size_t i;

    if (json_array_size(changed) <= MAX_SINGLE_READS
        || clock_monotonic_ms() - cluster->states.read_ms > RECENT_ROUND_MS)
        return true;
    json_array_foreach (changed, i, id)
        if (json_object_get(census->cancelled, text_of_int(c, json_integer_value(id))))
            j_push(ids, id);
    return db_run(
        c,
        "UPDATE job INDEXED BY job_live SET state = 'CANCELLED', is_over = 1, is_lost = 0, ended_at = unixepoch(), expected_at = NULL,"
        " ends_by_at = NULL, digest = 0, seen_round = :round WHERE NOT is_over AND base_id IN (SELECT value FROM json_each(:ids))"
        " AND NOT is_array AND part < 0 AND NOT is_replaced AND paused_at IS NULL AND seen_round < :round",
        IN(census->round, j_dump(c, ids)));
}

static bool follow_states(struct ctx *c, struct cluster *cluster, struct census *census)
{
    json_t *changed = changed_ids(c, cluster, census);

    if (!note_cancelled(c, cluster, census, changed) || !read_changed(c, cluster, census, changed)
        || !reread_one(c, cluster, census)) {
        recover(c); /* an outage shows in the next round's states */
        cluster->queue.is_urged = true;
    }
    if (json_array_size(changed)) {
        cluster->queue.needs_ranking = true;
        events_jobs_changed();
    }
    cluster->states.read_ms = clock_monotonic_ms();
    json_object_clear(cluster->states.known_digests);
    return json_object_update(cluster->states.known_digests, census->digests) == 0;
}

bool poll_states(struct ctx *c, void *state)
{
    struct cluster *cluster = state;
    struct census census = {j_object(c), j_object(c), j_object(c), j_object(c), .round = ++cluster->last_round};
    struct slurm_read read = {OBJECT(c, {"what", J("job_states")}), "jobs", add_to_census, &census};

    c->db = cluster->state_poller.mirror;
    bool ok = mirror_read(c, &read);
    if (ok)
        cluster->queue.is_alone = read.is_unsupported;
    else
        cluster->queue.is_urged = true;
    return read.is_unsupported || mirror_note_contact(c, cluster, ok && follow_states(c, cluster, &census));
}
