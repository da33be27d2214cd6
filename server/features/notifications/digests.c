/* An array is told of as a whole: its start, perhaps one warning on the way, and how its tasks ended. */
#include "server/features/notifications/workers.h"

#include "db/db.h"
#include "server/core/http/site.h"
#include "server/features/notifications/budget.h"
#include "server/features/notifications/routing.h"
#include "server/features/notifications/wording.h"

#include <sys/param.h>

enum { LULL_SECONDS = 2, FIRST_PATIENCE_SECONDS = 10, TASKS_IN_TITLE = 10, TASKS_IN_LINE = 100 };
enum { SUMMARY_DIGESTS = 2000 };

enum verdict { WAIT, SO_FAR, FINAL };

/* Each message makes the next one wait four times as long, so that stragglers cannot cause many. */
static enum verdict judge(const json_t *digest)
{
    int64_t quiet = j_int(digest, "quiet_seconds"), told = j_int(digest, "told_count");
    int64_t patience = (int64_t)FIRST_PATIENCE_SECONDS << 2 * MIN(told, 6);
    bool is_live = j_bool(digest, "is_live"), is_counted = j_bool(digest, "is_counted");
    bool has_only_warned = told == 1 && j_bool(digest, "is_troubled");

    if (!is_live && (is_counted || j_bool(digest, "is_mirrored")))
        return quiet >= (!told || has_only_warned || is_counted ? LULL_SECONDS : patience) ? FINAL : WAIT;
    /* Slurm says that it is over, but the mirror is not keeping up. */
    if (is_counted || j_bool(digest, "is_summed_up"))
        return quiet >= MAX(patience, 30) ? FINAL : WAIT;
    if (!told && j_bool(digest, "is_troubled"))
        return SO_FAR;
    return !is_live && j_bool(digest, "has_news") && quiet >= patience ? SO_FAR : WAIT;
}

static const char *unaccounted(struct ctx *c, const json_t *digest, const json_t *totals, enum verdict verdict)
{
    int64_t missing = j_int(digest, "task_count") - j_int(digest, "ended_count");
    int64_t unstarted = j_int(totals, "unstarted");

    if (verdict == FINAL && unstarted)
        return text_format(c, "%s cancelled before starting", text_number(c, MAX(missing, unstarted)));
    return missing > 0 ? text_format(c, "%s %s", text_number(c, missing), verdict == FINAL ? "not reported" : "to go")
                       : NULL;
}

/* "1,998 completed, 2 failed: 17, 1203" */
static const char *tally(struct ctx *c, const json_t *totals, const json_t *failed, const char *rest)
{
    json_t *parts = j_array(c);

    j_push(parts, text_format(c, "%s completed", text_number(c, j_int(totals, "completed"))));
    if (j_int(totals, "cancelled"))
        j_push(parts, text_format(c, "%s cancelled", text_number(c, j_int(totals, "cancelled"))));
    if (rest)
        j_push(parts, rest);
    if (json_array_size(failed))
        j_push(parts, text_format(c, "%s failed: %s", text_number(c, (int64_t)json_array_size(failed)),
                                  word_some(c, failed, TASKS_IN_TITLE)));
    return j_join(c, parts, ", ");
}

/* A line for each way in which tasks went wrong. */
static bool add_troubles(struct ctx *c, const json_t *digest, struct card *card)
{
    json_t *troubles, *trouble;
    size_t i;

    if (!db_rows(c,
                 "SELECT what, state, json_group_array(label) AS labels_json FROM (SELECT DISTINCT task, label,"
                 " state, CASE WHEN state <> 'FAILED' THEN state WHEN signal THEN 'Ended by signal ' || signal"
                 " ELSE 'Failed with exit code ' || exit_code END AS what FROM last_task_end"
                 " WHERE state NOT IN ('COMPLETED', 'CANCELLED') UNION SELECT task, label, '', CASE kind"
                 " WHEN 'requeue' THEN 'Requeued' WHEN 'invalid_dependency' THEN 'Cannot start for a dependency'"
                 " ELSE 'Warned of the time limit' END FROM job_event WHERE array_id = :array_id"
                 " AND kind NOT IN ('start', 'end', 'stage_out') ORDER BY task) GROUP BY what"
                 " ORDER BY count(*) DESC LIMIT 20",
                 IN(j_int(digest, "array_id")), &troubles))
        return false;
    json_array_foreach (troubles, i, trouble) {
        j_push(card->lines, text_format(c, "%s: %s", j_text(trouble, "what"),
                                        word_some(c, j_get(trouble, "labels"), TASKS_IN_LINE)));
        json_array_extend(card->remarks, word_hints(c, trouble));
    }
    return true;
}

static bool word_outcome(struct ctx *c, const json_t *digest, enum verdict verdict, struct card *card)
{
    json_t *totals, *failed;

    if (!db_row(c,
                "SELECT sum(state = 'COMPLETED') AS completed, sum(state = 'CANCELLED') AS cancelled,"
                " sum(run_seconds) AS run_seconds, sum(run_seconds * (SELECT gpus FROM mirror.job"
                " WHERE job.label = ends.label ORDER BY submitted_at DESC)) AS gpu_seconds, (SELECT iif(is_over,"
                " task_count, 0) FROM mirror.job WHERE label = CAST(:base_id AS TEXT) AND is_array"
                " ORDER BY submitted_at DESC) AS unstarted FROM last_task_end ends",
                IN(j_int(digest, "base_id"), j_int(digest, "array_id")), &totals)
        || !db_column(c,
                      "SELECT CAST(task AS TEXT) FROM last_task_end"
                      " WHERE state NOT IN ('COMPLETED', 'CANCELLED') ORDER BY task",
                      IN(j_int(digest, "array_id")), &failed))
        return false;
    card->title = text_format(c, "%s %s: %s", card->title, verdict == FINAL ? "ended" : "so far",
                              tally(c, totals, failed, unaccounted(c, digest, totals, verdict)));
    card->lead = verdict == FINAL ? NULL : "Another message follows when the whole array has ended.";
    card_add_fact(c, card, "Run time",
                  text_format(c, "%s over all tasks", clock_duration(c, j_int(totals, "run_seconds"))));
    if (json_is_integer(j_get(totals, "gpu_seconds")))
        card_add_fact(c, card, "GPU-hours", word_gpu_hours(c, j_int(totals, "gpu_seconds")));
    return add_troubles(c, digest, card);
}

static enum verdict verdict_on(const json_t *digest)
{
    return j_bool(digest, "is_start") ? FINAL : judge(digest);
}

/* Also keeps in the digest what a summary would say of it. */
static bool word_digest(struct ctx *c, json_t *digest, struct card *card)
{
    enum verdict verdict = verdict_on(digest);
    bool is_start = j_bool(digest, "is_start");

    *card = card_new(c);
    card->title = text_format(c, "Job array %" PRId64 " (%s)%s", j_int(digest, "base_id"),
                              word_name(c, j_text(digest, "name")), is_start ? " started" : "");
    card->url = site_link(c, "/jobs?user=%s", url_encode(c, j_text(digest, "username")));
    card->url_label = "Open the jobs";
    if (j_int(digest, "task_count"))
        card_add_fact(c, card, "Tasks", text_number(c, j_int(digest, "task_count")));
    if (!is_start && !word_outcome(c, digest, verdict, card))
        return false;

    bool has_troubles = json_array_size(card->lines);
    const char *verb = is_start ? "started" : verdict == FINAL ? "ended" : "still going";
    j_set(digest, "title", card->title);
    j_set(digest, "has_troubles", has_troubles);
    j_set(digest, "verb", text_format(c, "%s%s", verb, has_troubles ? " with problems" : ""));
    return true;
}

/* One message for these digests, which are due and share their user and destination. */
static bool send_together(struct ctx *c, const json_t *digests, const char *kind)
{
    json_t *first = json_array_get(digests, 0), *digest;
    struct card card = card_new(c);
    int64_t message_id;
    size_t i;

    json_array_foreach (digests, i, digest)
        if (!word_digest(c, digest, &card))
            return false;
    if (json_array_size(digests) > 1)
        card = word_array_burst(c, digests);
    json_array_extend(card.remarks, word_notes(c, digests));
    if (!route_to(c, j_text(first, "destination"), j_text(first, "username"), kind, &card, &message_id))
        return false;
    json_array_foreach (digests, i, digest)
        if (!db_run(c,
                    "UPDATE digest SET is_open = :is_open, told_count = told_count + 1, told_at = :now,"
                    " message_id = :message_id WHERE id = :id",
                    IN(NAMED(is_open, verdict_on(digest) == SO_FAR), message_id, j_int(digest, "id"))))
            return false;
    return true;
}

/* An array of which no task is known is told of like one job, which is how the mirror sees one that never started. */
static bool send_as_one_job(struct ctx *c, const json_t *digest)
{
    return db_run(c,
                  "INSERT OR IGNORE INTO notice (event_id, destination, note) SELECT id, :destination, :note"
                  " FROM job_event WHERE label = CAST(:base_id AS TEXT) AND kind = 'end' AND username = :username"
                  " ORDER BY id DESC LIMIT 1",
                  IN(j_text(digest, "destination"), j_text(digest, "note"), j_int(digest, "base_id"),
                     j_text(digest, "username")))
        && db_run(c, "UPDATE digest SET is_open = 0 WHERE id = ?", IN(j_int(digest, "id")));
}

/* Sends a digest that is due, or with `summary` leaves it there. */
static bool serve_digest(struct ctx *c, json_t *digest, json_t *summary)
{
    enum verdict verdict = verdict_on(digest);
    json_t *batch = summary ? summary : j_array(c);

    if (verdict == WAIT)
        return true;
    if (verdict == FINAL && !j_bool(digest, "is_start") && !j_int(digest, "ended_count"))
        return send_as_one_job(c, digest);
    j_push(batch, digest);
    return summary || send_together(c, batch, "job");
}

/* Reads them again, since a task may have ended before the transaction began. */
static bool send_due(struct ctx *c, const json_t *ids, enum pace pace)
{
    json_t *summary = pace == PACE_SUMMARY ? j_array(c) : NULL, *digests, *digest;
    size_t i;

    if (!db_rows(c,
                 "SELECT * FROM open_digest WHERE id IN (SELECT value FROM json_each(:ids)) ORDER BY id"
                 " LIMIT :summary_digests",
                 IN(j_dump(c, ids), SUMMARY_DIGESTS), &digests))
        return false;
    json_array_foreach (digests, i, digest)
        if (!serve_digest(c, digest, summary))
            return false;
    return !json_array_size(summary) || send_together(c, summary, "array_summary");
}

static bool serve_queue(struct ctx *c, const json_t *queue)
{
    enum pace pace;

    return budget_pace(c, queue, "array_summary", &pace)
        && (pace == PACE_HOLD || (tx_begin(c) && tx_end(c, send_due(c, j_get(queue, "ids"), pace))));
}

/* The first digest that is due from a user to a destination stands for their queue. */
static void enqueue(struct ctx *c, json_t *queues, json_t *digest)
{
    const char *key = text_format(c, "%s %s", j_text(digest, "destination"), j_text(digest, "username"));
    json_t *queue = json_object_get(queues, key);

    if (!queue) {
        queue = digest;
        j_set(queue, "ids", j_array(c));
        j_set(queues, key, queue);
    }
    j_push(j_get(queue, "ids"), j_int(digest, "id"));
    j_set(queue, "count", (int64_t)json_array_size(j_get(queue, "ids")));
    j_set(queue, "newest", MAX(j_int(queue, "newest"), j_int(digest, "newest")));
}

bool compose_digests(struct ctx *c)
{
    json_t *queues = j_object(c), *digests, *each;
    const char *key;
    size_t i;

    if (!db_rows(c, "SELECT * FROM open_digest ORDER BY id", IN(), &digests))
        return false;
    json_array_foreach (digests, i, each)
        if (verdict_on(each) != WAIT)
            enqueue(c, queues, each);
    json_object_foreach (queues, key, each) {
        struct ctx step = ctx_child(c);

        if (!ctx_return(c, &step, serve_queue(&step, each)))
            return false;
    }
    return true;
}
