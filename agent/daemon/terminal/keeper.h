/* The process that holds a terminal: its pty, its srun and its scrollback. It outlives every connection to it. */
#pragma once

#include "agent/daemon/verb.h"

/* Serves clients of `listener`, one at a time, until the shell has ended or it is told to end. The shell is started
 * for the first of them, whose window it fits. */
void keeper_run(struct ctx *c, int listener, const char *const *argv);
