/* Groups. Each is one Unix group and one Slurm account. */
#pragma once

#include "db/task.h"
#include "server/core/http/route.h"

/* Fails with E_NOT_FOUND. */
MUST_USE bool groups_named(struct ctx *c, const char *name, int64_t *id);
/* For a form: the groups that exist on the cluster, each with `name` and `is_chosen`. */
MUST_USE bool groups_on_offer(struct ctx *c, const char *chosen, json_t **groups);

/* These change only the database. Call them in a transaction. */
MUST_USE bool groups_add(struct ctx *c, const char *name, int64_t *id);
MUST_USE bool groups_add_member(struct ctx *c, int64_t id, int64_t person_id, const char *role);

/* Records a group that the cluster has already. `gid` is 0 if it has no Unix group. */
MUST_USE bool groups_adopt(struct ctx *c, const char *name, int64_t gid, const char *unix_group, int64_t *id);
/* Undoes groups_add_member, and groups_add too, for a newcomer of whom the cluster has not heard. */
MUST_USE bool groups_take_back(struct ctx *c, int64_t id, int64_t person_id);

/* These have the agent make the cluster match. Each is safe to repeat. */
MUST_USE bool groups_ensure(struct ctx *c, int64_t id);
MUST_USE bool groups_ensure_member(struct ctx *c, int64_t id, int64_t person_id);
extern const struct task_kind sync_group_task;
/* For tasks that change accounts, groups and associations, so that no two do so at once. */
extern const struct task_lane cluster_lane;

/* Reads a name for a new user or group, which share one set of names, and refuses one that the portal or the
 * cluster has. When the cluster cannot be asked the name passes, and the agent decides later. Needs the WAITS pool.
 * Sets `only_links` in the view where accounts are made elsewhere, so that the name is one that somebody has. */
MUST_USE bool input_new_name(struct request *r, const char *field, const char **name);
/* The portal's half of that check. Fails with E_CONFLICT. */
MUST_USE bool groups_check_name_is_free(struct ctx *c, const char *name);
