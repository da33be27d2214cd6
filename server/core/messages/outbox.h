/* Messages on their way out. Each is a row and a task. */
#pragma once

#include "db/task.h"
#include "notify/card.h"
#include "server/core/messages/recipient.h"

extern const struct task_lane mail_lane, slack_lane;
extern const struct task_kind send_mail_task, send_job_mail_task, send_job_slack_task;

/* These two are for messages.c. With `falls_back`, the text goes by email if Slack will not take it. */
MUST_USE bool outbox_add_email(struct ctx *c, const char *recipient, const char *subject, const char *body,
                               const char *html);
MUST_USE bool outbox_add_direct_message(struct ctx *c, const struct recipient *recipient, const char *subject,
                                        const char *text, bool falls_back);

/* What follows the connector: the address, or Slack's id. */
const char *destination_recipient(const char *destination);

/* Queues a card about `job_user`'s jobs, and gives it its footer. `kind` is job, summary, array_summary or test. Call
 * it in a transaction. A destination "none:NAME" is only recorded, as not delivered. */
MUST_USE bool outbox_add(struct ctx *c, const char *destination, const char *job_user, const char *kind,
                         struct card *card, int64_t *message_id);
/* Has any message that is not sent tried again now. */
MUST_USE bool outbox_retry(struct ctx *c, int64_t message_id);

/* What the job's owner sees in place of the address. */
MUST_USE bool outbox_set_alias(struct ctx *c, int64_t message_id, const char *alias);
/* Deletes the messages about jobs from before that time, sent or not. */
MUST_USE bool outbox_forget_job_messages(struct ctx *c, int64_t before);
MUST_USE bool outbox_prune(struct ctx *c, int64_t before, bool *has_pruned);
