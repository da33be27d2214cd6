/* Paths as people give them, and as pages show them. Each is encoded as agent/file_name.h says. */
#pragma once

#include "server/core/http/route.h"

/* Makes it absolute and plain, as `cd` does. An empty path is the actor's home. */
MUST_USE bool path_resolve(struct ctx *c, struct bytes given, const char *field, const char **path);
/* The same for a field, exactly as it came: a name may begin or end with a space. */
MUST_USE bool input_path(struct request *r, const char *field, enum presence presence, const char **path);
/* A form gives a folder and, in the field "name", a name in it. Without that field this is input_path. */
MUST_USE bool input_new_path(struct request *r, const char *field, const char **path);
MUST_USE bool path_join(struct ctx *c, const char *folder, const char *name, const char *field, const char **path);

const char *path_name(const char *path);
/* The address of a page about it: "/files/view" gives "/files/view?path=...". */
char *path_link(struct ctx *c, const char *page, const char *path);
/* Sets `path`, `name`, `folder` and `crumbs` in the view. */
MUST_USE bool path_show(struct ctx *c, struct request *r, const char *path);
