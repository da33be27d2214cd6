#include "server/http/password.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "server/http/throttle.h"

#include <argon2.h>
#include <pthread.h>

enum { PASSES = 2, MEMORY_KIB = 19 * 1024, SALT_BYTES = 22, HASH_BYTES = 32, ENCODED_BYTES = 160 };
enum { MIN_CHARACTERS = 12, MIN_DISTINCT_BYTES = 5 };

static const struct throttle by_login = {"password for", 10, 15 * MINUTE};
static const struct throttle by_address = {"password from", 50, 15 * MINUTE};

/* Bounds the memory even when a handler that must also wait on the agent hashes outside the HASHES pool. */
static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;

static bool encode(struct ctx *c, const char *password, const char **hash)
{
    char *encoded = NEW(c, char, ENCODED_BYTES);

    pthread_mutex_lock(&one_at_a_time);
    int result = argon2id_hash_encoded(PASSES, MEMORY_KIB, 1, password, strlen(password), secret_new(c), SALT_BYTES,
                                       HASH_BYTES, encoded, ENCODED_BYTES);
    pthread_mutex_unlock(&one_at_a_time);
    *hash = encoded;
    return result == ARGON2_OK || fail(c, E_INTERNAL, "Argon2: %s", argon2_error_message(result));
}

bool password_hash(struct ctx *c, const char *password, const char **hash)
{
    int distinct = 0;

    for (const char *at = password; *at; at++)
        distinct += strchr(password, *at) == at;
    if (text_characters(password) < MIN_CHARACTERS)
        return fail_field(c, "password", "Use at least %d characters. A few unrelated words make a good password.",
                          MIN_CHARACTERS);
    if (distinct < MIN_DISTINCT_BYTES)
        return fail_field(c, "password", "That password repeats too few characters. Use a few unrelated words.");
    return encode(c, password, hash);
}

bool password_try(struct ctx *c, const char *login, const char *hash, const char *password)
{
    const char *unused;

    if (!throttle_spend(c, &by_address, throttle_address(c)) || !throttle_spend(c, &by_login, login)
        || (!hash && !encode(c, password, &unused)))
        return false;
    if (!hash || argon2id_verify(hash, password, strlen(password)) != ARGON2_OK)
        return fail(c, E_UNAUTHENTICATED,
                    "That name and password do not match. If you have just applied, confirm your email first.");
    return throttle_refund(c, &by_address, throttle_address(c)) && password_forgive(c, login);
}

bool password_forgive(struct ctx *c, const char *login)
{
    return throttle_clear(c, &by_login, login);
}
