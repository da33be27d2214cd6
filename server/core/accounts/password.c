#include "server/core/accounts/password.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "base/log.h"
#include "db/db.h"
#include "server/core/http/throttle.h"

#include <argon2.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>

enum { PASSES = 2, MEMORY_KIB = 19 * 1024, SALT_BYTES = 22, HASH_BYTES = 32, ENCODED_BYTES = 160 };
enum { MIN_CHARACTERS = 12, MIN_DISTINCT_BYTES = 5 };
enum { SLOW_DIRECTORY_MS = 2000, DIRECTORY_REST_SECONDS = 15 };

bool (*password_ask_directory)(struct ctx *c, const char *username, const char *password);

static const struct throttle by_login = {"password for", 10, 15 * MINUTE};
static const struct throttle by_address = {"password from", 50, 15 * MINUTE};

/* Bounds the memory even when a handler that must also wait on the agent hashes outside the HASHES pool. */
static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;

/* A hash needs 19 MB. What pages have freed goes back to the kernel first, so that the two do not add up. */
static void make_room(void)
{
    malloc_trim(0);
}

static bool encode(struct ctx *c, const char *password, const char **hash)
{
    char *encoded = NEW(c, char, ENCODED_BYTES);

    pthread_mutex_lock(&one_at_a_time);
    make_room();
    int result = argon2id_hash_encoded(PASSES, MEMORY_KIB, 1, password, strlen(password), secret_new(c), SALT_BYTES,
                                       HASH_BYTES, encoded, ENCODED_BYTES);
    pthread_mutex_unlock(&one_at_a_time);
    *hash = encoded;
    return result == ARGON2_OK || fail(c, E_INTERNAL, "Argon2: %s", argon2_error_message(result));
}

static bool matches(const char *hash, const char *password)
{
    pthread_mutex_lock(&one_at_a_time);
    make_room();
    int result = argon2id_verify(hash, password, strlen(password));
    pthread_mutex_unlock(&one_at_a_time);
    return result == ARGON2_OK;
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

bool passwords_of(struct ctx *c, int64_t person_id, struct passwords *passwords)
{
    *passwords = (struct passwords){0};
    /* Without an account on the cluster, a namesake in the directory is someone else, unless root has said so. */
    return db_one(c,
                  "SELECT password_hash, iif(:has_directory AND (home IS NOT NULL OR is_directory_admin),"
                  " username, NULL) FROM person WHERE id = :person_id",
                  IN(NAMED(has_directory, password_ask_directory != NULL), person_id),
                  OUT(&passwords->hash, &passwords->directory_name))
        || recover_from(c, E_NOT_FOUND);
}

/* One thread checks every password, so a directory that hangs is left alone for a while. */
static bool ask_directory(struct ctx *c, const char *username, const char *password, bool *is_right)
{
    static _Atomic int64_t resting_until_ms;
    int64_t started_ms = clock_monotonic_ms();

    if (started_ms >= resting_until_ms) {
        *is_right = password_ask_directory(c, username, password);
        if (*is_right || recover_from(c, E_UNAUTHENTICATED))
            return true;
        log_warning("The directory could not check the password of %s: %s", username, recover(c).message);
        if (clock_monotonic_ms() - started_ms > SLOW_DIRECTORY_MS)
            resting_until_ms = clock_monotonic_ms() + DIRECTORY_REST_SECONDS * INT64_C(1000);
    }
    return fail(c, E_UNAVAILABLE, "The directory cannot check your password just now. Try again in a minute.");
}

bool password_try(struct ctx *c, const char *login, int64_t person_id, const char *password, const char **method)
{
    struct passwords own;
    const char *unused;

    if (!throttle_spend(c, &by_address, throttle_address(c)) || !throttle_spend(c, &by_login, login)
        || !passwords_of(c, person_id, &own) || (!own.hash && !encode(c, password, &unused)))
        return false;

    bool is_right = own.hash && matches(own.hash, password);
    *method = is_right ? "password" : "directory";
    if (!is_right && own.directory_name && !ask_directory(c, own.directory_name, password, &is_right)) {
        struct error outage = recover(c);

        /* With no password of the portal's own nothing was checked, so trying again must not lock them out. */
        return (own.hash || throttle_refund(c, &by_login, login)) && fail(c, outage.code, "%s", outage.message);
    }
    if (!is_right)
        return fail(c, E_UNAUTHENTICATED,
                    "That name and password do not match. If you have just applied, confirm your email first.");
    return throttle_refund(c, &by_address, throttle_address(c)) && password_forgive(c, login);
}

bool password_forgive(struct ctx *c, const char *login)
{
    return throttle_clear(c, &by_login, login);
}
