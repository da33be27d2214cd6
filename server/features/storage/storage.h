/* Storage, as other features see it. */
#pragma once

#include "server/core/http/route.h"

/* Has the agent give this person's home its limit, which for a new home is the site's base quota. Safe to repeat. */
MUST_USE bool storage_ensure_home(struct ctx *c, int64_t person_id);

/* If the path lies in a home or folder of the actor's that was full at its last reading: a sentence. Else NULL. */
MUST_USE bool storage_explain_full(struct ctx *c, const char *path, const char **sentence);

/* Takes on a home that root has told the agent to adopt, with the limit that it has. */
MUST_USE bool storage_adopt_home(struct ctx *c, int64_t person_id, const char *name);

extern const struct scope storage_scope;

/* The limits of a new home. */
int64_t storage_base_bytes(void);
int64_t storage_base_files(void);

/* The path of a home's or a folder's page. */
char *space_page(struct ctx *c, int64_t id);

/* The actor's home and folders, as rows of the view shown_space. */
MUST_USE bool storage_my_spaces(struct ctx *c, struct table *spaces);
