/* Offers to join a group. Nobody is added until they accept. */
#pragma once

#include "server/core/accounts/members.h"
#include "server/features/groups/groups.h"

MUST_USE bool invitation_of_mine(struct ctx *c, int64_t id, struct invitation *invitation);

/* Call each in a transaction. */

/* Mails each address but those of members, and gives the lists `invited` and `members`. Whether an address has an
 * account makes no difference that the actor can see. */
MUST_USE bool invitations_send(struct ctx *c, const struct group *group, const json_t *addresses, json_t **outcome);
MUST_USE bool invitation_withdraw(struct ctx *c, const struct group *group, int64_t id);
/* Deletes those that a person could no longer send, so that none works again when the person gets the right back. */
MUST_USE bool invitations_end_stale(struct ctx *c, int64_t inviter_id);
/* The actor's answer. */
MUST_USE bool invitation_accept(struct ctx *c, const struct invitation *invitation);
MUST_USE bool invitation_decline(struct ctx *c, const struct invitation *invitation);
