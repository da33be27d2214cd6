/* The options of sbatch, how each is read, and where it goes in a request. Private to slurm/. */
#pragma once

#include "slurm/sbatch.h"

/* v0.0.38 takes sbatch's own options under other names. Later versions take the fields of Slurm's job record. */
enum { OPTIONS_VERSION = 38 };

struct sbatch_option;
/* Stores the value in job->options. `text` is NULL if none was given. An error completes "--name needs ...". */
typedef bool option_reader(struct ctx *c, const struct sbatch_option *option, const char *text, struct sbatch_job *job);

struct sbatch_option {
    const char *name;
    char letter;
    option_reader *read;
    /* The field that takes the value as it is, from v0.0.40 and in v0.0.38. Any other needs code in sbatch_request.c.
     */
    const char *key, *old_key;
    const char *variable; /* that sbatch sets to the value */

    enum { NEEDS_VALUE, NO_VALUE, MAY_HAVE_VALUE } argument;
    const char *pattern; /* an extended regular expression for the whole value, in any case */
    const char *example; /* of a value that matches */
    const char *lacking; /* the API versions that cannot express it, with spaces between */
    const char *refusal; /* why none can */
    const char *same_as;
};

/* Every option of sbatch's manual, since an abbreviation must be unique among them all. Ends with {0}. */
extern const struct sbatch_option sbatch_options[];

option_reader read_text, read_word, read_flag, read_count, read_count_or_zero, read_memory, read_minutes, read_seconds,
    read_nodes, read_node_list, read_array, read_mail_types, read_signal, read_nice, read_requeue, read_switches,
    read_layout, read_tres_per_task, read_no_effect, read_text_or_empty;

/* Finds an option by its long name, or a unique start of one. The error suggests what was meant. */
MUST_USE bool sbatch_find_option(struct ctx *c, const char *name, const struct sbatch_option **found);
/* Adds a warning about an option, which completes "Line 3: --name ...". */
PRINTF(4) void sbatch_warn(struct ctx *c, struct sbatch_job *job, const char *option, const char *format, ...);

/* Measures a list of nodes without spelling it out. The error says what is needed, as an option_reader's does. */
MUST_USE bool sbatch_check_hosts(struct ctx *c, const char *hostlist);
/* The opposite of hostlist_expand. */
char *sbatch_ranged_hosts(struct ctx *c, const json_t *names, bool keeps_order);

/* Refuses options that contradict each other. */
MUST_USE bool sbatch_check_together(struct ctx *c, struct sbatch_job *job);
/* The options, with those that the sbatch of this version's release would work out from them. */
json_t *sbatch_implied_options(struct ctx *c, const struct sbatch_job *job, int version);
/* Name -> value: what sbatch would add to the job's environment. `fields` is the request's "job". */
json_t *sbatch_variables(struct ctx *c, const json_t *options, const json_t *fields, const struct sbatch_shell *shell,
                         int version);

/* In a heterogeneous job, what describes one component's resources is named with its number, and goes to the first. */
void sbatch_number_variables(struct ctx *c, json_t *variables, size_t number, json_t *of_first);
/* Those of --mail-type, in upper case and each once. */
json_t *sbatch_mail_types(struct ctx *c, const json_t *options);
bool sbatch_survives_node_failure(const json_t *options);
