/* The head of an HTTP/1 request or reply, for the relay. What is not plainly right is refused, and a head is always
 * written anew, so that two programs cannot read it differently. */
#pragma once

#include "base/text.h"

struct head_field {
    const char *name, *value; /* a name matches in any case */
    struct head_field *next;
};

struct head {
    const char *version;
    const char *method, *target; /* of a request */
    int status;                  /* of a reply */
    const char *reason;
    struct head_field *fields;
};

/* The text ends with the empty line. These fail with E_MALFORMED. */
MUST_USE bool head_read_request(struct ctx *c, struct bytes text, struct head *head);
MUST_USE bool head_read_reply(struct ctx *c, struct bytes text, struct head *head);
struct bytes head_write(struct ctx *c, const struct head *head);

/* The first with this name; NULL without one. */
const char *head_value(const struct head *head, const char *name);
void head_add(struct ctx *c, struct head *head, const char *name, const char *value);
/* Takes lower-case names with spaces between them. One that ends in "-" stands for all that start so. */
void head_remove(struct ctx *c, struct head *head, const char *names);

/* Follows a request's body as it passes, to find its end. */
struct body {
    enum {
        BODY_OVER,
        BODY_ENDLESS,
        BODY_COUNTED,
        CHUNK_SIZE,
        CHUNK_SIZE_LF,
        CHUNK_DATA,
        CHUNK_CR,
        CHUNK_LF,
    } state;
    uint64_t left;
    int digits;
    bool is_last_chunk;
};

/* Fails with E_MALFORMED unless the head gives the length in one way alone. */
MUST_USE bool body_begin(struct ctx *c, const struct head *request, struct body *body);
/* Cuts `*size` to the bytes that belong to the body. False if the chunks are broken, or have extensions or trailers. */
MUST_USE bool body_follow(struct body *body, const char *data, size_t *size);
