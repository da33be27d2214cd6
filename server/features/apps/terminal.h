/* A terminal's page and its WebSocket. The shell itself is held by a process of the agent's: see agent/terminal.h. */
#pragma once

#include "server/core/portal/feature.h"

/* Passes messages between the request's WebSocket and the keeper of one of the actor's terminals, until either ends. */
MUST_USE bool terminal_attach(struct ctx *c, struct request *r, int64_t id);

extern const struct task_kind end_terminal_task;
bool terminals_follow_person(struct ctx *c, int64_t person_id, enum person_change change);
