#include "server/groups/invitations.h"

#include "base/clock.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/http/site.h"
#include "server/http/throttle.h"
#include "server/people/links.h"

enum { MAX_ADDRESSES = 100 };
#define LIFETIME_SECONDS (14 * DAY)
#define PAGE "/invitation"
#define GONE "This invitation has been answered or withdrawn, or has expired."

#define SELECT_INVITATION                                                                                              \
    "SELECT invitation.id, team.id, invitation.email, team.name, inviter.username, inviter.full_name"                  \
    " FROM " OPEN_INVITATIONS " WHERE invitation.id = ?"
#define INTO_INVITATION(i) OUT(&(i)->id, &(i)->team_id, &(i)->email, &(i)->group, &(i)->inviter, &(i)->inviter_name)

static const struct throttle invitations_by = {"invitations by", 300, DAY};

bool invitation_from_link(struct ctx *c, struct request *r, struct invitation *invitation)
{
    struct link link;

    return link_read(c, r, PAGE, &link)
        && (db_one(c, SELECT_INVITATION, IN(j_int(link.data, "id")), INTO_INVITATION(invitation))
            || not_found(c, GONE));
}

bool invitation_of_mine(struct ctx *c, int64_t id, struct invitation *invitation)
{
    return db_one(c, SELECT_INVITATION " AND " INVITATION_IS_MINE, IN(id), INTO_INVITATION(invitation))
        || not_found(c, GONE);
}

json_t *invitation_value(struct ctx *c, const struct invitation *invitation)
{
    return OBJECT(c, {"id", J(invitation->id)}, {"email", J(invitation->email)}, {"group", J(invitation->group)},
                  {"inviter_name", J(invitation->inviter_name)});
}

/* A second invitation to an address takes the place of the first, whose link then stops working. */
static bool send_one(struct ctx *c, const struct group *group, const struct person *me, const char *address)
{
    const char *url;
    int64_t id;

    return (c->actor.is_admin || throttle_spend(c, &invitations_by, me->username))
        && db_one(c,
                  "INSERT OR REPLACE INTO invitation (team_id, email, inviter_id, expires_at)"
                  " VALUES (?, ?, :me, :now + ?) RETURNING id",
                  IN(group->id, address, LIFETIME_SECONDS), OUT(&id))
        && link_create(c, PAGE, 0, OBJECT(c, {"id", J(id)}), LIFETIME_SECONDS, &url)
        && audit(c, "group.invited", group->name, address)
        && people_mail_address(c, address, text_format(c, "You are invited to the group %s", group->name),
                               text_format(c,
                                           "%s (%s) invites you to the group %s on the cluster. Accept here, with or "
                                           "without an account. The link works once, for two weeks.\n%s\n\n"
                                           "If you do not want to join, ignore this mail.",
                                           me->full_name, me->username, group->name, url));
}

bool invitations_send(struct ctx *c, const struct group *group, const json_t *addresses, json_t **outcome)
{
    json_t *invited = j_array(c), *members = j_array(c), *each;
    struct person me;
    size_t i;

    *outcome = OBJECT(c, {"invited", J(invited)}, {"members", J(members)});
    if (json_array_size(addresses) > MAX_ADDRESSES)
        return fail_field(c, "addresses", "Invite at most %d people at a time.", MAX_ADDRESSES);
    if (!groups_check_is_open(c, group->id) || !people_get(c, c->actor.id, &me)
        || !db_run(c, "DELETE FROM invitation WHERE expires_at <= :now", IN()))
        return false;
    json_array_foreach (addresses, i, each) {
        const char *address = json_string_value(each);
        bool is_member;

        if (!db_one(c,
                    "SELECT count(*) FROM member JOIN person ON person.id = person_id WHERE team_id = ? AND email = ?",
                    IN(group->id, address), OUT(&is_member))
            || !(is_member || send_one(c, group, &me, address)))
            return false;
        j_push(is_member ? members : invited, address);
    }
    return true;
}

bool invitations_end_stale(struct ctx *c, int64_t inviter_id)
{
    return db_run(
        c, "DELETE FROM invitation WHERE inviter_id = ? AND id NOT IN (SELECT invitation.id FROM " OPEN_INVITATIONS ")",
        IN(inviter_id));
}

bool invitation_withdraw(struct ctx *c, const struct group *group, int64_t id)
{
    const char *address;

    return (db_one(c, "DELETE FROM invitation WHERE id = ? AND team_id = ? RETURNING email", IN(id, group->id),
                   OUT(&address))
            || not_found(c, GONE))
        && audit(c, "group.invitation_withdrawn", group->name, address);
}

static bool close_as(struct ctx *c, const struct invitation *invitation, const char *action)
{
    return (db_one(c, "DELETE FROM invitation WHERE id = ? RETURNING 1", IN(invitation->id), OUT())
            || not_found(c, GONE))
        && audit(c, action, invitation->group, invitation->email);
}

bool invitation_use(struct ctx *c, const struct invitation *invitation)
{
    return groups_check_is_open(c, invitation->team_id) && close_as(c, invitation, "group.invitation_accepted");
}

bool invitation_accept(struct ctx *c, const struct invitation *invitation)
{
    const char *news = text_format(c, "%s has joined %s", c->actor.name, invitation->group);

    return (!text_equal(invitation->inviter, c->actor.name) || people_check_may_decide_for(c, c->actor.id))
        && invitation_use(c, invitation) && members_add(c, invitation->team_id, c->actor.id)
        && groups_mail_leads(c, invitation->team_id, news,
                             text_format(c, "%s, with the invitation that was sent to %s.\n\n%s", news,
                                         invitation->email, site_link(c, "/groups/%s", invitation->group)));
}

bool invitation_decline(struct ctx *c, const struct invitation *invitation)
{
    return close_as(c, invitation, "group.invitation_declined");
}
