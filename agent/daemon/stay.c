/* Verbs for suspending people and ending groups, and for finding out why someone cannot log in. */
#include "agent/daemon/stay/verbs.h"

static const struct verb verbs[] = {
    {"user.block", block_user, "blocks"}, {"group.block", block_group, "blocks"},
    {"user.cancel_jobs", cancel_jobs_of}, {"user.end_sessions", end_sessions, "sessions"},
    {"user.check_login", check_login},    {0},
};

const struct module stay_module = {verbs};
