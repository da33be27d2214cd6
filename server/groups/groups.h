/* Groups. Each is one Unix group and one Slurm account. */
#pragma once

#include "db/task.h"
#include "server/http/route.h"

/* SQL: the ids of the actor's groups, and of those in which they may act as a lead, which a deputy may too. */
#define MY_TEAMS "(SELECT team_id FROM member WHERE person_id = :me)"
#define TEAMS_I_LEAD "(SELECT team_id FROM member WHERE person_id = :me AND role <> 'member')"
/* SQL, about a row of `team`. */
#define TEAM_IS_ENDED "EXISTS (SELECT 1 FROM term WHERE term.team_id = team.id AND is_over)"

/* Fails with E_NOT_FOUND. */
MUST_USE bool groups_named(struct ctx *c, const char *name, int64_t *id);
/* For a form: the groups that exist on the cluster, each with `name` and `is_chosen`. */
MUST_USE bool groups_on_offer(struct ctx *c, const char *chosen, json_t **groups);

/* Fails with E_CONFLICT unless the group is set up and has not ended. */
MUST_USE bool groups_check_is_open(struct ctx *c, int64_t id);
/* Mails its active leads and deputies but not the actor; or if it has none, the admins. */
MUST_USE bool groups_mail_leads(struct ctx *c, int64_t id, const char *subject, const char *text);

/* These change only the database. Call them in a transaction. */
MUST_USE bool groups_add(struct ctx *c, const char *name, int64_t *id);
MUST_USE bool groups_add_member(struct ctx *c, int64_t id, int64_t person_id, const char *role);

/* These have the agent make the cluster match. Each is safe to repeat. */
MUST_USE bool groups_ensure(struct ctx *c, int64_t id);
MUST_USE bool groups_ensure_member(struct ctx *c, int64_t id, int64_t person_id);
extern const struct task_kind sync_group_task;

/* Reads a name for a new user or group, which share one set of names, and refuses one that the portal or the
 * cluster has. When the cluster cannot be asked the name passes, and the agent decides later. Needs the WAITS pool.
 * Sets `only_links` in the view where accounts are made elsewhere, so that the name is one that somebody has. */
MUST_USE bool input_new_name(struct request *r, const char *field, const char **name);
/* The portal's half of that check. Fails with E_CONFLICT. */
MUST_USE bool groups_check_name_is_free(struct ctx *c, const char *name);
