/* Limits on directories, whatever the file system. Each kind of file system is one `struct quota_backend`.
 * Any of these calls can hang with its file system, so the caller runs them in a process that it can abandon. */
#pragma once

#include "base/process.h"

/* A directory that only root can write to, whose children each get a limit. */
struct quota_volume {
    const struct quota_backend *backend;
    const char *root;
    const char *target; /* GPFS's device, ZFS's parent dataset, or for `command` a program or an ssh:// address */
    int timeout_seconds;
    /* Runs a vendor's tool: process_run, or something that wraps it. With 0 seconds it is never interrupted. */
    bool (*run)(struct ctx *c, const char *const *argv, int timeout_seconds, struct bytes *output);
    const char *ssh_key_file, *ssh_known_hosts;
};

struct quota_amount {
    int64_t bytes, files; /* in a limit, 0 is none */
};

struct quota_dir {
    const char *name;
    int64_t project; /* a number of its own, for the file systems that count by project */

    /* From quota_read. */
    bool is_read;
    struct quota_amount used, limit;
};

typedef bool quota_action(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir);

struct quota_backend {
    const char *name;
    int64_t granule_bytes; /* a limit reads back within less than this of what was set */
    bool limits_files, needs_target;

    /* Without `set` nothing is enforced. A backend has one of the two ways to read. */
    bool (*set)(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir, struct quota_amount limit);
    bool (*read_all)(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dirs, size_t count);
    quota_action *read_one;

    /* The rest is optional. */
    quota_action *make;     /* in place of mkdir */
    quota_action *tag;      /* puts the directory, and what is made in it from now on, in its project */
    quota_action *identify; /* sets `project` to the one that an existing directory is in */
    quota_action *remove;   /* in place of rm */
    /* Stops all writing, in a way that only root can undo. */
    bool (*set_read_only)(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir, bool is_read_only);
};

/* For a config table: into a const struct quota_backend *. */
bool setting_quota_backend(struct ctx *c, const char *value, void *target);

char *quota_path(struct ctx *c, const struct quota_volume *volume, const char *name);

/* Each is safe to repeat. A new directory belongs to root, and admits nobody else. */
MUST_USE quota_action quota_make, quota_remove;
MUST_USE bool quota_set(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir,
                        struct quota_amount limit);
/* Like quota_read, but each directory is counted in the project that it is in. */
MUST_USE bool quota_read_as_found(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dirs,
                                  size_t count);
/* Leaves `is_read` false for a directory that the file system says nothing about. */
MUST_USE bool quota_read(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dirs, size_t count);
/* Reads a directory that someone else made, and learns its project. Fails if it cannot have a limit as it is. */
MUST_USE quota_action quota_adopt;
