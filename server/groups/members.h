/* Who is in a group, and in what role. A lead may do everything; a deputy all but change roles and remove leaders. */
#pragma once

#include "base/config.h"
#include "server/groups/groups.h"
#include "server/people/people.h"
#include "server/requests/requests.h"

extern struct groups_policy {
    bool new_people_need_admin;
} groups_policy;

/* SQL, about a row of `member_change`. */
#define CHANGE_IS_SYNCING "EXISTS (SELECT 1 FROM task WHERE kind = 'sync_member' AND subject_id = member_change.id)"

struct group {
    int64_t id;
    const char *name;
    const char *my_role; /* NULL: the actor is not in it */
    bool can_manage, can_appoint;
};

/* A group that the actor is in, or any for an admin. Fails with E_NOT_FOUND. */
MUST_USE bool members_find_group(struct ctx *c, const char *name, struct group *group);
/* The same, but fails with E_FORBIDDEN unless they may act as its lead. */
MUST_USE bool members_find_managed(struct ctx *c, const char *name, struct group *group);
/* Fails with E_CONFLICT unless the group is open, and the person is active, has an account and is not in it. */
MUST_USE bool members_check_can_join(struct ctx *c, int64_t team_id, int64_t person_id);

/* Call each in a transaction. They queue the task that makes the cluster match. */

MUST_USE bool members_add(struct ctx *c, int64_t team_id, int64_t person_id);
/* Their jobs in the group are cancelled, since Slurm keeps an association while it has jobs. */
MUST_USE bool members_drop(struct ctx *c, int64_t team_id, int64_t person_id);
/* These two check that the actor may, and that the group keeps a lead. */
MUST_USE bool members_remove(struct ctx *c, const struct group *group, const char *username);
MUST_USE bool members_set_role(struct ctx *c, const struct group *group, const char *username, const char *role);

/* Has the agent put the person in the group or take them out, as the database says now. Only from LANE_CLUSTER. */
MUST_USE bool members_sync(struct ctx *c, int64_t team_id, int64_t person_id);
extern const struct task_kind sync_member_task;

/* The request to join a group. Its details are `group`. */
extern const struct request_kind join_kind;
