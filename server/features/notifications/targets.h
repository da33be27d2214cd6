/* Turns a job's --mail-user into destinations. */
#pragma once

#include "server/core/messages/recipient.h"

struct targets {
    json_t *destinations; /* "mailto:a@example.org", "slack:U012ABCDEF" */
    const char *note;     /* for the owner, on what could not be used; "" if all could */
};

/* Counts those who are not the owner against the owner's daily limit, so call it in a transaction. */
MUST_USE bool targets_resolve(struct ctx *c, const struct recipient *owner, const char *account, const char *mail_user,
                              struct targets *targets);
/* The destination of the Slack channel of a job's group; NULL without one. */
MUST_USE bool targets_group_channel(struct ctx *c, const char *account, const char **destination);
