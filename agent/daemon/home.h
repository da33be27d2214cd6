/* Home folders, directly under a configured root. New users get theirs under home_root. */
#pragma once

#include "agent/daemon/managed.h"

/* Whether anything at all has this name there. */
MUST_USE bool home_exists(struct ctx *c, const char *name, bool *exists);
/* Makes the bare directory of a home, before there is a user to own it. home_ensure finishes it. */
MUST_USE bool home_begin(struct ctx *c, const char *name);
/* Drops the records of a home that could not be begun. */
MUST_USE bool home_forget(struct ctx *c, const char *name);
/* Makes a private home with the skeleton's files. Something else in its place is refused. */
MUST_USE bool home_ensure(struct ctx *c, const struct managed_user *user);
char *home_path(struct ctx *c, const char *name);

/* Lets the portal adopt a home that somebody else made. Only root's word may lead here. */
MUST_USE bool home_offer(struct ctx *c, const char *name);
/* Makes the home of a user who was made elsewhere, or adopts the one that they have. */
MUST_USE bool home_link(struct ctx *c, const struct managed_user *user);
