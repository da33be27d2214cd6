/* Job messages on their way out. Each is a row and a task. */
#pragma once

#include "db/task.h"
#include "notify/card.h"

extern const struct task_kind send_job_mail_task, send_job_slack_task;

/* What follows the connector: the address, or Slack's id. */
const char *destination_recipient(const char *destination);

/* Queues a card about `job_user`'s jobs, and gives it its footer. `kind` is job, summary, array_summary or test. Call
 * it in a transaction. A destination "none:NAME" is only recorded, as not delivered. */
MUST_USE bool outbox_add(struct ctx *c, const char *destination, const char *job_user, const char *kind,
                         struct card *card, int64_t *message_id);
/* Has any message that is not sent tried again now. */
MUST_USE bool outbox_retry(struct ctx *c, int64_t message_id);
