/* Turns a dstack task file into a batch script. Nothing here reads the database, the config or the cluster. */
#pragma once

#include "server/core/mirror/nodes.h"

/* What dstack's numbers may be. `most` is INT64_MAX where it is open. Memory is in MiB. */
struct dstack_range {
    int64_t least, most;
    bool is_given;
};

struct dstack_resources {
    struct dstack_range cpus, memory, gpus, gpu_memory, total_gpu_memory;
    int64_t shared_memory;
    json_t *gpu_names; /* any of these; none: any GPU */
    const char *gpu_vendor;
};

struct dstack_task {
    const char *name, *image, *folder, *shell; /* the last three may be NULL */
    int64_t nodes, minutes;                    /* 0 minutes: the partition's default */
    bool ends_with_master;
    json_t *commands;
    json_t *exports;    /* NAME=value, in the shell's syntax */
    json_t *open_names; /* the variables whose values must be asked for */
    json_t *ports;      /* each with `local` and `remote` */
    json_t *fleets;
    struct dstack_resources resources;
    json_t *lines;    /* a key -> the line that gave it */
    json_t *warnings; /* sentences */
};

struct dstack_site {
    struct cluster_nodes nodes;
    struct cluster_partitions partitions;
    json_t *gpu_memory;     /* optional: Slurm's type of GPU, in lower case -> MiB */
    const char *containers; /* apptainer, singularity or pyxis; anything else: none */
};

/* Whether this text is meant as a task, rather than as a script. */
bool dstack_is_task(struct ctx *c, const char *text);
/* What cannot be honoured is E_INVALID, with its key and line. A key that can safely be ignored adds a warning. */
MUST_USE bool dstack_read(struct ctx *c, const char *yaml, struct dstack_task *task);
/* Fails in the same way on what this site cannot give. */
MUST_USE bool dstack_script(struct ctx *c, struct dstack_task *task, const struct dstack_site *site,
                            const char **script);
/* A message about a line of that script, said of the task's own key and line. */
const char *dstack_retell(struct ctx *c, const struct dstack_task *task, const char *message);

/* A script names its open values in a line that starts so. */
#define OPEN_VALUES_LINE "# Asked for when the job is sent:"
enum { MAX_OPEN_VALUES = 50 };
/* Whether the portal may set a variable of this name for a user. */
bool dstack_may_be_open(const char *name);

/* Enroot parts the registry from the image's name with a #. */
const char *dstack_image_for_pyxis(struct ctx *c, const char *image);
