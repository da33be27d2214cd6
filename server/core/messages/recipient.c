#include "server/core/messages/recipient.h"

#include "db/audit.h"
#include "db/db.h"
#include "notify/slack.h"

bool recipient_get(struct ctx *c, int64_t person_id, struct recipient *owner)
{
    struct choices *choices = &owner->choices;

    owner->id = person_id;
    return db_one(c,
                  "SELECT username, email, 'mailto:' || lower(email), iif(:slack_is_configured,"
                  " 'slack:' || member_id, NULL), is_stopped, events IS NOT NULL, coalesce(events, 'end failure'),"
                  " coalesce(channels, 'email slack'), coalesce(min_run_seconds, 300), has_log FROM person"
                  " LEFT JOIN notification_choice choice ON choice.person_id = person.id"
                  " LEFT JOIN slack_link ON slack_link.person_id = person.id"
                  " LEFT JOIN subscription ON address = email WHERE person.id = :person_id",
                  IN(NAMED(slack_is_configured, slack_is_configured()), person_id),
                  OUT(&owner->username, &owner->email, &owner->mailto, &owner->slack, &owner->is_unsubscribed,
                      &owner->has_chosen, &choices->events, &choices->channels, &choices->min_run_seconds,
                      &choices->has_log));
}

bool recipient_named(struct ctx *c, const char *username, struct recipient *owner)
{
    int64_t id;

    *owner = (struct recipient){.username = username, .choices = {"", ""}};
    /* A login without a cluster account owns no job, even if a Unix user has its name. */
    if (!db_one(c,
                "SELECT id FROM person WHERE username = ? AND state <> 'lapsed' AND state <> 'closed'"
                " AND uid IS NOT NULL",
                IN(username), OUT(&id)))
        return recover_from(c, E_NOT_FOUND);
    return recipient_get(c, id, owner);
}

bool recipient_has_destination(const struct recipient *owner, const char *destination)
{
    return text_equal(destination, owner->mailto) || text_equal(destination, owner->slack);
}

json_t *recipient_destinations(struct ctx *c, const struct recipient *owner)
{
    json_t *destinations = j_array(c);

    if (text_has_word(owner->choices.channels, "email") && !owner->is_unsubscribed)
        j_push(destinations, owner->mailto);
    if (text_has_word(owner->choices.channels, "slack") && owner->slack)
        j_push(destinations, owner->slack);
    return destinations;
}

static bool save(struct ctx *c, const struct choices *choices, bool has_chosen_channels)
{
    return db_run(c,
                  "INSERT OR REPLACE INTO notification_choice (person_id, events, channels, min_run_seconds,"
                  " has_log) VALUES (:me, :events, :channels, :min_run_seconds, :has_log)",
                  IN(choices->events, choices->channels, choices->min_run_seconds, choices->has_log))
        && (!has_chosen_channels || !text_has_word(choices->channels, "email")
            || db_run(
                c, "UPDATE subscription SET is_stopped = 0 WHERE address = (SELECT email FROM person WHERE id = :me)",
                IN()))
        && audit(c, "notifications.chosen", c->actor.name,
                 text_format(c, "events: %s; channels: %s%s", choices->events, choices->channels,
                             choices->has_log ? "; with the log" : ""));
}

bool choices_save(struct ctx *c, const struct choices *choices, bool has_chosen_channels)
{
    return tx_begin(c) && tx_end(c, save(c, choices, has_chosen_channels));
}

json_t *recipient_last_resort(struct ctx *c, const struct recipient *owner)
{
    json_t *destinations = recipient_destinations(c, owner);

    if (!json_array_size(destinations))
        j_push(destinations, owner->mailto ? owner->mailto : text_format(c, "none:%s", owner->username));
    return destinations;
}

bool recipient_set_slack(struct ctx *c, int64_t person_id, const char *member_id)
{
    if (!member_id)
        return db_run(c, "DELETE FROM slack_link WHERE person_id = ?", IN(person_id));
    return db_run(c, "REPLACE INTO slack_link (person_id, member_id, created_at) VALUES (:person_id, :member_id, :now)",
                  IN(person_id, member_id));
}

bool subscription_set_stopped(struct ctx *c, const char *token, bool is_stopped)
{
    const char *address;

    return db_one(c, "UPDATE subscription SET is_stopped = :is_stopped WHERE token = :token RETURNING address",
                  IN(is_stopped, token), OUT(&address))
        && audit(c, is_stopped ? "notifications.unsubscribed" : "notifications.resubscribed", address, NULL);
}
