/* Random secrets, hashes and base64, on libsodium. */
#pragma once

#include "base/text.h"

enum base64_style { BASE64, BASE64_UNPADDED, BASE64_URL };

char *base64_encode(struct ctx *c, struct bytes data, enum base64_style style);
/* Standard alphabet, with or without padding. Records no error. */
MUST_USE bool base64_decode(struct ctx *c, const char *text, struct bytes *data);

/* Quick, and under a key that is new in each process, so nobody can foresee it. */
uint64_t crypto_short_hash(struct bytes data);
struct bytes crypto_sha256(struct ctx *c, struct bytes data);
struct bytes crypto_hmac_sha256(struct ctx *c, struct bytes key, struct bytes data);

/* 256 random bits, safe in a URL or a cookie. */
char *secret_new(struct ctx *c);
/* What the database keeps in place of a secret from secret_new. */
char *secret_hash(struct ctx *c, const char *secret);
/* Takes the same time wherever they differ. NULL equals nothing. */
bool secret_equal(const char *a, const char *b);
/* True if the text holds a private key, or the start of one: PEM, OpenSSH's or PuTTY's. */
bool secret_is_private_key(const char *text);

enum { SEAL_KEY_BYTES = 32 };

/* Encrypts and authenticates a text, and gives it in base64. */
char *crypto_seal(struct ctx *c, const unsigned char key[SEAL_KEY_BYTES], const char *text);
/* NULL if it was sealed with another key, or has been changed. */
char *crypto_unseal(struct ctx *c, const unsigned char key[SEAL_KEY_BYTES], const char *sealed);
