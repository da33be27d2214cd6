/* Offers to join a group. Nobody is added until they accept. */
#pragma once

#include "server/groups/members.h"

/* SQL: the open ones. An offer lasts only while whoever made it could still make it. */
#define OPEN_INVITATIONS                                                                                               \
    "invitation JOIN team ON team.id = invitation.team_id JOIN person inviter ON inviter.id = inviter_id"              \
    " AND invitation.expires_at > :now AND inviter.state = 'active' AND (inviter.is_admin OR EXISTS"                   \
    " (SELECT 1 FROM member WHERE member.team_id = team.id AND person_id = inviter_id AND role <> 'member'))"
#define INVITATION_IS_MINE "invitation.email = (SELECT email FROM person WHERE id = :me AND home IS NOT NULL)"

struct invitation {
    int64_t id, team_id;
    const char *email, *group, *inviter, *inviter_name;
};

/* Each fails with E_NOT_FOUND. The first reads the request's `token`; the second finds one to the actor's address. */
MUST_USE bool invitation_from_link(struct ctx *c, struct request *r, struct invitation *invitation);
MUST_USE bool invitation_of_mine(struct ctx *c, int64_t id, struct invitation *invitation);
json_t *invitation_value(struct ctx *c, const struct invitation *invitation);

/* Call each in a transaction. */

/* Mails each address but those of members, and gives the lists `invited` and `members`. Whether an address has an
 * account makes no difference that the actor can see. */
MUST_USE bool invitations_send(struct ctx *c, const struct group *group, const json_t *addresses, json_t **outcome);
MUST_USE bool invitation_withdraw(struct ctx *c, const struct group *group, int64_t id);
/* Deletes those that a person could no longer send, so that none works again when the person gets the right back. */
MUST_USE bool invitations_end_stale(struct ctx *c, int64_t inviter_id);
/* Uses it up, for someone new. */
MUST_USE bool invitation_use(struct ctx *c, const struct invitation *invitation);
/* The actor's answer. */
MUST_USE bool invitation_accept(struct ctx *c, const struct invitation *invitation);
MUST_USE bool invitation_decline(struct ctx *c, const struct invitation *invitation);
