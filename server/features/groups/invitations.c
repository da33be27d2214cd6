#include "server/features/groups/invitations.h"

#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/links.h"
#include "server/core/http/site.h"
#include "server/core/http/throttle.h"
#include "server/core/messages/messages.h"
#include "server/features/groups/membership.h"

enum { MAX_ADDRESSES = 100 };
#define LIFETIME_SECONDS (14 * DAY)
#define PAGE "/invitation"
#define GONE "This invitation has been answered or withdrawn, or has expired."

static const struct throttle invitations_by = {"invitations by", 300, DAY};

static bool find_open(struct ctx *c, int64_t id, bool must_be_mine, struct invitation *invitation)
{
    return db_one(c,
                  "SELECT id, team_id, email, \"group\", invited_by, inviter_name FROM open_invitation"
                  " WHERE id = :id AND (is_mine OR NOT :must_be_mine)",
                  IN(id, must_be_mine),
                  OUT(&invitation->id, &invitation->team_id, &invitation->email, &invitation->group,
                      &invitation->inviter, &invitation->inviter_name));
}

bool invitation_from_link(struct ctx *c, struct request *r, struct invitation *invitation)
{
    struct link link;

    return link_read(c, r, PAGE, &link)
        && (find_open(c, j_int(link.data, "id"), false, invitation) || not_found(c, GONE));
}

bool invitation_of_mine(struct ctx *c, int64_t id, struct invitation *invitation)
{
    return find_open(c, id, true, invitation) || not_found(c, GONE);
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
                  " VALUES (:id, :address, :me, :now + :lifetime) RETURNING id",
                  IN(group->id, address, NAMED(lifetime, LIFETIME_SECONDS)), OUT(&id))
        && link_create(c, PAGE, 0, OBJECT(c, {"id", J(id)}), LIFETIME_SECONDS, &url)
        && audit(c, "group.invited", group->name, address)
        && message_address(c, address, text_format(c, "You are invited to the group %s", group->name),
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
                    "SELECT count(*) FROM member JOIN person ON person.id = person_id WHERE team_id = :id"
                    " AND email = :address",
                    IN(group->id, address), OUT(&is_member))
            || !(is_member || send_one(c, group, &me, address)))
            return false;
        j_push(is_member ? members : invited, address);
    }
    return true;
}

bool invitations_end_stale(struct ctx *c, int64_t inviter_id)
{
    return db_run(c, "DELETE FROM invitation WHERE inviter_id = ? AND id NOT IN (SELECT id FROM open_invitation)",
                  IN(inviter_id));
}

bool invitation_withdraw(struct ctx *c, const struct group *group, int64_t id)
{
    const char *address;

    return (db_one(c, "DELETE FROM invitation WHERE id = :invitation_id AND team_id = :id RETURNING email",
                   IN(NAMED(invitation_id, id), group->id), OUT(&address))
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
        && message_leads(c, invitation->team_id, news,
                         text_format(c, "%s, with the invitation that was sent to %s.\n\n%s", news, invitation->email,
                                     site_link(c, "/groups/%s", invitation->group)));
}

bool invitation_decline(struct ctx *c, const struct invitation *invitation)
{
    return close_as(c, invitation, "group.invitation_declined");
}

/* Someone who was invited to the group that they apply to has accepted. */
bool invitation_use_for_application(struct ctx *c, json_t *application)
{
    const char *inviter;
    int64_t id;

    if (!db_one(c,
                "SELECT id, invited_by FROM open_invitation WHERE email = :email AND \"group\" = :group"
                " AND team_id NOT IN ended_team",
                IN(j_text(application, "email"), j_text(application, "group")), OUT(&id, &inviter)))
        return recover_from(c, E_NOT_FOUND);
    j_set(application, "invited_by", inviter);
    return db_run(c, "DELETE FROM invitation WHERE id = ?", IN(id))
        && audit(c, "group.invitation_accepted", j_text(application, "group"), j_text(application, "email"));
}

bool invitations_forget(struct ctx *c, int64_t team_id, int64_t person_id)
{
    return db_run(c,
                  "DELETE FROM invitation WHERE team_id = :team_id AND email = (SELECT email FROM person"
                  " WHERE id = :person_id)",
                  IN(team_id, person_id));
}
