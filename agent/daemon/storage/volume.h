/* The two places where the agent keeps directories with limits, and which of the directories there are its own. */
#pragma once

#include "agent/daemon/verb.h"
#include "quota/quota.h"

#include <sys/stat.h>

struct volume {
    const char *kind; /* "home" or "folder" */
    const char *records;
    struct quota_volume quota;
};

/* A home or a shared folder. */
struct space {
    const struct volume *volume;
    const char *path;
    struct quota_dir dir;
};

extern struct volume homes, folders;
extern const struct setting volume_settings[];
MUST_USE bool volumes_start(struct ctx *c);

typedef bool volume_work(struct ctx *c, struct call *call, void *state);
/* Runs `work` in a child process, which is abandoned once it has shown no sign of life for the configured time. All
 * that touches a volume goes through here, since a hung file system cannot be interrupted. Work of one `lane` on one
 * volume runs one at a time, so that stuck children do not pile up. */
MUST_USE bool volume_run(struct ctx *c, struct call *call, const struct volume *volume, const char *lane,
                         volume_work *work, void *state);
/* Lets such work hold another lane too, until the context closes. */
MUST_USE bool volume_lock(struct ctx *c, const struct volume *volume, const char *lane);
/* For long work: shows that sign of life. Each of the volume's tools that is started does so too. */
MUST_USE bool volume_pulse(struct ctx *c);

/* The volume that the argument `kind` names. */
MUST_USE bool call_volume(struct ctx *c, const struct call *call, const struct volume **volume);

/* `dir.project` is 0 unless the agent made or adopted it. Does not touch the volume. */
MUST_USE bool space_named(struct ctx *c, const struct volume *volume, const char *name, struct space *space);
MUST_USE bool space_check_is_managed(struct ctx *c, const struct space *space);
/* Sets `dir.project` to a number that nothing else has had. */
MUST_USE bool space_take_project(struct ctx *c, struct space *space);
/* Records `dir.project`. With 0 the space is forgotten. */
MUST_USE bool space_record(struct ctx *c, const struct space *space);

/* Whatever has that name, without following a link. `status->st_mode` is 0 if nothing has. */
MUST_USE bool space_look(struct ctx *c, const struct space *space, struct stat *status);
MUST_USE bool space_check_is_directory(struct ctx *c, const struct space *space);
