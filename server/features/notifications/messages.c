/* What was sent, and what was not. No list shows a body, which may hold a secret link or a log. */
#include "server/features/notifications/handlers.h"

#include "db/db.h"
#include "server/core/messages/outbox.h"

/* The cause of a mail's failure names its address, so an alias hides that too. */
bool list_my_messages(struct ctx *c, struct request *r)
{
    int64_t before;
    struct table rows;

    return input_cursor(r, &before)
        && db_table(c,
                    "SELECT id AS cursor, id, channel, subject, job_user, created_at, sent_at, state,"
                    " coalesce(alias, recipient) AS recipient, iif(alias IS NULL OR cause IS NULL"
                    " OR channel <> 'email', cause, 'The mail was not sent.') AS cause FROM delivery"
                    " WHERE (reader_id = :me OR job_user = (SELECT username FROM my_cluster_name)) AND"
                    " cursor < ?" LIST_ORDER,
                    IN(before), &rows)
        && reply_list(r, rows);
}

bool list_deliveries(struct ctx *c, struct request *r)
{
    const char *state;
    int64_t before;
    struct table rows;

    if (!input_line(r, "state", OPTIONAL, 20, &state) || !input_cursor(r, &before))
        return false;
    if (*state && !text_has_word("waiting failed sent", state))
        return fail_field(c, "state", "State must be waiting, failed or sent.");
    j_set(r->view, "filter", state);
    return db_table(c,
                    "SELECT id AS cursor, id, channel, subject, job_user, created_at, sent_at, state, recipient,"
                    " cause FROM delivery WHERE cursor < :before AND :state IN ('', iif(state IN ('pending',"
                    " 'retrying'), 'waiting', state))" LIST_ORDER,
                    IN(before, state), &rows)
        && reply_list(r, rows);
}

bool retry_delivery(struct ctx *c, struct request *r)
{
    int64_t id;

    return path_int(r, "id", &id) && outbox_retry(c, id) && reply_done(r, "/deliveries", "Trying again.");
}
