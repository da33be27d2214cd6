/* Ending the SSH sessions of people who are suspended. The agent does it on its own host, and gatehouse-logins on the
 * other login nodes. Both run as root. */
#pragma once

#include "base/ctx.h"

#include <sys/types.h>

/* Inside the key folder. It has a file for each suspended user, which holds their uid. */
#define SUSPENDED_FOLDER ".suspended"

/* Kills the user's processes that came from a login, and leaves those of Slurm's jobs alone. It does nothing unless
 * the name has this uid here, and the uid is an ordinary user's. */
MUST_USE bool logins_end(struct ctx *c, const char *username, uid_t uid);
