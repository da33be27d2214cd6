/* Slurm's "trackable resources": cpu=32,mem=256G,node=2,gres/gpu=4,gres/gpu:a100=4 */
#pragma once

#include "base/json.h"

struct tres {
    int64_t cpus, nodes, memory_bytes;
    int64_t gpus; /* each counted once, though Slurm lists them by type too */
    /* JSON pairs that add up to `gpus`, such as [["a100",2],["",1]]; "" if no type is named. */
    const char *gpu_types;
    int64_t shards;
};

struct tres tres_from_text(struct ctx *c, const char *text);
/* A node's GPUs, from its "gres" and "gres_used": a list of `type` ("" if it has none), `total` and `used`.
 * A GPU counts as used while any of its shards is. */
json_t *tres_node_gpus(struct ctx *c, const char *configured, const char *used);
/* How many shards a node's "gres" has for each GPU, or 0. */
double tres_shards_per_gpu(struct ctx *c, const char *configured);
/* Takes the shards and the types from a job's "gres_detail", for a site that does not account for GPUs by type. */
void tres_learn_types(struct ctx *c, struct tres *tres, const char *detail);
/* The indexes of the GPUs in one node's part of "gres_detail": gpu:a100:3(IDX:0,5-6) */
json_t *tres_gpu_indexes(struct ctx *c, const char *detail);
/* From accounting's form: [{"type": "gres", "name": "gpu", "count": 4}, ...] */
struct tres tres_from_list(struct ctx *c, const json_t *list);
