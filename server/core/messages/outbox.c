#include "server/core/messages/outbox.h"

#include "base/crypto.h"
#include "db/audit.h"
#include "db/db.h"
#include "notify/mail.h"
#include "notify/slack.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/core/portal/events.h"
#include "server/core/portal/feature.h"

#include <sys/param.h>

const char *destination_recipient(const char *destination)
{
    return strchr(destination, ':') + 1;
}

static bool add_email(struct ctx *c, const char *address, struct card *card, int64_t id)
{
    const char *token;

    if (!db_one(c,
                "INSERT INTO subscription (address, token) VALUES (:address, :token) ON CONFLICT DO UPDATE"
                " SET token = token RETURNING token",
                IN(address, NAMED(token, secret_new(c))), OUT(&token)))
        return false;
    card->unsubscribe_url = site_link(c, "/unsubscribe/%s", token);
    return db_run(c,
                  "UPDATE message SET channel = 'email', subject = '[' || :name || '] ' || subject, body = :body,"
                  " html = :html, unsubscribe_url = :unsubscribe_url, reader_id = (SELECT id FROM person"
                  " WHERE email = recipient AND state <> 'lapsed') WHERE id = :id",
                  IN(site.name, NAMED(body, card_as_text(c, card)), NAMED(html, card_as_html(c, card)),
                     card->unsubscribe_url, id))
        && task_add(c, &send_job_mail_task, id);
}

static bool add_slack(struct ctx *c, const char *channel, const struct card *card, int64_t id)
{
    return db_run(c,
                  "UPDATE message SET channel = 'slack', body = :body, reader_id = (SELECT person_id"
                  " FROM slack_link WHERE member_id = recipient) WHERE id = :id",
                  IN(NAMED(body, j_dump(c, card_as_slack(c, card, channel))), id))
        && task_add(c, &send_job_slack_task, id);
}

bool outbox_add(struct ctx *c, const char *destination, const char *job_user, const char *kind, struct card *card,
                int64_t *message_id)
{
    const char *recipient = destination_recipient(destination);

    card->footer = text_format(c, "Sent by %s for the jobs of %s.", site.name, job_user);
    if (!db_one(c,
                "INSERT INTO message (channel, kind, recipient, job_user, subject, body, unique_id, created_at)"
                " VALUES ('none', :kind, :recipient, :job_user, :title, '', :unique_id, :now) RETURNING id",
                IN(kind, recipient, job_user, card->title, NAMED(unique_id, secret_new(c))), OUT(message_id)))
        return false;
    if (text_starts(destination, "mailto:"))
        return add_email(c, recipient, card, *message_id);
    if (text_starts(destination, "slack:"))
        return add_slack(c, recipient, card, *message_id);
    return db_run(c, "UPDATE message SET refusal = trim(:cause || ' ' || :remarks) WHERE id = :message_id",
                  IN(NAMED(cause, "The portal has no address for this user."),
                     NAMED(remarks, j_join(c, card->remarks, " ")), *message_id));
}

static bool send_mail(struct ctx *c, int64_t id)
{
    struct email email = {0};

    if (!db_one(c,
                "SELECT recipient, subject, body, html, unsubscribe_url, unique_id, created_at FROM message"
                " WHERE id = ? AND sent_at IS NULL",
                IN(id),
                OUT(&email.recipient, &email.subject, &email.body, &email.html, &email.unsubscribe_url,
                    &email.unique_id, &email.created_at)))
        return recover_from(c, E_NOT_FOUND);
    return mail_deliver(c, email)
        && db_run(c, "UPDATE message SET sent_at = :now, body = '', html = '' WHERE id = ?", IN(id));
}

/* A direct message keeps in `html` the text to email in its place. What becomes of news of a job is a feature's to say.
 */
static bool fall_back(struct ctx *c, int64_t id, const char *cause)
{
    const char *job_user, *email, *subject, *text;

    if (!db_one(c,
                "SELECT job_user, email, subject, html FROM message LEFT JOIN person ON person.id = reader_id"
                " WHERE message.id = ?",
                IN(id), OUT(&job_user, &email, &subject, &text)))
        return false;
    if (job_user)
        return events_message_failed(c, id, cause);
    if (!email || text_is_empty(text))
        return true;
    return message_address(c, email, subject, text) && db_run(c, "UPDATE message SET html = '' WHERE id = ?", IN(id));
}

/* A user's mistyped address is no work for an admin, so its task ends here and the message keeps the cause. */
static bool settle_refusal(struct ctx *c, int64_t id)
{
    if (c->error.code != E_INVALID)
        return false;

    const char *cause = recover(c).message;
    return tx_begin(c)
        && tx_end(c, db_run(c, "UPDATE message SET refusal = :cause WHERE id = :id", IN(cause, id))
                         && fall_back(c, id, cause));
}

static bool send_job_mail(struct ctx *c, int64_t id)
{
    bool is_stopped;

    if (!db_one(c,
                "SELECT count(*) FROM message JOIN subscription ON address = recipient"
                " WHERE id = ? AND is_stopped AND sent_at IS NULL",
                IN(id), OUT(&is_stopped)))
        return false;

    bool is_sent = is_stopped ? fail(c, E_INVALID, "This address has unsubscribed.") : send_mail(c, id);
    return is_sent || settle_refusal(c, id);
}

/* Retry-After holds for every message to that channel. Our clock has whole seconds, hence one more. */
static bool hold_channel(struct ctx *c, int64_t id)
{
    struct error error = recover(c);

    error.retry_after_seconds = MIN(error.retry_after_seconds + 1, LONGEST_WAIT_SECONDS);
    if (db_run(c, "UPDATE message SET held_until = :now + :retry_after_seconds WHERE id = :id",
               IN(error.retry_after_seconds, id)))
        c->error = error;
    return false;
}

static bool send_job_slack(struct ctx *c, int64_t id)
{
    int64_t held_until;
    const char *body;
    json_t *arguments;

    if (!db_one(c,
                "SELECT body, (SELECT max(held_until) FROM message other WHERE other.recipient = message.recipient"
                " AND other.sent_at IS NULL AND other.held_until <= :now + :longest)" /* a longer hold is from a wrong
                                                                                         clock */
                " FROM message WHERE id = :id AND sent_at IS NULL",
                IN(NAMED(longest, LONGEST_WAIT_SECONDS), id), OUT(&body, &held_until)))
        return recover_from(c, E_NOT_FOUND);
    if (held_until > clock_now())
        return task_add_at(c, &send_job_slack_task, id, held_until);
    if (j_parse(c, bytes_of(body), &arguments) && slack_call(c, "chat.postMessage", arguments, NULL))
        return db_run(c, "UPDATE message SET sent_at = :now, body = '', html = '' WHERE id = ?", IN(id));
    return c->error.retry_after_seconds > 0 ? hold_channel(c, id) : settle_refusal(c, id);
}

const struct task_lane mail_lane = {"mail"}, slack_lane = {"slack"};
const struct task_kind send_mail_task = {"send_mail", "Send an email", &mail_lane, send_mail};
const struct task_kind send_job_mail_task = {"send_job_mail", "Send an email about a job", &mail_lane, send_job_mail,
                                             fall_back};
const struct task_kind send_job_slack_task = {"send_job_slack", "Send a Slack message", &slack_lane, send_job_slack,
                                              fall_back};

static bool requeue(struct ctx *c, int64_t id)
{
    bool is_slack, is_about_jobs;
    const char *recipient;

    return (db_one(c,
                   "UPDATE message SET refusal = NULL WHERE id = ? AND sent_at IS NULL AND channel <> 'none'"
                   " RETURNING recipient, channel = 'slack', job_user IS NOT NULL",
                   IN(id), OUT(&recipient, &is_slack, &is_about_jobs))
            || not_found(c, "There is no such message to send. It may have gone meanwhile."))
        && task_add(c,
                    is_slack        ? &send_job_slack_task
                    : is_about_jobs ? &send_job_mail_task
                                    : &send_mail_task,
                    id)
        && audit(c, "message.retried", text_format(c, "message %" PRId64, id), recipient);
}

bool outbox_retry(struct ctx *c, int64_t message_id)
{
    return tx_begin(c) && tx_end(c, requeue(c, message_id));
}

bool outbox_add_email(struct ctx *c, const char *recipient, const char *subject, const char *body, const char *html)
{
    int64_t id;

    return tx_begin(c)
        && tx_end(c, db_one(c,
                            "INSERT INTO message (recipient, subject, body, html, unique_id, created_at, reader_id)"
                            " VALUES (:to, :subject, :body, :html, :unique_id, :now, (SELECT id FROM person"
                            " WHERE email = :to AND state <> 'lapsed')) RETURNING id",
                            IN(NAMED(to, recipient), subject, body, html, NAMED(unique_id, secret_new(c))), OUT(&id))
                         && task_add(c, &send_mail_task, id));
}

bool outbox_add_direct_message(struct ctx *c, const struct recipient *recipient, const char *subject, const char *text,
                               bool falls_back)
{
    const char *member = destination_recipient(recipient->slack), *fallback = falls_back ? text : "";
    json_t *blocks = j_array(c);
    int64_t id;

    j_push(blocks, slack_header(c, subject));
    j_push(blocks, slack_section(c, text));

    const char *body = j_dump(c, slack_message(c, member, subject, blocks));
    return tx_begin(c)
        && tx_end(
               c,
               db_one(c,
                      "INSERT INTO message (channel, recipient, reader_id, subject, body, html, unique_id, created_at)"
                      " VALUES ('slack', :member, :id, :subject, :body, :fallback, :unique_id, :now) RETURNING id",
                      IN(member, recipient->id, subject, body, fallback, NAMED(unique_id, secret_new(c))), OUT(&id))
                   && task_add(c, &send_job_slack_task, id));
}

bool outbox_set_alias(struct ctx *c, int64_t message_id, const char *alias)
{
    return db_run(c, "UPDATE message SET alias = :alias WHERE id = :message_id", IN(alias, message_id));
}

bool outbox_forget_job_messages(struct ctx *c, int64_t before)
{
    json_t *unsent, *id;
    size_t i;

    if (!db_column(c, "SELECT id FROM message WHERE created_at < ? AND job_user IS NOT NULL AND sent_at IS NULL",
                   IN(before), &unsent))
        return false;
    json_array_foreach (unsent, i, id)
        if (!task_remove(c, &send_job_mail_task, json_integer_value(id))
            || !task_remove(c, &send_job_slack_task, json_integer_value(id)))
            return false;
    return db_run(c, "DELETE FROM message WHERE created_at < ? AND job_user IS NOT NULL", IN(before));
}

/* One that may yet be sent stays. */
bool outbox_prune(struct ctx *c, int64_t before, bool *has_pruned)
{
    return db_run(c,
                  "DELETE FROM message WHERE id IN (SELECT id FROM message INDEXED BY message_by_age"
                  " WHERE created_at < :before AND (sent_at IS NOT NULL OR refusal IS NOT NULL)"
                  " LIMIT :retention_batch)",
                  IN(before, RETENTION_BATCH))
        && db_has_changed(c, has_pruned);
}
