/* Requests of every kind share one table, one set of states, one thread of comments and one inbox.
 *
 *     pending -> approved -> applied
 *        |          |  ^
 *        |          v  | retry
 *        |         failed -> rejected (only while nothing has been made)
 *        +-> rejected, withdrawn
 */
#pragma once

#include "server/core/http/route.h"
#include "server/core/portal/feature.h"

struct request_row {
    int64_t id, person_id;
    int64_t team_id; /* 0: none. That group's leads can see the request. */
    const struct request_kind *kind;
    const char *state, *summary, *reason;
    json_t *details;
    int64_t steps_done;
    bool is_repeat; /* set by requests_open */
};

/* One part of a request's effect. It runs in a task, outside any transaction, and must be safe to repeat. */
struct request_step {
    const char *title;
    bool (*run)(struct ctx *c, const struct request_row *request);
};

/* A kind's part of the request page is the template requests/kinds/NAME, which requests/show includes.
 * All but `read` and `show` run in the transaction that changes the state. Only `name`, `steps` and `applied` are
 * required. */
struct request_kind {
    const char *name;
    const struct request_step *steps; /* ends with {0} */
    const struct task_kind *task;     /* made with REQUEST_TASK, if the steps need another lane than cluster_lane */
    bool is_question;                 /* there is nothing to decide: approving it only closes its thread */

    /* Reads and checks a new request, filling in `summary`, `details` and perhaps `team_id`. It may call the network.
     * Without it, POST /requests does not take this kind. */
    bool (*read)(struct ctx *c, struct request *r, struct request_row *request);
    /* Checks what another request might have changed since `read`, and says whether site policy approves it now. */
    bool (*opened)(struct ctx *c, const struct request_row *request, bool *is_approved);
    /* Whether the leads of its group may decide it, as well as the admins. */
    bool (*is_for_leads)(const struct request_row *request);
    /* Adds to r->view what the kind's template needs. */
    bool (*show)(struct ctx *c, struct request *r, const struct request_row *request);
    /* Records the decision in the kind's own rows. It may read the approver's input (`r` is NULL when policy decides),
     * and change `team_id`, `summary` and `details`. */
    bool (*approved)(struct ctx *c, struct request *r, struct request_row *request);
    /* Whether the steps done so far made nothing, so that after a failure it can be rejected; and how that is done. */
    bool (*is_revocable)(const struct request_row *request);
    bool (*revoked)(struct ctx *c, const struct request_row *request);
    /* Every step is done: tells the person. */
    bool (*applied)(struct ctx *c, const struct request_row *request);
};

#define REQUEST_TASK(name, lane)                                                                                       \
    {                                                                                                                  \
        name, "Carry out a request", lane, .run = requests_apply, .failed = requests_mark_failed,                      \
                                           .retried = requests_mark_retried                                            \
    }
bool requests_apply(struct ctx *c, int64_t id);
bool requests_mark_failed(struct ctx *c, int64_t id, const char *cause);
bool requests_mark_retried(struct ctx *c, int64_t id);
const struct task_kind *requests_task(const struct request_row *request);

/* Makes the actor's request from the input, and replies. A kind's own form posts to a route (in the WAITS pool) whose
 * handler calls this. */
MUST_USE bool requests_create(struct ctx *c, struct request *r, const struct request_kind *kind);
/* NULL if there is none. */
const struct request_kind *requests_kind_named(const char *name);

/* Call each in a transaction. */

/* Adds a pending request, sets its id, and tells those who decide it, unless policy approves it. If an equal one
 * is pending, this becomes that one. */
MUST_USE bool requests_open(struct ctx *c, struct request_row *request);
/* Nobody but a site's only admin approves their own. Who else may decide is for the caller to check. */
MUST_USE bool requests_approve(struct ctx *c, struct request *r, struct request_row *request, const char *comment);
MUST_USE bool requests_reject(struct ctx *c, struct request_row *request, const char *comment);
MUST_USE bool requests_withdraw(struct ctx *c, struct request_row *request, const char *comment);
/* The same for one that may be under way. Its task goes, and undoing what it has done is for its kind. */
MUST_USE bool requests_cancel(struct ctx *c, const struct request_row *request);
/* Stores `details` as they are now. */
MUST_USE bool requests_save_details(struct ctx *c, const struct request_row *request);
/* Has its task begin at the first step again. */
MUST_USE bool requests_start_over(struct ctx *c, int64_t id);
/* Adds to the thread, and tells the other side. */
MUST_USE bool requests_comment(struct ctx *c, const struct request_row *request, const char *text);

/* Whoever may see it or not. */
MUST_USE bool requests_get(struct ctx *c, int64_t id, struct request_row *request);
bool requests_is_for_leads(const struct request_row *request);
char *requests_path(struct ctx *c, const struct request_row *request);

extern const struct task_kind apply_request_task;

extern const struct scope requests_scope;

/* For the core's own subscriptions. */
MUST_USE bool requests_follow_person(struct ctx *c, int64_t person_id, enum person_change change);
MUST_USE bool requests_follow_restore(struct ctx *c);
