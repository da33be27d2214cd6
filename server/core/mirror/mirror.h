/* The mirror of Slurm as a whole: how fresh it is, and how to have it read something sooner. No page calls Slurm for a
 * list. jobs.h, nodes.h and limits.h give out what it holds. */
#pragma once

#include "base/ctx.h"

struct request;

struct contact {
    bool is_connected;
    int64_t read_at;   /* when Slurm last answered, or 0 */
    const char *cause; /* NULL while it is connected */
};

MUST_USE bool mirror_contact(struct ctx *c, struct contact *contact);
/* Puts that in r->view as `cluster`, for the template mirror/contact. */
MUST_USE bool mirror_show_contact(struct ctx *c, struct request *r);
/* Fails at once, with the reason, when the pollers cannot reach Slurm. */
MUST_USE bool mirror_require_cluster(struct ctx *c);

/* Has the next round of polling begin now. */
void mirror_wake(void);
/* Waits a moment for the mirror to show jobs that were just cancelled. */
void mirror_catch_up(void);
/* The same for any change to one job, its submission included. It is read first, however many others have changed. */
void mirror_reread_job(int64_t base_id);
/* Says that someone is looking at this pending job, which moves it up the order of rereading. It adds no call. */
void mirror_watch_job(int64_t base_id);
/* Call after changing a node or a reservation. It waits a moment for the mirror to show that. */
void mirror_reread_nodes(void);
/* Call after changing shares or a limit in Slurm. */
void mirror_reread_limits(void);
/* Waits a moment for the limits to be read again, unless they just were. */
void mirror_await_limits(void);

/* Whether the file was deleted or damaged under this portal, which has then been told to stop and must start again.
 * `check_now` looks once more, after a failure. */
bool mirror_is_lost(struct ctx *c, bool check_now);
