#include "notify/signature.h"

#include "base/crypto.h"
#include "base/file.h"

enum { MIN_SECRET_BYTES = 16 };

bool signature_of(struct ctx *c, const char *secret_file, struct bytes body, const char **signature)
{
    struct bytes file;

    if (!file_read(c, AT_FDCWD, secret_file, 4096, &file)) {
        const char *cause = recover(c).message;

        return fail(c, E_UNAVAILABLE, "The secret of gatehouse-mail cannot be read. %s", cause);
    }
    struct bytes secret = bytes_of(text_trim(c, file.data));
    *signature = base64_encode(c, crypto_hmac_sha256(c, secret, body), BASE64);
    return secret.size >= MIN_SECRET_BYTES
        || fail(c, E_UNAVAILABLE, "The secret of gatehouse-mail must have at least %d characters.", MIN_SECRET_BYTES);
}
