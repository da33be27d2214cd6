/* The places where the agent keeps or reads directories with limits, and which of the directories are its own. */
#pragma once

#include "agent/daemon/verb.h"
#include "quota/quota.h"

#include <sys/stat.h>

struct volume {
    const char *kind; /* "home", "folder", or the NAME of its section [volume NAME] */
    const char *section;
    const char *holds; /* "homes" and "folders", which are kinds of record too; or "scratch" and "projects", which are
                          only read */
    struct quota_volume quota;
    struct volume *next; /* all are in one list, which begins with `homes` */
};

/* A home or a shared folder. */
struct space {
    const struct volume *volume;
    const char *name; /* of the folder, or of the home's user, whose directory may be called something else */
    const char *path;
    struct quota_dir dir;
};

extern struct volume homes, folders;
extern const struct setting volume_settings[];
/* Adds the volumes that the config file names, and gives the table of their settings. */
MUST_USE bool volumes_declare(struct ctx *c, const char *config_path, const struct setting **settings);
MUST_USE bool volumes_start(struct ctx *c);
/* The volume of homes that has this path directly in its root, or NULL. */
const struct volume *volume_of_home(struct ctx *c, const char *path);
/* Whether new folders admit their members by a Unix group rather than an ACL. */
extern bool folders_use_groups;
/* For a config table: "acl" or "group", into a bool that is true for the second. */
bool setting_acl_or_group(struct ctx *c, const char *value, void *target);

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

/* `dir.project` is 0 unless the agent made or adopted it. Does not touch the volume. A home is found on whichever
 * volume has it. */
MUST_USE bool space_named(struct ctx *c, const struct volume *volume, const char *name, struct space *space);
MUST_USE bool space_check_is_managed(struct ctx *c, const struct space *space);
/* Sets `dir.project` to a number that nothing else has had. */
MUST_USE bool space_take_project(struct ctx *c, struct space *space);
/* Records `dir.project`. With 0 the space is forgotten. */
MUST_USE bool space_record(struct ctx *c, const struct space *space);

/* Whatever has that name, without following a link. `status->st_mode` is 0 if nothing has. */
MUST_USE bool space_look(struct ctx *c, const struct space *space, struct stat *status);
MUST_USE bool space_check_is_directory(struct ctx *c, const struct space *space);
