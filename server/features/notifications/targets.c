#include "server/features/notifications/targets.h"

#include "db/db.h"
#include "notify/mail.h"
#include "notify/slack.h"
#include "server/features/notifications/settings.h"

enum { MAX_COMPLAINTS = 5 };

struct resolution {
    const struct recipient *owner;
    const char *account;
    json_t *destinations;
};

bool targets_group_channel(struct ctx *c, const char *account, const char **destination)
{
    *destination = NULL;
    return !slack_is_configured()
        || db_one(c,
                  "SELECT 'slack:' || channel_id FROM slack_channel JOIN team ON team.id = team_id"
                  " WHERE name = ? AND gid IS NOT NULL",
                  IN(account), OUT(destination))
        || recover_from(c, E_NOT_FOUND);
}

static bool spend_recipient(struct ctx *c, const char *username, const char *destination, const char *alias)
{
    int64_t others;

    return db_one(c,
                  "SELECT count(*) FROM addressee WHERE username = :username AND destination <> :destination"
                  " AND used_at > :now - :seconds",
                  IN(username, destination, NAMED(seconds, DAY)), OUT(&others))
        && (others < notification_config.recipients_per_day
            || fail(c, E_INVALID, "your jobs may address %" PRId64 " other recipients a day",
                    notification_config.recipients_per_day))
        && db_run(c,
                  "INSERT OR REPLACE INTO addressee (username, destination, alias, used_at)"
                  " VALUES (:username, :destination, :alias, :now)",
                  IN(username, destination, alias));
}

/* `alias`: the username that the script gave instead of this destination, or NULL. */
static bool add(struct ctx *c, struct resolution *into, const char *destination, const char *alias)
{
    if (!recipient_has_destination(into->owner, destination)
        && !spend_recipient(c, into->owner->username, destination, alias))
        return false;
    j_push(into->destinations, destination);
    return true;
}

static bool is_allowed_domain(struct ctx *c, const char *domain)
{
    char *allowed = text_lower(c, notification_config.allowed_domains);

    for (char *comma = allowed; (comma = strchr(comma, ','));)
        *comma = ' ';
    return !*allowed || text_has_word(allowed, domain);
}

static bool add_address(struct ctx *c, struct resolution *into, const char *address)
{
    const char *destination = text_format(c, "mailto:%s", text_lower(c, address));
    bool is_stopped;

    return (mail_address_is_valid(address) || fail(c, E_INVALID, "it is not an email address"))
        && (recipient_has_destination(into->owner, destination) || is_allowed_domain(c, strchr(destination, '@') + 1)
            || fail(c, E_INVALID, "this site sends no mail to that domain"))
        && db_one(c, "SELECT count(*) FROM subscription WHERE address = ? AND is_stopped", IN(address),
                  OUT(&is_stopped))
        && (!is_stopped || fail(c, E_INVALID, "that address has unsubscribed")) && add(c, into, destination, NULL);
}

static bool add_slack(struct ctx *c, struct resolution *into, const char *id)
{
    const char *destination = text_format(c, "slack:%s", id), *group_channel;

    if (!slack_is_configured())
        return fail(c, E_INVALID, "this site has not set up Slack");
    if (slack_is_member_id(id))
        return add(c, into, destination, NULL);
    if (!slack_is_channel_id(id))
        return fail(c, E_INVALID, "it is not a Slack member id, such as U012ABCDEF");
    if (!targets_group_channel(c, into->account, &group_channel))
        return false;
    if (!text_equal(destination, group_channel))
        return fail(c, E_INVALID, "a job may address only its own group's channel");
    j_push(into->destinations, destination);
    return true;
}

static bool add_user(struct ctx *c, struct resolution *into, const char *username, bool is_email_only)
{
    struct recipient user;
    json_t *destination;
    size_t i;

    if (!recipient_named(c, username, &user))
        return false;
    if (!user.id)
        return fail(c, E_INVALID, "it is neither an address nor a user of the portal");
    if (is_email_only)
        return add(c, into, user.mailto, username);
    json_t *theirs = recipient_last_resort(c, &user);
    json_array_foreach (theirs, i, destination)
        if (!add(c, into, json_string_value(destination), username))
            return false;
    return true;
}

/* [connector:]target. One that cannot be used is E_INVALID, with a reason that fits after a colon. */
static bool add_target(struct ctx *c, struct resolution *into, const char *item)
{
    const char *colon = strchr(item, ':');
    const char *connector = colon ? text_lower(c, text_trim(c, text_from(c, item, (size_t)(colon - item)))) : "";
    const char *target = colon ? text_trim(c, colon + 1) : item;

    /* Without --mail-user, Slurm gives the owner's username, which can look like an address or a Slack id. */
    if (text_equal(item, into->owner->username))
        return add_user(c, into, item, false);
    if (text_equal(connector, "slack") || (!colon && slack_is_member_id(target)))
        return add_slack(c, into, target);
    if (colon && !text_equal(connector, "mailto"))
        return fail(c, E_INVALID, "only mailto: and slack: are supported");
    return strchr(target, '@') ? add_address(c, into, target) : add_user(c, into, target, colon != NULL);
}

bool targets_resolve(struct ctx *c, const struct recipient *owner, const char *account, const char *mail_user,
                     struct targets *targets)
{
    struct resolution into = {owner, account, j_array(c)};
    json_t *complaints = j_array(c);

    for (char **each = text_split(c, mail_user, ','); *each; each++) {
        const char *item = text_trim(c, *each);

        if (!*item || add_target(c, &into, item))
            continue;
        if (c->error.code != E_INVALID)
            return false;
        const char *reason = recover(c).message;
        if (json_array_size(complaints) < MAX_COMPLAINTS)
            j_push(complaints, text_format(c, "Nothing was sent to \"%.100s\" of --mail-user: %s.", item, reason));
    }
    *targets = (struct targets){into.destinations, j_join(c, complaints, " ")};
    return true;
}
