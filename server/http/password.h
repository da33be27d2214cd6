/* Passwords, hashed with Argon2id. Each call takes 19 MiB and tens of milliseconds: use the HASHES pool. */
#pragma once

#include "base/ctx.h"

enum { PASSWORD_MAX_BYTES = 512 };

/* Refuses a password that is too short or too plain, blaming the field "password". */
MUST_USE bool password_hash(struct ctx *c, const char *password, const char **hash);

/* Checks a password, counting failures against `login` (what was typed, known or not) and the actor's address.
 * A wrong one is E_UNAUTHENTICATED. With a NULL hash it fails the same way and takes as long. */
MUST_USE bool password_try(struct ctx *c, const char *login, const char *hash, const char *password);
/* Lifts the limit on a login whose owner has proved themselves in another way. */
MUST_USE bool password_forgive(struct ctx *c, const char *login);
