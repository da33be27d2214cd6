/* What the agent will do. Each call has a process of its own, and must assume that the portal has been taken over. */
#pragma once

#include "base/config.h"
#include "base/fetch.h"
#include "base/json.h"

struct call {
    json_t *arguments;
    json_t *result; /* an object to fill */
    int client;
};

struct verb {
    const char *name;
    bool (*run)(struct ctx *c, struct call *call);
    const char *lock; /* calls that name the same lock run one at a time; NULL: none */
    bool is_frequent; /* logged only when refused */
    bool is_for_root; /* refused to the portal; root is refused every other verb */
};

/* A file of verbs defines one of these, and has a line in main.c. Each table ends with {0}, and is optional. */
struct module {
    const struct verb *verbs;
    const struct setting *settings;
    bool (*start)(struct ctx *c);
};

extern const struct module accounts_module, keys_module, files_module, slurm_module, storage_module, models_module,
    shares_module, usage_module, stay_module, apps_module, health_module, directory_module, restore_module;

#define refuse(c, ...) fail(c, E_FORBIDDEN, "The agent refuses: " __VA_ARGS__)

/* An argument that name_is_valid accepts. */
MUST_USE bool call_name(struct ctx *c, const struct call *call, const char *key, const char **name);
/* Sends what it gets to the client, as DATA frames. */
struct sink call_sink(struct call *call);

/* Opens a folder that the config names. It must belong to root, and nobody else may be able to write to it. */
MUST_USE bool open_root_folder(struct ctx *c, const char *path, int *folder);

/* Runs `work` in a child process that has given up root, with this user's rights. What it adds to call->result comes
 * back. */
MUST_USE bool run_as(struct ctx *c, const char *username, struct call *call,
                     bool (*work)(struct ctx *c, struct call *call, void *state), void *state);
/* The same, but given up after so many seconds, with E_UNAVAILABLE: for work on a file system that may hang. */
MUST_USE bool run_as_within(struct ctx *c, const char *username, int seconds, struct call *call,
                            bool (*work)(struct ctx *c, struct call *call, void *state), void *state);
