/* The shared model cache. Root only starts and stops the work: all that touches the cache or the Hub runs as the
 * download user, who owns the cache. */
#pragma once

#include "agent/daemon/verb.h"
#include "agent/repo.h"

#include <sys/stat.h>

extern struct models_config {
    const char *cache, *user, *client, *endpoint, *token_file, *environment_file, *model_folder, *dataset_folder;
    bool uses_groups; /* for the readers of a restricted entry, in place of an ACL */
} models_config;

#define REFUSED_TOKEN                                                                                                  \
    "The Hub refuses the site's token. It may have expired or been revoked. Root must put a new one in %s."

/* What root has read and checked for the download user. */
struct hub_work {
    struct repo repo;
    const char *token; /* NULL: the site has none */
    json_t *variables; /* "NAME=value" lines */
};

/* client.c */

/* Reads the token and the environment file. */
MUST_USE bool hub_work_read(struct ctx *c, struct hub_work *work);
/* Runs the `hf` client to its end. The error is the last of what it said, without the token. */
MUST_USE bool client_run(struct ctx *c, const struct hub_work *work, const json_t *arguments);

/* tree.c */

/* A path in the cache's private work folder, which is under .locks because `hf cache ls` passes over that. */
char *work_path(struct ctx *c, const char *name);
char *path_join(struct ctx *c, const char *folder, const char *name);
/* The names in a folder. One that is missing or closed to this user is empty; any other fault is an error. */
MUST_USE bool tree_names(struct ctx *c, const char *path, json_t **names);
/* True if errno says that a path is missing or closed, and not that something broke. */
bool path_is_out_of_reach(void);
/* Visits everything under `path` and then `path` itself, following no link. A missing path is no error. */
typedef bool tree_visitor(struct ctx *c, const char *path, const struct stat *status, void *state);
MUST_USE bool tree_walk(struct ctx *c, const char *path, tree_visitor *visit, void *state);
MUST_USE bool tree_remove(struct ctx *c, const char *path);
int64_t tree_bytes(struct ctx *c, const char *path);
int64_t cache_free_bytes(void);

/* Each of these runs as the download user, with a struct hub_work. */
bool hub_look_up(struct ctx *c, struct call *call, void *work);
bool cache_scan(struct ctx *c, struct call *call, void *work);
bool cache_inventory(struct ctx *c, struct call *call, void *work);

/* download.c, as the download user */

/* Fetches, verifies and publishes one commit. E_UNAVAILABLE may pass; what was fetched is kept for the next try. */
MUST_USE bool download_run(struct ctx *c, const struct hub_work *work, const json_t *arguments);
/* Where a download is put together. It is a cache of its own. */
char *download_stage(struct ctx *c, struct repo repo);

/* job.c, as root */

/* Sets `state` in the result: running, after starting the download if need be; or, once, done or failed. */
MUST_USE bool job_advance(struct ctx *c, struct call *call, const struct hub_work *work);
MUST_USE bool job_stop(struct ctx *c, struct repo repo);
