/* Mirrors nodes, partitions, reservations and limits. */
#pragma once

#include "base/worker.h"

extern struct worker surveyor;

MUST_USE bool surveyor_open(struct ctx *c);
