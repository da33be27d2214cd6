#include "fuzz.h"

#include "server/features/keys/keys.h"

void fuzz(struct ctx *c, struct bytes input)
{
    struct public_key key, again;

    if (!key_parse(c, input, &key))
        return;
    require(!strpbrk(CONCAT(c, key.type, key.blob, key.comment), "\r\n"));
    require(key_parse(c, bytes_of(CONCAT(c, key.type, " ", key.blob)), &again));
    require(text_equal(key.fingerprint, again.fingerprint));
}
