/* Shared folders: their members and their ends. */
#pragma once

#include "server/features/storage/spaces.h"

enum { MAX_FOLDER_MEMBERS = 250 };

/* Has the agent make the folder's top match the database. */
MUST_USE bool folder_ensure(struct ctx *c, const struct space *folder);
/* Brings the files inside in line with the members, which may take long. */
extern const struct task_kind apply_acls_task, delete_folder_task;

/* Someone who can be a member. Anyone else is an error of `field`. */
MUST_USE bool folder_find_person(struct ctx *c, const char *field, const char *username, int64_t *person_id);

/* Call each in a transaction. */

/* Gives a new folder its owner and the people named in the two arrays. Queues nothing. */
MUST_USE bool folder_enrol(struct ctx *c, int64_t id, const json_t *writers, const json_t *readers);
/* `access` is "write" or "read". */
MUST_USE bool folder_set_member(struct ctx *c, const struct space *folder, const char *username, const char *access);
MUST_USE bool folder_remove_member(struct ctx *c, const struct space *folder, const char *username);
/* The former owner stays a member. */
MUST_USE bool folder_hand_over(struct ctx *c, const struct space *folder, const char *username);
/* Moves its end, and opens it again if it was closed. */
MUST_USE bool folder_extend(struct ctx *c, const struct space *folder, int64_t ends_at);
MUST_USE bool folder_close(struct ctx *c, const struct space *folder);
/* A copied file keeps its mode, which shuts the other writers out until the next walk. This queues one for an open
 * folder that has rested: at once if its usage has changed, and else a day later, since a tiny or a replaced file may
 * not show in the usage. */
MUST_USE bool folder_walk_if_due(struct ctx *c, int64_t id);
MUST_USE bool folder_walk(struct ctx *c, const struct space *folder);
/* Has the next walk delete one of the folder's `private_folders`. */
MUST_USE bool folder_delete_private(struct ctx *c, const struct space *folder, const char *inode);
/* Only a closed folder can be deleted, and not while a request for it is open. */
MUST_USE bool folder_delete(struct ctx *c, const struct space *folder);

/* How a new folder would admit its members: acl, own_group or team_group. */
MUST_USE bool folder_sharing_of_new(struct ctx *c, const char **sharing);
/* Refuses members that such a folder of this group cannot have. */
MUST_USE bool folder_check_new_members(struct ctx *c, const char *group, const json_t *writers, const json_t *readers);
