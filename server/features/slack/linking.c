#include "server/features/slack/slack.h"

#include "base/crypto.h"
#include "db/audit.h"
#include "db/db.h"
#include "notify/slack.h"
#include "server/core/accounts/people.h"
#include "server/core/http/site.h"
#include "server/core/http/throttle.h"
#include "server/core/messages/messages.h"
#include "server/core/messages/recipient.h"

enum { CODE_CHARACTERS = 8 };

static const struct throttle sends = {"Slack look-ups and codes by", 10, HOUR},
                             guesses = {"Slack code guesses by", 10, HOUR};

bool show_slack(struct ctx *c, struct request *r)
{
    json_t *value, *groups;
    const char *awaited = NULL;

    if (!db_row(c, "SELECT member_id, email FROM person LEFT JOIN slack_link ON person_id = id WHERE id = :me", IN(),
                &value)
        || !db_rows(c,
                    "SELECT name, channel_id, :admin OR team.id IN led_team AS can_change FROM team"
                    " LEFT JOIN slack_channel ON team_id = team.id WHERE :admin OR team.id IN my_team ORDER BY name",
                    IN(), &groups)
        || !(
            db_one(c, "SELECT target FROM slack_proof WHERE person_id = :me AND expires_at > :now", IN(), OUT(&awaited))
            || recover_from(c, E_NOT_FOUND)))
        return false;
    j_set(value, "is_available", slack_is_configured());
    j_set(value, "groups", groups);
    j_set(r->view, "awaited", awaited);
    return reply_value(r, value);
}

/* Whoever proves a member id has it, so a link that was left on an old account does not stand in their way. */
static bool set_member(struct ctx *c, const char *member_id)
{
    return recipient_set_slack(c, c->actor.id, member_id) && audit(c, "slack.linked", c->actor.name, member_id)
        && message_alert(
               c, c->actor.id, "A Slack account was linked",
               text_format(c,
                           "The Slack member %s can now act as %s.\n\nIf that is not you, unlink it and change"
                           " your password:\n%s",
                           member_id, c->actor.name, site_link(c, "/slack")));
}

bool link_by_email(struct ctx *c, struct request *r)
{
    struct person me;
    json_t *reply = NULL;

    if (!people_get(c, c->actor.id, &me) || !throttle_spend(c, &sends, me.username))
        return false;
    if (!slack_call(c, "users.lookupByEmail", OBJECT(c, {"email", J(me.email)}), &reply))
        return text_equal(j_text(reply, "error"), "users_not_found")
            && reword(c, "Slack has nobody with the address %s. Link by your member id instead.", me.email);

    const char *member_id = j_text(reply, "user.id");
    return (slack_is_member_id(member_id) || fail(c, E_UNAVAILABLE, "Slack's answer holds no member id."))
        && tx_begin(c) && tx_end(c, set_member(c, member_id))
        && reply_done(r, "/slack", "Your Slack account is linked.");
}

static bool find_led_group(struct ctx *c, const char *name, int64_t *id)
{
    bool may_change;

    return (db_one(c, "SELECT id, :admin OR id IN led_team FROM team WHERE name = ? AND (:admin OR id IN my_team)",
                   IN(name), OUT(id, &may_change))
            || not_found(c, "There is no such group among yours."))
        && (may_change || fail(c, E_FORBIDDEN, "Only a group's lead can change its channel."));
}

static bool check_target(struct ctx *c, const char *target, const char *group, int64_t *team_id)
{
    if (!*group)
        return slack_is_member_id(target)
            || fail_field(c, "target",
                          "A member id looks like U012ABCDEF. In Slack, open your profile and choose Copy member ID.");
    if (!find_led_group(c, group, team_id))
        return false;
    if (!slack_is_channel_id(target))
        return fail(c, E_INVALID,
                    "A channel id looks like C012ABCDEF. In Slack, it is at the foot of the channel's details.");
    return !text_equal(target, slack_app.admin_channel) || fail(c, E_INVALID, "That is the admins' channel.");
}

/* Without 0, 1, I and O, which are taken for each other. */
static char *new_code(struct ctx *c)
{
    static const char alphabet[] = "23456789ABCDEFGHJKLMNPQRSTUVWXYZ";
    struct bytes random = crypto_sha256(c, bytes_of(secret_new(c)));
    char *code = NEW(c, char, CODE_CHARACTERS + 1);

    for (int i = 0; i < CODE_CHARACTERS; i++)
        code[i] = alphabet[(unsigned char)random.data[i] % strlen(alphabet)];
    return code;
}

static bool post_code(struct ctx *c, const char *target, const char *group, const char *code)
{
    json_t *blocks = j_array(c), *reply = NULL;
    const char *text =
        *group ? text_format(c, "With this code, %s can make this the channel of the group %s at %s.", c->actor.name,
                             group, site.name)
               : text_format(c, "This code links you to the account %s at %s. If that is not yours, give it to nobody.",
                             c->actor.name, site.name);

    j_push(blocks, slack_header(c, code));
    j_push(blocks, slack_section(c, text));
    return slack_call(c, "chat.postMessage", slack_message(c, target, text, blocks), &reply)
        || (text_has_word("channel_not_found not_in_channel", j_text(reply, "error"))
            && reword(c, "Slack cannot reach %s. Check the id%s.", target,
                      *group ? ", and invite the app to the channel" : ""));
}

bool send_code(struct ctx *c, struct request *r)
{
    const char *target, *group, *code = new_code(c);
    int64_t team_id = 0;

    return input_line(r, "target", REQUIRED, 40, &target) && input_line(r, "group", OPTIONAL, 100, &group)
        && check_target(c, target, group, &team_id) && throttle_spend(c, &sends, c->actor.name)
        && post_code(c, target, group, code)
        && db_run(
               c,
               "REPLACE INTO slack_proof (person_id, team_id, target, code_hash, expires_at)"
               " VALUES (:me, nullif(:team_id, 0), :target, :code_hash, :now + :lifetime)",
               IN(team_id, target, NAMED(code_hash, secret_hash(c, text_lower(c, code))), NAMED(lifetime, 15 * MINUTE)))
        && reply_done(r, "/slack", "A code is in Slack. It works for 15 minutes.");
}

static bool set_channel(struct ctx *c, const char *group, const char *channel_id)
{
    int64_t team_id;

    return find_led_group(c, group, &team_id) && db_run(c, "DELETE FROM slack_channel WHERE team_id = ?", IN(team_id))
        && (db_run(c,
                   "INSERT INTO slack_channel (team_id, channel_id, created_at) VALUES (:team_id, :channel_id, :now)",
                   IN(team_id, channel_id))
            || (c->error.code == E_CONFLICT && reword(c, "%s is the channel of another group.", channel_id)))
        && audit(c, "slack.channel_set", group, channel_id);
}

static bool use_code(struct ctx *c, const char *code)
{
    const char *target, *group;

    if (!db_one(c,
                "DELETE FROM slack_proof WHERE person_id = :me AND code_hash = ? AND expires_at > :now"
                " RETURNING target, (SELECT name FROM team WHERE team.id = team_id)",
                IN(secret_hash(c, text_lower(c, code))), OUT(&target, &group)))
        return recover_from(c, E_NOT_FOUND) && fail_field(c, "code", "That is not the code, or it has expired.");
    return group ? set_channel(c, group, target) : set_member(c, target);
}

bool take_code(struct ctx *c, struct request *r)
{
    const char *code;

    return input_line(r, "code", REQUIRED, 40, &code) && throttle_spend(c, &guesses, c->actor.name) && tx_begin(c)
        && tx_end(c, use_code(c, code)) && reply_done(r, "/slack", "Linked.");
}

bool unlink_member(struct ctx *c, struct request *r)
{
    return tx_begin(c)
        && tx_end(c, recipient_set_slack(c, c->actor.id, NULL) && audit(c, "slack.unlinked", c->actor.name, NULL))
        && reply_done(r, "/slack", "Your Slack account is no longer linked.");
}

bool unlink_channel(struct ctx *c, struct request *r)
{
    const char *group = path_text(r, "group");
    int64_t team_id;

    return find_led_group(c, group, &team_id) && tx_begin(c)
        && tx_end(c, db_run(c, "DELETE FROM slack_channel WHERE team_id = ?", IN(team_id))
                         && audit(c, "slack.channel_removed", group, NULL))
        && reply_done(r, "/slack", "The group no longer has a channel.");
}
