/* What the agent will do. Each call has a process of its own, and must assume that the portal has been taken over. */
#pragma once

#include <sys/types.h>

#include "base/config.h"
#include "base/fetch.h"
#include "base/json.h"

struct call {
    json_t *arguments;
    json_t *result; /* an object to fill */
    int client;
};

typedef bool verb_handler(struct ctx *c, struct call *call);

/* Who may call a verb. Each is refused the other's. */
enum caller { PORTAL = 1, ROOT };

/* verbs.c has the one table of them. */
struct verb {
    const char *name;
    enum caller caller;
    verb_handler *run;
    const char *lock; /* calls that name the same lock run one at a time; NULL: none */
    bool is_frequent; /* logged only when refused */
};

#define refuse(c, ...) fail(c, E_FORBIDDEN, "The agent refuses: " __VA_ARGS__)

/* An argument that name_is_usable accepts. */
MUST_USE bool call_name(struct ctx *c, const struct call *call, const char *key, const char **name);
/* Sends what it gets to the client, as DATA frames. */
struct sink call_sink(struct call *call);

/* Opens a folder that the config names. It must belong to root, and nobody else may be able to write to it. */
MUST_USE bool open_root_folder(struct ctx *c, const char *path, int *folder);

/* Gives up root for good. `gid` 0: their own. The user cannot stop or trace the process. */
MUST_USE bool become_user(struct ctx *c, const char *username, gid_t gid);

/* Runs `work` in a child process that has given up root, with this user's rights. What it adds to call->result comes
 * back. */
MUST_USE bool run_as(struct ctx *c, const char *username, struct call *call,
                     bool (*work)(struct ctx *c, struct call *call, void *state), void *state);
/* The same, but given up after so many seconds, with E_UNAVAILABLE: for work on a file system that may hang. */
MUST_USE bool run_as_within(struct ctx *c, const char *username, int seconds, struct call *call,
                            bool (*work)(struct ctx *c, struct call *call, void *state), void *state);

/* run_as with this as the primary group, so that the user can give files to it. 0: their own. */
MUST_USE bool run_as_in_group(struct ctx *c, const char *username, gid_t gid, struct call *call,
                              bool (*work)(struct ctx *c, struct call *call, void *state), void *state);
