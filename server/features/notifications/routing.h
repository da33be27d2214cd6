/* Decides who hears of an event. Saying so twice changes nothing. Call these in a transaction. */
#pragma once

#include "notify/card.h"
#include "server/features/notifications/events.h"

/* Records an event of the mirror's, for the channels that its owner chose. */
MUST_USE bool route_by_account(struct ctx *c, struct event *event);
/* Records an event that Slurm mailed, for the recipients that its script named. */
MUST_USE bool route_by_script(struct ctx *c, struct event *event, const char *mail_user);
/* Sends what a refused message told of by email instead, unless that address has it already. */
MUST_USE bool route_around(struct ctx *c, int64_t message_id, const char *cause);

/* Queues a card as outbox_add does. */
MUST_USE bool route_to(struct ctx *c, const char *destination, const char *job_user, const char *kind,
                       struct card *card, int64_t *message_id);
