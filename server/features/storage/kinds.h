/* The two kinds of request, and the input that they share with the admins' forms. */
#pragma once

#include "server/core/requests/requests.h"

extern const struct request_kind storage_kind, folder_kind;
extern const struct task_kind apply_storage_task, apply_folder_task;

/* A size that the site allows anyone to ask for. */
MUST_USE bool input_amount(struct request *r, const char *name, int64_t *bytes);
/* The required field `until`. */
MUST_USE bool input_until(struct request *r, int64_t *time);
/* The field `name`, as a folder may be called. */
MUST_USE bool input_folder_name(struct request *r, const char **name);
/* The fields `members` and `readers`: lists, or names with commas or spaces between them. The owner is left out. */
MUST_USE bool input_members(struct request *r, const char *owner, json_t **writers, json_t **readers);

/* The request's `until`. Fails if that has passed while it waited. */
MUST_USE bool request_end(struct ctx *c, const struct request_row *request, int64_t *time);
/* Adds to r->view the free and promised space of the file system, and whether more is asked for than is free, if the
 * actor is an admin. */
MUST_USE bool request_show_volume(struct ctx *c, struct request *r, const char *kind, int64_t asked_bytes);
