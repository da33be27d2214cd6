/* The controller's settings for fair-share, and what it charges for a job. */
#pragma once

#include "slurm/rest.h"
#include "slurm/tres.h"

#define SLURM_RESET_PERIODS "none daily weekly monthly quarterly yearly"

/* Gives algorithm (fair_tree, classic or off), half_life_seconds (0: no decay), calc_period_seconds, reset_period
 * (none, daily, weekly, monthly, quarterly or yearly), dampening and billing (sum, max or max_gres).
 * REST has them from v0.0.45; before that this needs scontrol. */
MUST_USE bool slurm_priority_settings(struct ctx *c, const struct slurm *slurm, json_t **settings);
/* The same, from an object of slurm.conf's names: /conf's, or slurm_config_from_text's. */
MUST_USE bool slurm_read_priority(struct ctx *c, const json_t *config, json_t **settings);
/* Takes what `scontrol show config` prints. */
json_t *slurm_config_from_text(struct ctx *c, const char *text);

/* TRESBillingWeights, from one item of "partitions"; "" if it has none. */
const char *slurm_billing_weights(const json_t *partition);
/* UsageFactor, from one item of "qos". */
double slurm_usage_factor(const json_t *qos);

/* What a job adds to RawUsage each second. `gpu_types` is the mix that its GPUs are taken to come from: a list of
 * type and total. `billing` is as in the settings. */
double slurm_billing_rate(struct ctx *c, const char *weights, const char *billing, struct tres job,
                          const json_t *gpu_types);
