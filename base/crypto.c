#include "base/crypto.h"

#include <sodium.h>
#include <stdlib.h>

static unsigned char short_hash_key[crypto_shorthash_KEYBYTES];

__attribute__((constructor)) static void start_sodium(void)
{
    if (sodium_init() < 0)
        abort();
    crypto_shorthash_keygen(short_hash_key);
}

uint64_t crypto_short_hash(struct bytes data)
{
    uint64_t hash;

    crypto_shorthash((unsigned char *)&hash, (const unsigned char *)data.data, data.size, short_hash_key);
    return hash;
}

char *base64_encode(struct ctx *c, struct bytes data, enum base64_style style)
{
    static const int variants[] = {
        [BASE64] = sodium_base64_VARIANT_ORIGINAL,
        [BASE64_UNPADDED] = sodium_base64_VARIANT_ORIGINAL_NO_PADDING,
        [BASE64_URL] = sodium_base64_VARIANT_URLSAFE_NO_PADDING,
    };
    size_t size = sodium_base64_encoded_len(data.size, variants[style]);

    return sodium_bin2base64(NEW(c, char, size), size, (const unsigned char *)data.data, data.size, variants[style]);
}

bool base64_decode(struct ctx *c, const char *text, struct bytes *data)
{
    size_t size = strlen(text);
    char *decoded = NEW(c, char, size + 1);

    while (size && text[size - 1] == '=')
        size--;
    data->data = decoded;
    return sodium_base642bin((unsigned char *)decoded, size, text, size, NULL, &data->size, NULL,
                             sodium_base64_VARIANT_ORIGINAL_NO_PADDING)
        == 0;
}

struct bytes crypto_sha256(struct ctx *c, struct bytes data)
{
    char *hash = NEW(c, char, crypto_hash_sha256_BYTES);

    crypto_hash_sha256((unsigned char *)hash, (const unsigned char *)data.data, data.size);
    return (struct bytes){hash, crypto_hash_sha256_BYTES};
}

struct bytes crypto_hmac_sha256(struct ctx *c, struct bytes key, struct bytes data)
{
    char *mac = NEW(c, char, crypto_auth_hmacsha256_BYTES);
    crypto_auth_hmacsha256_state state;

    crypto_auth_hmacsha256_init(&state, (const unsigned char *)key.data, key.size);
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)data.data, data.size);
    crypto_auth_hmacsha256_final(&state, (unsigned char *)mac);
    sodium_memzero(&state, sizeof state);
    return (struct bytes){mac, crypto_auth_hmacsha256_BYTES};
}

char *secret_new(struct ctx *c)
{
    char random[32];

    randombytes_buf(random, sizeof random);
    return base64_encode(c, (struct bytes){random, sizeof random}, BASE64_URL);
}

char *secret_hash(struct ctx *c, const char *secret)
{
    return base64_encode(c, crypto_sha256(c, bytes_of(secret)), BASE64_URL);
}

bool secret_equal(const char *a, const char *b)
{
    return a && b && strlen(a) == strlen(b) && sodium_memcmp(a, b, strlen(a)) == 0;
}

bool secret_is_private_key(const char *text)
{
    /* The last is "openssh-key-v1" in base64, which starts the body of OpenSSH's format. */
    static const char *const signs[] = {
        "PRIVATE KEY--",       "PRIVATE KEY --", "PRIVATE KEY\u2014",  "PRIVATE KEY BLOCK",
        "PuTTY-User-Key-File", "Private-Lines:", "b3BlbnNzaC1rZXktdjE"};

    for (size_t i = 0; i < COUNT(signs); i++)
        if (strstr(text, signs[i]))
            return true;
    return false;
}

enum { SEAL_OVERHEAD = crypto_secretbox_NONCEBYTES + crypto_secretbox_MACBYTES };

char *crypto_seal(struct ctx *c, const unsigned char key[SEAL_KEY_BYTES], const char *text)
{
    size_t size = strlen(text);
    unsigned char *box = NEW(c, unsigned char, SEAL_OVERHEAD + size);

    randombytes_buf(box, crypto_secretbox_NONCEBYTES);
    crypto_secretbox_easy(box + crypto_secretbox_NONCEBYTES, (const unsigned char *)text, size, box, key);
    return base64_encode(c, (struct bytes){(const char *)box, SEAL_OVERHEAD + size}, BASE64);
}

char *crypto_unseal(struct ctx *c, const unsigned char key[SEAL_KEY_BYTES], const char *sealed)
{
    struct bytes box;

    if (!base64_decode(c, sealed, &box) || box.size < SEAL_OVERHEAD)
        return NULL;
    const unsigned char *nonce = (const unsigned char *)box.data;
    unsigned char *text = NEW(c, unsigned char, box.size - SEAL_OVERHEAD + 1);
    return crypto_secretbox_open_easy(text, nonce + crypto_secretbox_NONCEBYTES, box.size - crypto_secretbox_NONCEBYTES,
                                      nonce, key)
                == 0
             ? (char *)text
             : NULL;
}
