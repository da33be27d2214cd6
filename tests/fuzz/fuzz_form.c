#include "fuzz.h"

#include "server/core/http/fields.h"

void fuzz(struct ctx *c, struct bytes input)
{
    static const char *const types[] = {"application/x-www-form-urlencoded", "multipart/form-data; boundary=b",
                                        "application/json", "application/octet-stream"};
    struct field *fields;

    for (size_t i = 0; i <= COUNT(types); i++) {
        const char *type = i < COUNT(types) ? types[i] : input.data;

        if (fields_read(c, i ? "" : input.data, type, input, text_starts(type, "application/json"), &fields))
            j_dump(c, fields_to_show(c, fields));
        recover(c);
    }
}
