/* Reads what the programs of a node check print. Nothing here reads the database or the cluster. */
#pragma once

#include "base/json.h"

/* Every table of nccl-tests in the text, whatever else is there. Each has `sizes[]` of `size_bytes` and `bus_gbps` (the
 * better of out of place and in place), `peak_gbps`, `average_gbps`, `wrong_values`, and `is_whole`, which says that
 * the program's own average was there. That also counts rows that were cut from the text. GB is 10^9 bytes. */
json_t *nccl_read(struct ctx *c, const char *text);

/* The lines of the nvidia-smi query in web/templates/node_checks/job.sh. Each has `index`, `name`, `driver`,
 * `memory_bytes`, `celsius` and `ecc_errors`, the last three null where the GPU does not say, and `has_error` if it
 * could not. */
json_t *nvidia_smi_read(struct ctx *c, const char *text);

/* How many pings came back to `rping -c -v`. */
int64_t rping_read(const char *text);

/* The log of a check's job as sections of `test`, `nodes[]`, `status` and `output`. */
json_t *check_log_read(struct ctx *c, const char *log, bool *is_whole);
