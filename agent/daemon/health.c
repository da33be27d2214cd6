/* Verbs for `gatehouse doctor`. The checks are in health/. */
#include "agent/daemon/health/health.h"

static bool ping(struct ctx *c, struct call *call)
{
    return true;
}

static const struct verb verbs[] = {
    {"ping", ping, .is_frequent = true},
    {"health.slurmrestd", check_slurmrestd},
    {"health.token", check_token},
    {"health.clock", check_clock},
    {"health.accounting", check_accounting},
    {"health.private_data", check_private_data},
    {"health.root_rights", check_root_rights},
    {"health.key_folder", check_key_folder},
    {"health.quotas", check_quotas},
    {"health.secrets", check_agent_secrets},
    {0},
};

const struct module health_module = {verbs};
