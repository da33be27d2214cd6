#include "server/features/notifications/routing.h"

#include "db/db.h"
#include "server/core/messages/outbox.h"
#include "server/features/apps/apps.h"
#include "server/features/notifications/targets.h"

static bool add_digest(struct ctx *c, const struct event *event, const char *destination, const char *note)
{
    const struct slurm_event *slurm = &event->slurm;
    bool is_start = text_equal(slurm->kind, "start");
    bool is_trouble = text_equal(slurm->kind, "end") ? state_is_failure(slurm->state)
                                                     : !text_has_word("start stage_out", slurm->kind);

    return db_run(c,
                  "INSERT INTO digest (array_id, kind, destination, note, trouble_at) VALUES (:array_id, :kind,"
                  " :destination, :note, iif(:is_trouble, :now, NULL)) ON CONFLICT DO UPDATE"
                  " SET note = max(note, excluded.note), trouble_at = coalesce(trouble_at, excluded.trouble_at)",
                  IN(event->array_id, NAMED(kind, is_start ? "start" : "end"), destination, note, is_trouble));
}

static bool add_notice(struct ctx *c, const struct event *event, const char *destination, const char *note)
{
    return db_run(c,
                  "INSERT INTO notice (event_id, destination, note) VALUES (:id, :destination, :note)"
                  " ON CONFLICT DO UPDATE SET note = max(note, excluded.note)",
                  IN(event->id, destination, note));
}

static bool tell(struct ctx *c, const struct event *event, const json_t *destinations, const char *note)
{
    /* An array that can never start would wait for its digest for ever. */
    bool is_alone = !event->array_id || (event->slurm.task < 0 && text_equal(event->slurm.kind, "invalid_dependency"));
    json_t *destination;
    size_t i;

    json_array_foreach (destinations, i, destination)
        if (!(is_alone ? add_notice : add_digest)(c, event, json_string_value(destination), note))
            return false;
    return true;
}

/* An array has run since its first task started. By default a job sent through the portal is never too short. */
static bool ran_long_enough(struct ctx *c, const struct recipient *owner, const struct event *event, bool *is_so)
{
    const struct slurm_event *slurm = &event->slurm;

    return db_one(c,
                  "SELECT max(:run_seconds, coalesce((SELECT :occurred_at - first_event_at FROM job_array"
                  " WHERE id = :array_id), 0)) >= :min_run_seconds OR (NOT :has_chosen AND EXISTS (SELECT 1"
                  " FROM submission WHERE job_id = :base_id AND +person_id = :id))",
                  IN(slurm->run_seconds, slurm->occurred_at, event->array_id, owner->choices.min_run_seconds,
                     owner->has_chosen, slurm->base_id, owner->id),
                  OUT(is_so));
}

static bool is_wanted(struct ctx *c, const struct recipient *owner, const struct event *event, bool *is_so)
{
    const char *kind = event->slurm.kind, *chosen = owner->choices.events;
    bool is_end = text_equal(kind, "end");

    bool has_stopped_app;

    if (!db_one(c,
                "SELECT count(*) FROM app WHERE :is_end AND person_id = :owner_id AND job_id = :job_id AND"
                " end_cause = :cause"
                " AND ended_at > :now - 86400",
                IN(is_end, owner->id, event->slurm.job_id, NAMED(cause, STOPPED_BY_OWNER)), OUT(&has_stopped_app)))
        return false;
    if (has_stopped_app) {
        *is_so = false;
        return true;
    }
    if (is_end && state_is_failure(event->slurm.state) && text_has_word(chosen, "failure"))
        return *is_so = true;
    *is_so = text_has_word(chosen, text_starts(kind, "limit") ? "time_limit" : kind);
    return !*is_so || !is_end || ran_long_enough(c, owner, event, is_so);
}

bool route_by_account(struct ctx *c, struct event *event)
{
    const char *channel = NULL;
    struct recipient owner;
    bool wants;

    if (!recipient_named(c, event->slurm.user, &owner) || !event_record(c, &owner, event)
        || !is_wanted(c, &owner, event, &wants))
        return false;
    if (!wants)
        return true;
    if (text_has_word(owner.choices.channels, "group_channel")
        && !targets_group_channel(c, event->slurm.account, &channel))
        return false;

    json_t *destinations = recipient_destinations(c, &owner);
    if (channel)
        j_push(destinations, channel);
    return tell(c, event, destinations, "");
}

bool route_by_script(struct ctx *c, struct event *event, const char *mail_user)
{
    struct targets targets;
    struct recipient owner;

    if (!recipient_named(c, event->slurm.user, &owner) || !event_record(c, &owner, event)
        || !targets_resolve(c, &owner, event->slurm.account, mail_user, &targets))
        return false;
    bool needs_owner = *targets.note || !json_array_size(targets.destinations);
    return tell(c, event, targets.destinations, "")
        && (!needs_owner || tell(c, event, recipient_last_resort(c, &owner), targets.note));
}

bool route_around(struct ctx *c, int64_t message_id, const char *cause)
{
    const char *username, *recipient;
    bool is_cause_private;
    struct recipient reader;

    /* A direct message goes to its reader's email. Anything else goes back to the job's owner.
     * The cause of a mail's failure names its address. */
    if (!db_one(c,
                "SELECT iif(channel = 'slack', coalesce(username, job_user), job_user), coalesce(alias, recipient),"
                " alias IS NOT NULL AND channel = 'email' FROM message"
                " LEFT JOIN person ON person.id = reader_id WHERE message.id = ?",
                IN(message_id), OUT(&username, &recipient, &is_cause_private))
        || !recipient_named(c, username, &reader))
        return false;

    const char *note =
        text_format(c, "This could not be delivered to %s. %s", recipient, is_cause_private ? "" : cause);
    return !reader.id
        || (db_run(c,
                   "INSERT OR IGNORE INTO notice (event_id, destination, note) SELECT event_id, :mailto,"
                   " trim(note || ' ' || :note) FROM notice WHERE message_id = :message_id",
                   IN(reader.mailto, note, message_id))
            && db_run(c,
                      "INSERT OR IGNORE INTO digest (array_id, kind, destination, note, trouble_at) SELECT array_id,"
                      " kind, :mailto, trim(note || ' ' || :note), trouble_at FROM digest"
                      " WHERE message_id = :message_id",
                      IN(reader.mailto, note, message_id)));
}

/* Naming a user, or their Slack account, must not reveal their other addresses to the job's owner. */
bool route_to(struct ctx *c, const char *destination, const char *job_user, const char *kind, struct card *card,
              int64_t *message_id)
{
    const char *alias;

    return outbox_add(c, destination, job_user, kind, card, message_id)
        && db_one(c,
                  "SELECT (SELECT alias FROM (SELECT 1 AS rank, alias FROM addressee WHERE username = job_user"
                  " AND destination = :destination UNION ALL SELECT 2, username FROM person"
                  " WHERE person.id = reader_id AND username <> job_user) ORDER BY rank) FROM message"
                  " WHERE id = :message_id",
                  IN(destination, *message_id), OUT(&alias))
        && outbox_set_alias(c, *message_id, alias);
}
