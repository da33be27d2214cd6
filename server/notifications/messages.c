/* What was sent, and what was not. No list shows a body, which may hold a secret link or a log. */
#include "server/notifications/handlers.h"

#include "db/db.h"
#include "server/notifications/outbox.h"

#define SELECT_MESSAGES                                                                                                    \
    "SELECT message.id AS cursor, message.id, channel, recipient, subject, job_user, created_at, sent_at,"                 \
    " iif(reader_id IS :me, NULL, alias) AS alias,"                                                                        \
    " CASE WHEN sent_at IS NOT NULL THEN 'sent' WHEN refusal IS NOT NULL OR task.state = 'failed' THEN 'failed'"           \
    "  WHEN task.error IS NOT NULL THEN 'retrying' ELSE 'pending' END AS delivery, coalesce(refusal, task.error) AS cause" \
    " FROM message LEFT JOIN task ON subject_id = message.id AND task.kind IN ('send_mail', 'send_job_mail', 'send_job_slack')"
#define COLUMNS "cursor, id, channel, subject, job_user, created_at, sent_at, delivery AS state"

/* The cause of a mail's failure names its address, so an alias hides that too. */
bool list_my_messages(struct ctx *c, struct request *r)
{
    int64_t before;
    json_t *rows;

    return input_cursor(r, &before)
        && db_rows(
               c,
               "SELECT " COLUMNS ", coalesce(alias, recipient) AS recipient,"
               " iif(alias IS NULL OR cause IS NULL OR channel <> 'email', cause, 'The mail was not sent.') AS cause"
               " FROM (" SELECT_MESSAGES " WHERE (reader_id = :me OR job_user = (SELECT username FROM person"
               " WHERE id = :me AND uid IS NOT NULL)) AND cursor < ?)" LIST_ORDER,
               IN(before), &rows)
        && reply_list(r, rows);
}

bool list_deliveries(struct ctx *c, struct request *r)
{
    const char *state;
    int64_t before;
    json_t *rows;

    if (!input_line(r, "state", OPTIONAL, 20, &state) || !input_cursor(r, &before))
        return false;
    if (*state && !text_has_word("waiting failed sent", state))
        return fail_field(c, "state", "State must be waiting, failed or sent.");
    j_set(r->view, "filter", state);
    return db_rows(c,
                   "SELECT " COLUMNS ", recipient, cause FROM (" SELECT_MESSAGES " WHERE cursor < ?)"
                   " WHERE ? IN ('', iif(state IN ('pending', 'retrying'), 'waiting', state))" LIST_ORDER,
                   IN(before, state), &rows)
        && reply_list(r, rows);
}

bool retry_delivery(struct ctx *c, struct request *r)
{
    int64_t id;

    return path_int(r, "id", &id) && outbox_retry(c, id) && reply_done(r, "/deliveries", "Trying again.");
}
