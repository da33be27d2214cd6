/* Reads a request's query and body into fields. Private to http. */
#pragma once

#include "base/json.h"

struct field {
    const char *name;
    struct bytes value; /* followed by a NUL */
    json_t *json;       /* for a JSON member that is an array or an object, in place of `value` */
    bool is_secret, is_read;
    const char *filename; /* of a file in a form, as the browser wrote it */
    struct field *next;
};

/* The body's fields come first, in their order. */
MUST_USE bool fields_read(struct ctx *c, const char *query, const char *content_type, struct bytes body, bool is_api,
                          struct field **fields);
/* What may be shown again in a form: name -> text. */
json_t *fields_to_show(struct ctx *c, const struct field *fields);

/* A sentence for each field that has a value and was not read. */
json_t *fields_ignored(struct ctx *c, const struct field *fields);
