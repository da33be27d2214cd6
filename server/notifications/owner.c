#include "server/notifications/owner.h"

#include "db/audit.h"
#include "db/db.h"
#include "notify/slack.h"

bool owner_get(struct ctx *c, int64_t person_id, struct owner *owner)
{
    struct choices *choices = &owner->choices;

    owner->id = person_id;
    return db_one(c,
                  "SELECT username, 'mailto:' || lower(email), iif(?, 'slack:' || member_id, NULL), is_stopped,"
                  " events IS NOT NULL, coalesce(events, 'end failure'), coalesce(channels, 'email slack'),"
                  " coalesce(min_run_seconds, 300), has_log FROM person"
                  " LEFT JOIN notification_choice choice ON choice.person_id = person.id"
                  " LEFT JOIN slack_link ON slack_link.person_id = person.id"
                  " LEFT JOIN subscription ON address = email WHERE person.id = ?",
                  IN(slack_is_configured(), person_id),
                  OUT(&owner->username, &owner->mailto, &owner->slack, &owner->is_unsubscribed, &owner->has_chosen,
                      &choices->events, &choices->channels, &choices->min_run_seconds, &choices->has_log));
}

bool owner_named(struct ctx *c, const char *username, struct owner *owner)
{
    int64_t id;

    *owner = (struct owner){.username = username, .choices = {"", ""}};
    /* A login without a cluster account owns no job, even if a Unix user has its name. */
    if (!db_one(
            c,
            "SELECT id FROM person WHERE username = ? AND state <> 'lapsed' AND state <> 'closed' AND uid IS NOT NULL",
            IN(username), OUT(&id)))
        return recover_from(c, E_NOT_FOUND);
    return owner_get(c, id, owner);
}

bool owner_has_destination(const struct owner *owner, const char *destination)
{
    return text_equal(destination, owner->mailto) || text_equal(destination, owner->slack);
}

json_t *owner_destinations(struct ctx *c, const struct owner *owner)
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
                  "INSERT OR REPLACE INTO notification_choice (person_id, events, channels, min_run_seconds, has_log)"
                  " VALUES (:me, ?, ?, ?, ?)",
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
