/* Where a user's path leads. All of this runs as that user, so the kernel decides what they may do, and links are
 * followed. A user may have no login on this host, so what a path turns out to be must also lie in the cluster's
 * folders. Every later step goes through the descriptor that was checked. */
#pragma once

#include "agent/daemon/verb.h"
#include "base/file.h"

/* Below a volume's root, or in one of readable_roots or the user's home. */
bool is_in_roots(struct ctx *c, const char *path);

/* Something that exists. */
struct found {
    const char *path, *real_path;
    int fd; /* O_PATH, which starts no FIFO or device */
    struct stat status;
};

/* A name in a folder that exists. */
struct place {
    const char *path, *name;
    int folder; /* O_PATH */
    struct stat folder_status;
};

/* An argument, decoded: an absolute path with no empty part, "." or "..". */
MUST_USE bool call_path(struct ctx *c, const struct call *call, const char *key, const char **path);
MUST_USE bool find_path(struct ctx *c, const char *path, struct found *found);
/* Also sets the umask that suits the folder. */
MUST_USE bool find_place(struct ctx *c, const char *path, struct place *place);
/* Opens what was found for reading. It must be of this type: S_IFREG or S_IFDIR. */
MUST_USE bool open_found(struct ctx *c, const struct found *found, mode_t type, int *fd);
/* A path that opens this very descriptor again. */
char *path_of_fd(struct ctx *c, int fd);
bool may_write(struct ctx *c, int fd);

/* Fails with E_CONFLICT if something has that name. */
MUST_USE bool check_is_free(struct ctx *c, const struct place *place);
/* rename, which without `replaces` never takes the name of something else. It sets errno. */
bool rename_to(int from_folder, const char *from, const struct place *to, bool replaces);

/* Changes whenever the file does. */
char *version_of(struct ctx *c, const struct stat *status);
/* Turns errno into an error: "Cannot ACTION PATH: ...". False. */
bool fail_on(struct ctx *c, const char *action, const char *path);
