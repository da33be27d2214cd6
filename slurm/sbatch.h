/* Reads a batch script as sbatch does, and makes the request that slurmrestd wants, which ignores #SBATCH lines. */
#pragma once

#include "base/json.h"

struct sbatch_job {
    const char *script; /* with its line ends and byte-order mark mended */
    json_t *options;    /* long name -> value. Memory is in MiB, and time limits in minutes with 0 for none. */
    json_t *lines;      /* long name -> the line that gave it */
    json_t *warnings;   /* sentences */
    json_t *spank;      /* the variables that carry plugins' options; null for one without a value */
    const struct spank_option *unconfirmed; /* one of those, whose plugin the site may not have */
    struct sbatch_job *next;                /* the next component of a heterogeneous job */
};

/* What sbatch would take from the shell that runs it. */
struct sbatch_shell {
    const char *folder, *host;
    const char *umask; /* octal */
    json_t *limits;    /* "NOFILE" -> its soft limit; -1 is unlimited */
    json_t *variables; /* optional: name -> value */
};

/* An option that cannot be honoured is E_INVALID, with its name and line; none is dropped. */
MUST_USE bool sbatch_read(struct ctx *c, const char *script, struct sbatch_job *job);
/* Adds an option, as on sbatch's command line, to every component. */
MUST_USE bool sbatch_add_option(struct ctx *c, struct sbatch_job *job, const char *name, const char *value);
/* The body for slurm_submit. Fails like sbatch_read on what this version of the API cannot express. */
MUST_USE bool sbatch_request(struct ctx *c, const struct sbatch_job *job, const struct sbatch_shell *shell, int version,
                             json_t **request);
/* Refuses what Slurm 23.11.0 to 23.11.4 would drop from that request without a word. */
MUST_USE bool sbatch_check_early_23_11(struct ctx *c, const struct sbatch_job *job, const json_t *request);
/* The request's job, or its first component. */
json_t *sbatch_request_job(const json_t *request);
/* Puts a mark in the job's `extra` field, or else in its comment. False if the script uses what this Slurm has. */
bool sbatch_mark(json_t *request, int version, const char *mark);

/* The absolute path that "chdir", "output", "error" or "input" names. Only "chdir" has a default; the others, NULL. */
const char *sbatch_path(struct ctx *c, const struct sbatch_job *job, const struct sbatch_shell *shell,
                        const char *option);
/* "Line 3: --mem", or without the line if the script does not give it. */
const char *sbatch_cite(struct ctx *c, const struct sbatch_job *job, const char *option);

/* Reads a length of time as --time spells it. The error completes "--time needs ...". */
MUST_USE bool sbatch_read_time(struct ctx *c, const char *text, int64_t *seconds);

/* The least that a job can run with. A `*_option` names what asked for it. */
struct sbatch_needs {
    int64_t nodes, most_nodes; /* most_nodes is 0 when Slurm is free to choose */
    int64_t cpus, cpus_per_node;
    int64_t gpus, gpus_per_node;
    int64_t memory_mib, memory_mib_per_node;
    int64_t gpu_tasks;    /* the number of tasks, if it follows from that of GPUs */
    int64_t array_tasks;  /* 0: not an array */
    const char *gpu_type; /* "": any */
    const char *node_option, *cpu_option, *gpu_option, *memory_option;
};
struct sbatch_needs sbatch_needs(struct ctx *c, const struct sbatch_job *job);
