#include "server/features/sign_in/totp.h"

#include "base/crypto.h"

#include <liboath/oath.h>
#include <qrencode.h>
#include <stdlib.h>

enum { CODE_DIGITS = 6, STEP_SECONDS = 30, STEPS_OF_DRIFT = 1, QR_MARGIN = 4 };

bool totp_start(struct ctx *c)
{
    int result = oath_init();

    return result == OATH_OK || fail(c, E_INTERNAL, "liboath: %s", oath_strerror(result));
}

char *totp_random(struct ctx *c, size_t size)
{
    char *encoded;

    if (oath_base32_encode(crypto_sha256(c, bytes_of(secret_new(c))).data, size, &encoded, NULL) != OATH_OK)
        abort(); /* out of memory */
    arena_defer(&c->arena, free, encoded);
    return encoded;
}

int64_t totp_step_of(struct ctx *c, const char *secret, const char *code, int64_t now)
{
    uint64_t step = 0;
    size_t size;
    char *key;

    if (!text_only(code, DIGITS, CODE_DIGITS) || strlen(code) != CODE_DIGITS
        || oath_base32_decode(secret, strlen(secret), &key, &size) != OATH_OK)
        return 0;
    arena_defer(&c->arena, free, key);
    return oath_totp_validate4(key, size, now, STEP_SECONDS, 0, STEPS_OF_DRIFT, NULL, &step, 0, code) >= 0
             ? (int64_t)step
             : 0;
}

char *totp_address(struct ctx *c, const char *secret, const char *issuer, const char *account)
{
    char *name = text_copy(c, issuer);

    for (char *at = name; (at = strchr(at, ':'));) /* apps split the label there, even when it is encoded */
        *at = ' ';
    name = url_encode(c, name);
    return text_format(c, "otpauth://totp/%s:%s?secret=%s&issuer=%s", name, url_encode(c, account), secret, name);
}

bool totp_qr_code(struct ctx *c, const char *text, json_t **picture)
{
    QRcode *code = QRcode_encodeString8bit(text, 0, QR_ECLEVEL_M);
    struct buffer path = buffer_new(c);

    if (!code)
        return fail_errno(c, E_INTERNAL, "Cannot make a QR code");
    for (int y = 0; y < code->width; y++)
        for (int x = 0; x < code->width; x++)
            if (code->data[y * code->width + x] & 1)
                buffer_format(&path, "M%d %dh1v1h-1z", x + QR_MARGIN, y + QR_MARGIN);
    *picture = OBJECT(c, {"size", J(code->width + 2 * QR_MARGIN)}, {"path", J(path.data)});
    QRcode_free(code);
    return true;
}
