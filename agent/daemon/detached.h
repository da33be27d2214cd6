/* Work for a user that may last long or hang. It runs in a process that has become the user and that answers the
 * client itself, so it holds none of the agent's few places for calls. Each user has a limited number of them. */
#pragma once

#include "agent/daemon/verb.h"

/* For the managed user whom the argument `user` names. The process is killed once it has shown no sign of life for
 * ten seconds. `prepare` is optional, and runs as root before that. */
MUST_USE bool run_detached(struct ctx *c, struct call *call, verb_handler *prepare, verb_handler *work);

/* Shows that sign of life, and once a second sends the client an empty DATA frame. */
MUST_USE bool detached_pulse(struct ctx *c, struct call *call);
/* The same at once. From then on it may be silent for minutes, as a busy file system can make it. */
MUST_USE bool detached_settle_in(struct ctx *c, struct call *call);
/* Sends data, which is a sign of life too. */
MUST_USE bool detached_send(struct ctx *c, struct call *call, struct bytes data);
/* Takes the user's lock of this number until the process ends. False if another has held it for some seconds. */
bool detached_lock(int64_t number);
