/* The handlers that change who is in a group. */
#include "server/features/groups/handlers.h"

#include "db/db.h"
#include "server/core/accounts/members.h"
#include "server/core/accounts/people.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/core/requests/requests.h"
#include "server/features/groups/addresses.h"
#include "server/features/groups/groups.h"
#include "server/features/groups/invitations.h"
#include "server/features/groups/membership.h"

enum { MAX_PASTED_CHARACTERS = 20000 };

static const char *page_of(struct ctx *c, const char *group)
{
    return text_format(c, "/groups/%s", group);
}

static bool enrol(struct ctx *c, const struct group *group, const struct person *person)
{
    return people_check_may_decide_for(c, person->id) && members_add(c, group->id, person->id)
        && message_person(c, person->id, text_format(c, "You have joined %s", group->name),
                          text_format(c, "%s has added you to the group %s.\n\n%s", c->actor.name, group->name,
                                      site_link(c, "%s", page_of(c, group->name))));
}

bool add_member(struct ctx *c, struct request *r)
{
    struct person person;
    struct group group;
    const char *username;

    return members_find_group(c, path_text(r, "name"), &group) && input_line(r, "username", REQUIRED, 100, &username)
        && (people_named(c, username, &person) || invalid_if_not_found(c, "username")) && tx_begin(c)
        && tx_end(c, enrol(c, &group, &person))
        && reply_created(r, OBJECT(c, {"username", J(username)}, {"role", J("member")}), page_of(c, group.name),
                         text_format(c, "%s is being added.", username));
}

bool remove_member(struct ctx *c, struct request *r)
{
    const char *username = path_text(r, "user");
    struct group group;

    if (!(tx_begin(c)
          && tx_end(c, members_find_group(c, path_text(r, "name"), &group) && members_remove(c, &group, username))))
        return false;
    if (text_equal(username, c->actor.name))
        return reply_done(r, "/groups", text_format(c, "You have left %s.", group.name));
    return reply_done(r, page_of(c, group.name),
                      text_format(c, "%s is being removed, and is told by email.", username));
}

bool set_role(struct ctx *c, struct request *r)
{
    const char *username = path_text(r, "user"), *role;
    struct group group;

    return tx_begin(c)
        && tx_end(c, members_find_group(c, path_text(r, "name"), &group) && input_line(r, "role", REQUIRED, 20, &role)
                         && members_set_role(c, &group, username, role))
        && reply_done(r, page_of(c, group.name), text_format(c, "%s is now a %s.", username, role));
}

bool show_join_form(struct ctx *c, struct request *r)
{
    json_t *groups;

    return db_rows(c,
                   "SELECT name, name = ? AS is_chosen FROM team WHERE gid IS NOT NULL AND id NOT IN my_team"
                   " AND team.id NOT IN ended_team ORDER BY name",
                   IN(input_bytes(r, "group").data), &groups)
        && reply_value(r, OBJECT(c, {"groups", J(groups)}));
}

bool ask_to_join(struct ctx *c, struct request *r)
{
    return requests_create(c, r, &join_kind);
}

bool list_invitations(struct ctx *c, struct request *r)
{
    struct table rows;

    return db_table(c,
                    "SELECT id, \"group\", invited_by, email, expires_at FROM open_invitation WHERE is_mine"
                    " ORDER BY id",
                    IN(), &rows)
        && reply_whole_list(r, rows);
}

bool invite(struct ctx *c, struct request *r)
{
    json_t *addresses, *outcome;
    struct group group;
    const char *pasted;

    if (!members_find_managed(c, path_text(r, "name"), &group)
        || !input_lines(r, "addresses", REQUIRED, MAX_PASTED_CHARACTERS, &pasted)
        || !(addresses_parse(c, pasted, &addresses) || blame_field(c, "addresses")) || !tx_begin(c)
        || !tx_end(c, invitations_send(c, &group, addresses, &outcome)))
        return false;

    size_t invited = json_array_size(j_get(outcome, "invited")), members = json_array_size(j_get(outcome, "members"));
    const char *passed_over = members ? text_format(c, " Already in the group: %zu.", members) : "";
    return reply_created(r, outcome, page_of(c, group.name),
                         text_format(c, "Invited %zu %s.%s", invited, invited == 1 ? "person" : "people", passed_over));
}

bool withdraw_invitation(struct ctx *c, struct request *r)
{
    struct group group;
    int64_t id;

    return members_find_managed(c, path_text(r, "name"), &group) && path_int(r, "id", &id) && tx_begin(c)
        && tx_end(c, invitation_withdraw(c, &group, id))
        && reply_done(r, page_of(c, group.name), "The invitation is withdrawn.");
}

/* The emailed link serves too, since someone may have been invited at another address than their account's. */
static bool find_invitation(struct ctx *c, struct request *r, struct invitation *invitation)
{
    int64_t id;

    if (!path_int(r, "id", &id))
        return false;
    if (!input_bytes(r, "token").size)
        return invitation_of_mine(c, id, invitation);
    return invitation_from_link(c, r, invitation)
        && (invitation->id == id || fail(c, E_NOT_FOUND, "There is no such invitation."));
}

bool accept_invitation(struct ctx *c, struct request *r)
{
    struct invitation invitation;

    return tx_begin(c) && tx_end(c, find_invitation(c, r, &invitation) && invitation_accept(c, &invitation))
        && reply_done(r, page_of(c, invitation.group), text_format(c, "You have joined %s.", invitation.group));
}

bool decline_invitation(struct ctx *c, struct request *r)
{
    struct invitation invitation;

    return tx_begin(c) && tx_end(c, find_invitation(c, r, &invitation) && invitation_decline(c, &invitation))
        && reply_done(r, "/groups", "The invitation is declined.");
}
