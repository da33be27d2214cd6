/* The agent's part of `gatehouse doctor`. A check's error says how to mend it; it may also set `note` in the result. */
#pragma once

#include "agent/daemon/verb.h"

/* Adds advice to the present error. False. */
#define advise(c, format, ...) reword(c, "%s\n" format, (c)->error.message, ##__VA_ARGS__)
