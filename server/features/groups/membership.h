/* Who may join, leave or change roles. A lead may do everything; a deputy all but change roles and remove leaders. */
#pragma once

#include "server/core/accounts/members.h"
#include "server/core/portal/feature.h"
#include "server/core/requests/requests.h"

/* Fails with E_CONFLICT unless the group is open, and the person is active, has an account and is not in it. */
MUST_USE bool members_check_can_join(struct ctx *c, int64_t team_id, int64_t person_id);

MUST_USE bool members_add(struct ctx *c, int64_t team_id, int64_t person_id);

/* These two check that the actor may, and that the group keeps a lead. */
MUST_USE bool members_remove(struct ctx *c, const struct group *group, const char *username);
MUST_USE bool members_set_role(struct ctx *c, const struct group *group, const char *username, const char *role);

/* The request to join a group. Its details are `group`. */
extern const struct request_kind join_kind;

MUST_USE bool groups_follow_member(struct ctx *c, int64_t team_id, int64_t person_id, enum member_change change);
MUST_USE bool groups_follow_person(struct ctx *c, int64_t person_id, enum person_change change);
