/* What the files of this folder share. */
#pragma once

#include "server/features/submit/dstack/dstack.h"
#include "server/features/submit/dstack/tree.h"

/* What each node of the job gets. */
struct dstack_choice {
    const char *partition, *gpu_type; /* "": Slurm's choice */
    int64_t gpus, cpus, memory;
};

/* Where the paths that the file names really are. */
struct dstack_places {
    struct buffer setup;        /* shell code that must run first, once for the job */
    const char *working_folder; /* a shell's word; NULL: the job's own */
    json_t *mounts;             /* for an image: SOURCE:TARGET, each a shell's word */
    bool can_mount;
    struct dstack_place *first;
    int count;
};

/* Reading. Each takes the value of one key. */
MUST_USE bool dstack_read_key(struct ctx *c, const struct tree *value, struct dstack_task *task);
MUST_USE bool dstack_read_resources(struct ctx *c, const struct tree *value, struct dstack_task *task);
MUST_USE bool dstack_read_env(struct ctx *c, const struct tree *value, struct dstack_task *task);
MUST_USE bool dstack_read_commands(struct ctx *c, const struct tree *value, struct dstack_task *task);
MUST_USE bool dstack_read_files(struct ctx *c, const struct tree *value, struct dstack_task *task);
MUST_USE bool dstack_read_repos(struct ctx *c, const struct tree *value, struct dstack_task *task);
MUST_USE bool dstack_read_volumes(struct ctx *c, const struct tree *value, struct dstack_task *task);
MUST_USE bool dstack_read_count(struct ctx *c, const struct tree *value, struct dstack_range *range);
/* After all other keys, which the groups inherit. */
MUST_USE bool dstack_read_groups(struct ctx *c, const struct tree *root, const struct tree *value,
                                 struct dstack_task *task);
/* Adds a mark for groups[i].nodes[j].IP_ADDRESS to the command. */
MUST_USE bool dstack_read_address(struct ctx *c, const struct tree *at, const char *reference, struct dstack_task *task,
                                  struct buffer *command);

/* Deciding. */
MUST_USE bool dstack_choose(struct ctx *c, struct dstack_task *task, const struct dstack_site *site,
                            struct dstack_choice *choice);
/* As --mem takes it. */
const char *dstack_memory(struct ctx *c, const struct dstack_choice *choice);
MUST_USE bool dstack_check_image(struct ctx *c, const struct dstack_task *task, const struct dstack_site *site);
MUST_USE bool dstack_place(struct ctx *c, struct dstack_task *task, const struct dstack_site *site, bool can_mount,
                           struct dstack_places *places);
/* The folder that a volume stands for; NULL if it is in the home, or the mount is no volume. */
const char *dstack_volume_outside_home(struct ctx *c, const struct dstack_mount *mount, const struct dstack_site *site);
/* Whether it begins at the root or at ~. */
bool dstack_is_absolute(const char *path);

/* Writing. What only the running job knows is written as @NAME@, and `marks` maps that name to a shell's word. */
const char *dstack_mark_places(struct ctx *c, const struct dstack_places *places, const char *text, json_t *marks);
MUST_USE bool dstack_mark_addresses(struct ctx *c, const struct dstack_task *task, json_t *marks);
/* Lines that enter the working directory and set `env`. */
const char *dstack_environment(struct ctx *c, const struct dstack_task *task, const struct dstack_places *places,
                               json_t *marks);
const char *dstack_commands(struct ctx *c, const struct dstack_task *task, const struct dstack_places *places,
                            json_t *marks);
/* Adds code that sets the variable to those lines, with their marks filled in. */
MUST_USE bool dstack_add_text(struct buffer *script, const char *variable, const char *text, json_t *marks);
void dstack_add_open_values(struct buffer *script, const struct dstack_task *task);
/* Adds code that says how to reach each port on that node, a shell's word. */
void dstack_add_ports(struct buffer *script, const struct dstack_task *task, const char *node);
/* Adds the shell function in web/templates/submit/dstack/NAME.bash, unless the script has it. */
void dstack_define(struct buffer *script, const char *name);
const char *dstack_shell(struct ctx *c, const struct dstack_task *task);

/* "Line 3: nodes", or the key alone if the file does not give it. */
const char *dstack_cite(struct ctx *c, const struct dstack_task *task, const char *key);
#define dstack_warn(c, task, at, format, ...)                                                                          \
    j_push((task)->warnings, text_format(c, "Line %d: " format, (at)->line, ##__VA_ARGS__))

enum { MAX_COMMANDS_BYTES = 120 * 1024 };
