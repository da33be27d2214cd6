/* Who is in a group, and in what role. */
#pragma once

#include "db/task.h"
#include "server/core/accounts/people.h"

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

/* Call each in a transaction. They tell the features that subscribe, and queue the task that makes the cluster match.
 */
MUST_USE bool members_join(struct ctx *c, int64_t team_id, int64_t person_id);
MUST_USE bool members_change_role(struct ctx *c, const struct group *group, const struct person *person,
                                  const char *role);
/* It remembers which they led, until members_forget_led. */
MUST_USE bool members_drop_from_all(struct ctx *c, int64_t person_id);
MUST_USE bool members_forget_led(struct ctx *c, int64_t person_id);
/* Their jobs in the group are cancelled, since Slurm keeps an association while it has jobs. */
MUST_USE bool members_drop(struct ctx *c, int64_t team_id, int64_t person_id);

/* Has the agent put the person in the group or take them out, as the database says now. Only from &cluster_lane. */
MUST_USE bool members_sync(struct ctx *c, int64_t team_id, int64_t person_id);
extern const struct task_kind sync_member_task;
