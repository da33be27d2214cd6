/* Reads the present state of each GPU from a Prometheus that has the metrics of NVIDIA's DCGM exporter. */
#pragma once

#include "base/json.h"

/* Gives `devices`, which maps a name such as "gpu1/0" to its value, and `jobs`, which maps the id of a job to the
 * devices that the exporter marks with it. DCGM's marks for "no value" are left out. */
MUST_USE bool prometheus_read_percents(struct ctx *c, json_t **readings);
MUST_USE bool prometheus_read_memories(struct ctx *c, json_t **readings);

/* For `gatehouse doctor`. */
MUST_USE bool prometheus_check(struct ctx *c);
