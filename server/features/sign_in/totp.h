/* Time-based codes as authenticator apps make them (RFC 6238: SHA-1, 6 digits, 30 seconds), on liboath. */
#pragma once

#include "base/json.h"

MUST_USE bool totp_start(struct ctx *c);

/* Random bytes in base32. `size` is a multiple of 5, up to 30. */
char *totp_random(struct ctx *c, size_t size);
/* The half minute since 1970 that the code belongs to, if that is now's or next to it. Otherwise 0. */
int64_t totp_step_of(struct ctx *c, const char *secret, const char *code, int64_t now);
/* The otpauth address that an app reads. */
char *totp_address(struct ctx *c, const char *secret, const char *issuer, const char *account);
/* A QR code for a template to draw: the `size` of its side, margin included, and an SVG `path` of its dark squares. */
MUST_USE bool totp_qr_code(struct ctx *c, const char *text, json_t **picture);
