/* The agent's part of `gatehouse doctor`. A check's error says how to mend it; it may also set `note` in the result. */
#pragma once

#include "agent/daemon/verb.h"

typedef bool health_check(struct ctx *c, struct call *call);

health_check check_slurmrestd, check_token, check_clock, check_accounting, check_private_data;
health_check check_root_rights, check_key_folder, check_quotas, check_agent_secrets;

/* Adds advice to the present error. False. */
#define advise(c, format, ...) reword(c, "%s\n" format, (c)->error.message, ##__VA_ARGS__)
