/* A space is a home or a shared folder. Its limit is its base plus the grants that have not ended. */
#pragma once

#include "base/config.h"
#include "db/task.h"

extern struct storage_config {
    int64_t base_bytes, base_files, largest_request_bytes, read_seconds;
    int64_t policy_bytes, policy_seconds, policy_total_bytes;
} storage_config;

extern const struct setting storage_settings[];

struct space {
    int64_t id, owner_id, ends_at;
    const char *kind, *name, *path, *state;
    const char *place;                            /* its volume */
    const char *sharing;                          /* of a folder: acl, own_group or team_group */
    int64_t used_bytes, limit_bytes, limit_files; /* a limit of 0 is none */
    bool is_folder, is_mine;
    bool is_enforced; /* or else the site only reports usage */
};

/* agent_call, for the storage verbs. They send white space while they work, so that a long one does not time out. */
MUST_USE bool storage_call(struct ctx *c, const char *verb, json_t *arguments, json_t **result);

/* Whoever may see it or not. */
MUST_USE bool space_get(struct ctx *c, int64_t id, struct space *space);
/* Only if the actor may see it. */
MUST_USE bool space_find(struct ctx *c, int64_t id, struct space *space);
MUST_USE bool space_find_named(struct ctx *c, const char *kind, const char *name, struct space *space);

/* "the home of alice", "the folder weights" */
char *space_title(struct ctx *c, const struct space *space);
/* Mails its owner, if it has one. The link to its page is added. */
MUST_USE bool space_mail(struct ctx *c, const struct space *space, const char *subject, const char *text);
MUST_USE bool space_audit(struct ctx *c, const char *action, const struct space *space, const char *detail);

/* Has the agent make the directory and its limit match the database. */
MUST_USE bool space_sync(struct ctx *c, int64_t id);
/* Queues that. Call it in a transaction. */
MUST_USE bool space_sync_later(struct ctx *c, int64_t id);
/* Each has a lane, so that neither a hung volume nor a change to every home holds up the rest. */
extern const struct task_kind sync_home_task, sync_folder_task, follow_base_task;
/* For a task_kind's `failed`: tells the admins. */
MUST_USE bool space_report_failure(struct ctx *c, int64_t id, const char *cause);

/* Call each in a transaction. */
MUST_USE bool space_set_base(struct ctx *c, const struct space *space, int64_t bytes, int64_t files);
MUST_USE bool space_repair(struct ctx *c, const struct space *space);

/* Brings standard homes in line with the site's settings. */
MUST_USE bool spaces_start(struct ctx *c);

extern const struct task_lane homes_lane, folders_lane, grants_lane, base_quota_lane, members_lane, scan_lane;

/* What storage does at the core's call. */
MUST_USE bool spaces_add_to_handover(struct ctx *c, int64_t person_id, json_t *value);
MUST_USE bool spaces_follow_restore(struct ctx *c);
