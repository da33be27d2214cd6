#pragma once

#include "agent/daemon/verb.h"

bool block_user(struct ctx *c, struct call *call);
bool block_group(struct ctx *c, struct call *call);
bool cancel_jobs_of(struct ctx *c, struct call *call);
bool check_login(struct ctx *c, struct call *call);
bool end_sessions(struct ctx *c, struct call *call);
