/* The shared Hugging Face cache. The disk says what is there; the database says who asked for it and who may read it.
 */
#pragma once

#include "agent/repo.h"
#include "server/core/portal/feature.h"
#include "server/core/requests/requests.h"

extern struct models_settings {
    int64_t budget_bytes, approve_under_bytes; /* 0: none */
    int64_t unused_seconds, notice_seconds, scan_seconds;
    bool removes_unused;
} models;

struct model {
    int64_t id;
    struct repo repo;
    bool is_plain, is_gated, is_restricted;
};

/* catalogue.c */

MUST_USE bool models_get(struct ctx *c, int64_t id, struct model *model);
/* An entry that is listed, and that the actor may see. */
MUST_USE bool models_find(struct ctx *c, int64_t id, struct model *model);
/* Its place, size, budget and policy. Fails with E_CONFLICT on a site without a cache. */
MUST_USE bool models_cache(struct ctx *c, json_t **cache);
/* Makes the rows match the disk: all of them, or those of one repository. */
MUST_USE bool models_scan(struct ctx *c, const struct repo *only);
/* Calls a verb of the agent with the entry's type and name added to `arguments`. */
MUST_USE bool models_call(struct ctx *c, const char *verb, const struct model *model, json_t *arguments,
                          json_t **result);
char *models_path(struct ctx *c, int64_t id);

/* snippets.c */

/* Adds `path` and `snippets` to an entry's row, and takes out what only they need. */
void models_add_snippets(struct ctx *c, json_t *entry, const char *cache_path);

/* asking.c */

/* Asks for the Hub's present main branch. An admin's request is approved at once. */
MUST_USE bool models_ask_for_update(struct ctx *c, const struct model *model, struct request_row *request);
/* True if the present error only says that the actor has joined someone's request. */
bool models_joined(const struct ctx *c);
extern const struct request_kind model_request;

/* downloads.c */

/* What hub_plan said when the request was made, with `new_bytes` as it is now. */
MUST_USE bool models_plan_of(struct ctx *c, int64_t request_id, json_t **plan);
/* The download is listed: lets its asker in, and tells everyone. Call it in a transaction. */
MUST_USE bool models_announce(struct ctx *c, const struct request_row *request);
/* Fails with E_NOT_FOUND unless the actor made the request or is an admin. Call it in a transaction. */
MUST_USE bool models_cancel(struct ctx *c, int64_t request_id);
/* Mails those who asked and have not heard how their request ended. Call it in a transaction. */
MUST_USE bool models_tell_askers(struct ctx *c);
extern const struct request_step download_steps[];
extern const struct task_kind download_task, discard_download_task;

/* readers.c: call all but the last in a transaction. */

MUST_USE bool models_accept_licence(struct ctx *c, const struct model *model);
MUST_USE bool models_allow(struct ctx *c, const struct model *model, const char *username);
MUST_USE bool models_disallow(struct ctx *c, const struct model *model, const char *username);
MUST_USE bool models_restrict(struct ctx *c, const struct model *model);
/* Sets the ACL to those who are let in, and to `newcomer_id` (0: nobody), who is about to be. */
MUST_USE bool models_apply_readers(struct ctx *c, int64_t id, int64_t newcomer_id);
extern const struct task_kind model_readers_task;

/* upkeep.c: call the first three in a transaction. */

MUST_USE bool models_keep(struct ctx *c, const struct model *model);
MUST_USE bool models_pin(struct ctx *c, const struct model *model, bool is_pinned);
MUST_USE bool models_remove(struct ctx *c, const struct model *model, const char *why);
/* The entries that will go unless they are used, soonest first, each with `removal_at`. */
MUST_USE bool models_preview_removals(struct ctx *c, json_t **rows);
extern const struct task_kind remove_model_task;
extern struct worker models_upkeep_worker, models_upstream_worker;

extern const struct task_lane download_lane;

/* Someone who is suspended is taken off the access lists, and put back when they are resumed. */
MUST_USE bool readers_follow_person(struct ctx *c, int64_t person_id, enum person_change change);
MUST_USE bool readers_follow_restore(struct ctx *c);
