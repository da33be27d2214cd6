/* Reads one SSH public key as people bring it: on one line or wrapped by a terminal, or as PuTTY saves it, in any
 * encoding that Windows tools write. */
#pragma once

#include "base/text.h"

struct public_key {
    const char *type, *blob; /* as in authorized_keys */
    const char *comment;     /* one line, possibly empty */
    const char *fingerprint; /* as ssh-keygen -l prints it */
    int64_t bits;
};

/* Anything else is E_INVALID, with the cause. The message never quotes the input. */
MUST_USE bool key_parse(struct ctx *c, struct bytes input, struct public_key *key);
