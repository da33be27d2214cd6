/* The names of Hugging Face repositories. The portal and the agent apply the same rules. */
#pragma once

#include "base/text.h"

#define REPO_RULE                                                                                                      \
    "OWNER/NAME, in letters, digits, dots, hyphens and underscores, with no \"--\" or \"..\" and no part that "        \
    "starts or ends with a dot or a hyphen"

struct repo {
    const char *type; /* "model" or "dataset" */
    const char *name;
};

bool repo_is_valid(struct ctx *c, struct repo repo);
bool repo_is_commit(const char *text);
/* A branch, a tag or a commit. */
bool repo_is_revision(const char *text);

/* Its folder in a cache, "models--OWNER--NAME", and the way back. */
char *repo_folder(struct ctx *c, struct repo repo);
bool repo_of_folder(struct ctx *c, const char *folder, struct repo *repo);
