/* Stops the portal when the mirror's file is deleted or damaged, so that it can start again with a new one. */
#pragma once

#include "base/worker.h"

/* Notes which file is open. */
void guard_start(void);
extern struct worker mirror_guard;
