#include "server/features/sign_in/seal.h"

#include "base/crypto.h"
#include "base/file.h"
#include "db/db.h"
#include "server/core/portal/portal.h"
#include "server/features/sign_in/sign_in.h"

#include <fcntl.h>
#include <unistd.h>

#define PREFIX "sealed:"
#define KEY_FILE "secrets.key"

/* It is made when first needed. */
static const char *seal_key_path(struct ctx *c)
{
    return CONCAT(c, portal.data_folder, "/" KEY_FILE);
}

static bool read_key(struct ctx *c, const unsigned char **key)
{
    struct bytes file;

    if (!file_read(c, AT_FDCWD, seal_key_path(c), 4096, &file))
        return false;
    *key = (const unsigned char *)crypto_sha256(c, bytes_of(text_trim(c, file.data))).data;
    return true;
}

/* Called in a transaction, whose lock keeps two from making a key at once. */
static bool read_or_make_key(struct ctx *c, const unsigned char **key)
{
    if (read_key(c, key))
        return true;
    int folder = file_own(c, open(portal.data_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    return recover_from(c, E_NOT_FOUND)
        && file_write_whole(c, folder, KEY_FILE, bytes_of(CONCAT(c, secret_new(c), "\n")), 0600) && read_key(c, key);
}

bool seal_secret(struct ctx *c, const char *secret, const char **sealed)
{
    const unsigned char *key = NULL;

    if (!tx_begin(c) || !tx_end(c, read_or_make_key(c, &key)))
        return false;
    *sealed = CONCAT(c, PREFIX, crypto_seal(c, key, secret));
    return true;
}

bool seal_open(struct ctx *c, const char *sealed, const char **secret)
{
    const unsigned char *key = NULL;

    if (!read_key(c, &key) && !recover_from(c, E_NOT_FOUND))
        return false;
    *secret = key && text_starts(sealed, PREFIX) ? crypto_unseal(c, key, sealed + strlen(PREFIX)) : NULL;
    return *secret
        || fail(c, E_CONFLICT,
                "The portal has lost the key to your second factor. Use a recovery code, or ask an admin.");
}

static bool seal_each(struct ctx *c)
{
    json_t *rows, *row;
    const char *sealed;
    size_t i;

    if (!db_rows(c, "SELECT person_id, secret FROM second_factor WHERE secret NOT GLOB ?", IN(PREFIX "*"), &rows))
        return false;
    json_array_foreach (rows, i, row)
        if (!seal_secret(c, j_text(row, "secret"), &sealed)
            || !db_run(c, "UPDATE second_factor SET secret = :sealed WHERE person_id = :person_id",
                       IN(sealed, j_int(row, "person_id"))))
            return false;
    return true;
}

bool seal_stored_secrets(struct ctx *c)
{
    return tx_begin(c) && tx_end(c, seal_each(c));
}

bool seal_check(struct ctx *c)
{
    json_t *rows, *row, *lost = j_array(c);
    const char *secret;
    size_t i;

    if (!db_rows(c,
                 "SELECT username, secret FROM second_factor JOIN person ON person.id = person_id"
                 " WHERE secret GLOB ?",
                 IN(PREFIX "*"), &rows))
        return false;
    json_array_foreach (rows, i, row) {
        if (seal_open(c, j_text(row, "secret"), &secret))
            continue;
        if (!recover_from(c, E_CONFLICT))
            return false;
        j_push(lost, j_text(row, "username"));
    }
    return !json_array_size(lost)
        || fail(c, E_CONFLICT,
                "%s does not open the second factor of %.500s. Put back the key that was saved with the"
                " backup, or run: gatehouse second-factor reset USER",
                seal_key_path(c), j_join(c, lost, ", "));
}
