/* Passwords, hashed with Argon2id. Each call takes 19 MiB and tens of milliseconds: use the HASHES pool. */
#pragma once

#include "base/ctx.h"

enum { PASSWORD_MAX_BYTES = 512 };

/* Refuses a password that is too short or too plain, blaming the field "password". */
MUST_USE bool password_hash(struct ctx *c, const char *password, const char **hash);

/* Set at start if the site takes its directory's passwords. A wrong one is E_UNAUTHENTICATED. */
extern bool (*password_ask_directory)(struct ctx *c, const char *username, const char *password);

/* The passwords that open someone's account. Either may be NULL. */
struct passwords {
    const char *hash;
    const char *directory_name;
};
/* Nobody (0) has neither. */
MUST_USE bool passwords_of(struct ctx *c, int64_t person_id, struct passwords *passwords);

/* Checks a password, counting failures against `login` (what was typed, known or not) and the actor's address.
 * A wrong one is E_UNAUTHENTICATED; with no hash that takes as long. `method` becomes "password" or "directory". */
MUST_USE bool password_try(struct ctx *c, const char *login, int64_t person_id, const char *password,
                           const char **method);
/* Lifts the limit on a login whose owner has proved themselves in another way. */
MUST_USE bool password_forgive(struct ctx *c, const char *login);
