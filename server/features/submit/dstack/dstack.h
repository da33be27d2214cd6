/* Turns a dstack file into a batch script, or into the parts of an app. Nothing here reads the database, the config or
 * the cluster. */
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

/* An entry of files, repos or volumes. */
struct dstack_mount {
    enum { LOCAL_FILES, LOCAL_REPO, REMOTE_REPO, NAMED_VOLUME, PATH_VOLUME } kind;
    int line;
    const char *source, *path; /* as they are written */
    const char *branch, *hash; /* of a repo; may be "" */
    json_t *names;             /* of a named volume: any of these */
    struct dstack_mount *next;
};

/* A file of any of the three types, or one of a task's groups. */
struct dstack_task {
    enum { DSTACK_TASK, DSTACK_SERVICE, DSTACK_DEV_ENVIRONMENT } type;
    const char *name, *image, *folder, *shell, *entrypoint; /* all but the first may be NULL */
    int64_t nodes, minutes;                                 /* 0 minutes: the default */
    bool ends_with_master, has_single_branch;
    json_t *commands;
    json_t *exports;    /* NAME=value, in the shell's syntax */
    json_t *open_names; /* the variables whose values must be asked for */
    json_t *ports;      /* each with `local` and `remote` */
    json_t *fleets;
    struct dstack_resources resources;
    struct dstack_mount *mounts;
    struct {
        bool on_error, on_interruption;
        int64_t seconds;
    } retry;

    struct dstack_task *groups; /* if the file has none, the task itself, which therefore must not be moved */
    size_t group_count;
    json_t *addresses; /* the nodes that commands refer to: each has `group`, `node`, `mark` and `line` */

    const char *arguments; /* what ${{ run.args }} stands for */
    size_t argument_bytes; /* put in so far */
    bool takes_arguments;

    /* Of a service or a dev environment. */
    int64_t port, idle_seconds;
    bool has_ide, scales_to_zero;

    json_t *lines;    /* a key -> the line that gave it */
    json_t *warnings; /* sentences */
};

struct dstack_site {
    struct cluster_nodes nodes;
    struct cluster_partitions partitions;
    json_t *gpu_memory;     /* optional: Slurm's type of GPU, in lower case -> MiB */
    const char *containers; /* apptainer, singularity or pyxis; anything else: none */
    json_t *folders;        /* optional: the name of each shared folder of the user's -> its path */
};

/* Whether this text is meant as a task, rather than as a script. */
bool dstack_is_task(struct ctx *c, const char *text);
/* What cannot be honoured is E_INVALID, with its key and line. A key that can safely be ignored adds a warning. */
MUST_USE bool dstack_read(struct ctx *c, const char *yaml, struct dstack_task *task);
/* The same, with the words for ${{ run.args }}. */
MUST_USE bool dstack_read_with(struct ctx *c, const char *yaml, const json_t *arguments, struct dstack_task *task);
/* What must be in the job's folder before it starts: each has `local_path`, `is_repo`, and its `path` in that folder.
 */
json_t *dstack_local_files(struct ctx *c, const struct dstack_task *task);
/* Where in that folder the commands run; NULL if it is elsewhere. */
const char *dstack_working_folder(struct ctx *c, const struct dstack_task *task);
/* Fails in the same way on what this site cannot give. */
MUST_USE bool dstack_script(struct ctx *c, struct dstack_task *task, const struct dstack_site *site,
                            const char **script);
/* The same for a service or a dev environment. */
struct app_order;
MUST_USE bool dstack_app(struct ctx *c, struct dstack_task *task, const struct dstack_site *site,
                         struct app_order *order);
/* As the file spells it. */
const char *dstack_type_name(const struct dstack_task *task);
/* A message about a line of that script, said of the task's own key and line. */
const char *dstack_retell(struct ctx *c, const struct dstack_task *task, const char *message);

/* A script names its open values in a line that starts so. */
#define OPEN_VALUES_LINE "# Asked for when the job is sent:"
enum { MAX_OPEN_VALUES = 50 };
/* Whether the portal may set a variable of this name for a user. */
bool dstack_may_be_open(const char *name);

/* Enroot parts the registry from the image's name with a #. */
const char *dstack_image_for_pyxis(struct ctx *c, const char *image);
