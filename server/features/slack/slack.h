/* The Slack app. Private to this feature: others read the tables slack_link and slack_channel. */
#pragma once

#include "base/worker.h"
#include "db/task.h"
#include "server/core/http/route.h"

extern struct slack_app {
    const char *signing_secret_file, *admin_channel;
    bool has_approval_buttons;
} slack_app;

/* linking.c: the page on which people link themselves and their groups' channels. */
route_handler show_slack, link_by_email, send_code, take_code, unlink_member, unlink_channel;

/* caller.c */
MUST_USE bool slack_read_signing_secret(struct ctx *c);
/* Checks the request's signature and its age. */
MUST_USE bool slack_verify(struct ctx *c, struct request *r);
/* Makes the active person who is linked to this member the actor, or fails with E_FORBIDDEN. */
MUST_USE bool slack_act_as(struct ctx *c, const char *member_id);
/* Takes the context's error as a sentence for the member. */
const char *slack_complaint(struct ctx *c);

/* command.c: /cluster. */
route_handler answer_command;

/* inbox.c: requests in the admins' channel. */
route_handler answer_button;
extern struct worker slack_inbox_watcher;
extern const struct task_kind slack_post_task;
