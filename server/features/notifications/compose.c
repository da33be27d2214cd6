/* Notices become messages: one each, or a summary when they come in a burst. */
#include "server/features/notifications/workers.h"

#include "db/db.h"
#include "server/core/messages/recipient.h"
#include "server/features/notifications/budget.h"
#include "server/features/notifications/routing.h"
#include "server/features/notifications/wording.h"

enum { SUMMARY_EVENTS = 5000 };

/* The notices of one user's jobs that wait for one destination. */
struct queue {
    struct recipient owner;
    const char *destination;
};

static bool load_ready(struct ctx *c, const struct queue *queue, json_t **events)
{
    return db_rows(c,
                   "SELECT notice_id, note, event.username, event.label, kind, event.name, event.state,"
                   " event.nodes, event.exit_code, event.signal, run_seconds, cpu_seconds, peak_memory_bytes,"
                   " log_tail, reason, gpus, cpus, memory_bytes, output_path, coalesce(limit_seconds,"
                   " iif(event.state = 'TIMEOUT', run_seconds, 0)) AS limit_seconds FROM unsent_notice event"
                   " LEFT JOIN mirror.job ON job.id = (SELECT id FROM mirror.job run WHERE run.label = event.label"
                   " AND +run.username = event.username ORDER BY submitted_at DESC LIMIT 1)"
                   " WHERE event.username = :username AND destination = :destination AND is_ready ORDER BY event.id"
                   " LIMIT :summary_events",
                   IN(queue->owner.username, queue->destination, SUMMARY_EVENTS), events);
}

static bool send_together(struct ctx *c, const struct queue *queue, const json_t *events, const char *kind)
{
    struct card card =
        json_array_size(events) > 1
            ? word_burst(c, events)
            : word_event(c, json_array_get(events, 0), recipient_has_destination(&queue->owner, queue->destination));
    json_t *ids = j_array(c), *event;
    int64_t message_id;
    size_t i;

    json_array_foreach (events, i, event)
        j_push(ids, j_int(event, "notice_id"));
    json_array_extend(card.remarks, word_notes(c, events));
    return route_to(c, queue->destination, queue->owner.username, kind, &card, &message_id)
        && db_run(c, "UPDATE notice SET message_id = :message_id WHERE id IN (SELECT value FROM json_each(:ids))",
                  IN(message_id, j_dump(c, ids)));
}

static bool send_ready(struct ctx *c, const struct queue *queue, bool is_burst)
{
    json_t *events, *event;
    size_t i;

    if (!load_ready(c, queue, &events))
        return false;
    if (is_burst)
        return !json_array_size(events) || send_together(c, queue, events, "summary");
    json_array_foreach (events, i, event) {
        json_t *alone = j_array(c);

        j_push(alone, event);
        if (!send_together(c, queue, alone, "job"))
            return false;
    }
    return true;
}

static bool serve_queue(struct ctx *c, const json_t *waiting)
{
    struct queue queue = {.destination = j_text(waiting, "destination")};
    enum pace pace;

    return budget_pace(c, waiting, "summary", &pace)
        && (pace == PACE_HOLD
            || (recipient_named(c, j_text(waiting, "username"), &queue.owner) && tx_begin(c)
                && tx_end(c, send_ready(c, &queue, pace == PACE_SUMMARY))));
}

bool compose_notices(struct ctx *c)
{
    json_t *queues, *waiting;
    size_t i;

    if (!db_rows(c,
                 "SELECT username, destination, count(*) AS count, min(due_at) AS oldest, max(due_at) AS newest"
                 " FROM unsent_notice GROUP BY username, destination HAVING max(is_ready)",
                 IN(), &queues))
        return false;
    json_array_foreach (queues, i, waiting) {
        struct ctx step = ctx_child(c);

        if (!ctx_return(c, &step, serve_queue(&step, waiting)))
            return false;
    }
    return true;
}

static bool run_stage(struct ctx *c, bool (*stage)(struct ctx *c))
{
    struct ctx step = ctx_child(c);

    return ctx_return(c, &step, stage(&step));
}

/* A stage that fails does not stop the others. */
static bool announce(struct ctx *c, void *unused)
{
    bool is_followed = run_stage(c, follow_mirror), is_digested = run_stage(c, compose_digests);

    return run_stage(c, compose_notices) && is_followed && is_digested;
}

struct worker announcer = WORKER(.round = announce, .period_ms = 250);
