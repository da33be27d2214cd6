/* Who besides its owner may read a job's log and script: its group if the owner says so, and the admins while the owner
 * has a question open about it. */
#pragma once

#include "server/core/mirror/jobs.h"
#include "server/core/requests/requests.h"

struct job_sharing {
    bool may_read_log, may_read_script; /* the actor */
    bool is_with_group;
    int64_t question_id; /* an open one that the actor may see, or 0 */
};

MUST_USE bool job_sharing(struct ctx *c, const struct job *job, struct job_sharing *sharing);

extern const struct request_kind question_kind;
route_handler show_question_form, ask_question, share_log, stop_sharing_log;
