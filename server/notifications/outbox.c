#include "server/notifications/outbox.h"

#include "base/crypto.h"
#include "db/audit.h"
#include "db/db.h"
#include "notify/mail.h"
#include "notify/slack.h"
#include "server/http/site.h"
#include "server/notifications/routing.h"

#include <sys/param.h>

const char *destination_recipient(const char *destination)
{
    return strchr(destination, ':') + 1;
}

static bool add_email(struct ctx *c, const char *address, struct card *card, int64_t id)
{
    const char *token;

    if (!db_one(
            c,
            "INSERT INTO subscription (address, token) VALUES (?, ?) ON CONFLICT DO UPDATE SET token = token RETURNING token",
            IN(address, secret_new(c)), OUT(&token)))
        return false;
    card->unsubscribe_url = site_link(c, "/unsubscribe/%s", token);
    return db_run(
               c,
               "UPDATE message SET channel = 'email', subject = '[' || ? || '] ' || subject, body = ?, html = ?, unsubscribe_url = ?,"
               " reader_id = (SELECT id FROM person WHERE email = recipient AND state <> 'lapsed') WHERE id = ?",
               IN(site.name, card_as_text(c, card), card_as_html(c, card), card->unsubscribe_url, id))
        && task_add(c, &send_job_mail_task, id);
}

static bool add_slack(struct ctx *c, const char *channel, const struct card *card, int64_t id)
{
    return db_run(c,
                  "UPDATE message SET channel = 'slack', body = ?,"
                  " reader_id = (SELECT person_id FROM slack_link WHERE member_id = recipient) WHERE id = ?",
                  IN(j_dump(c, card_as_slack(c, card, channel)), id))
        && task_add(c, &send_job_slack_task, id);
}

/* Naming a user, or their Slack account, must not reveal their other addresses to the job's owner. */
static bool set_alias(struct ctx *c, const char *destination, int64_t id)
{
    return db_run(c,
                  "UPDATE message SET alias = (SELECT alias FROM (SELECT 1 AS rank, alias FROM addressee"
                  "  WHERE username = job_user AND destination = ? UNION ALL SELECT 2, username FROM person"
                  "  WHERE person.id = reader_id AND username <> job_user) ORDER BY rank) WHERE id = ?",
                  IN(destination, id));
}

bool outbox_add(struct ctx *c, const char *destination, const char *job_user, const char *kind, struct card *card,
                int64_t *message_id)
{
    const char *recipient = destination_recipient(destination);

    card->footer = text_format(c, "Sent by %s for the jobs of %s.", site.name, job_user);
    if (!db_one(c,
                "INSERT INTO message (channel, kind, recipient, job_user, subject, body, unique_id, created_at)"
                " VALUES ('none', ?, ?, ?, ?, '', ?, :now) RETURNING id",
                IN(kind, recipient, job_user, card->title, secret_new(c)), OUT(message_id)))
        return false;
    if (text_starts(destination, "mailto:"))
        return add_email(c, recipient, card, *message_id) && set_alias(c, destination, *message_id);
    if (text_starts(destination, "slack:"))
        return add_slack(c, recipient, card, *message_id) && set_alias(c, destination, *message_id);
    return db_run(c, "UPDATE message SET refusal = trim(? || ' ' || ?) WHERE id = ?",
                  IN("The portal has no address for this user.", j_join(c, card->remarks, " "), *message_id));
}

/* A user's mistyped address is no work for an admin, so its task ends here and the message keeps the cause. */
static bool settle_refusal(struct ctx *c, int64_t id)
{
    if (c->error.code != E_INVALID)
        return false;

    const char *cause = recover(c).message;
    return tx_begin(c)
        && tx_end(c, db_run(c, "UPDATE message SET refusal = ? WHERE id = ?", IN(cause, id))
                         && route_around(c, id, cause));
}

static bool send_job_mail(struct ctx *c, int64_t id)
{
    bool is_stopped;

    return (db_one(c,
                   "SELECT count(*) FROM message JOIN subscription ON address = recipient"
                   " WHERE id = ? AND is_stopped AND sent_at IS NULL",
                   IN(id), OUT(&is_stopped))
            && (!is_stopped || fail(c, E_INVALID, "This address has unsubscribed.")) && mail_send(c, id))
        || settle_refusal(c, id);
}

/* Retry-After holds for every message to that channel. Our clock has whole seconds, hence one more. */
static bool hold_channel(struct ctx *c, int64_t id)
{
    struct error error = recover(c);

    error.retry_after_seconds = MIN(error.retry_after_seconds + 1, LONGEST_WAIT_SECONDS);
    if (db_run(c, "UPDATE message SET held_until = :now + ? WHERE id = ?", IN(error.retry_after_seconds, id)))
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
                " AND other.sent_at IS NULL AND other.held_until <= :now + ?)" /* a longer hold is from a wrong clock */
                " FROM message WHERE id = ? AND sent_at IS NULL",
                IN(LONGEST_WAIT_SECONDS, id), OUT(&body, &held_until)))
        return recover_from(c, E_NOT_FOUND);
    if (held_until > clock_now())
        return task_add_at(c, &send_job_slack_task, id, held_until);
    if (j_parse(c, bytes_of(body), &arguments) && slack_call(c, "chat.postMessage", arguments, NULL))
        return db_run(c, "UPDATE message SET sent_at = :now, body = '' WHERE id = ?", IN(id));
    return c->error.retry_after_seconds > 0 ? hold_channel(c, id) : settle_refusal(c, id);
}

const struct task_kind send_job_mail_task = {"send_job_mail", "Send an email about a job", LANE_MAIL, send_job_mail,
                                             route_around};
const struct task_kind send_job_slack_task = {"send_job_slack", "Send a Slack message about a job", LANE_SLACK,
                                              send_job_slack, route_around};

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
