/* What the sections of a check's log say of each node. Nothing here reads the database or the cluster. */
#pragma once

#include "base/json.h"

/* `gpus` gives each node of the check its `type` and `count`. A result has `node` ("" for all of them together),
 * `test`, `partner`, `state` (passed, failed or skipped), `summary`, `kind`, `rows[]`, `output`, and if it measured
 * them, `peak_gbps` and `average_gbps`. */
json_t *verdicts_of(struct ctx *c, const json_t *sections, const json_t *gpus);

/* The median of the others among `peaks`, which are in rising order and are at least two. */
double peer_median(const json_t *peaks, size_t own);
