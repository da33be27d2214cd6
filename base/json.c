#include "base/json.h"

#include "base/recycle.h"

#include <stdlib.h>

#ifndef __SANITIZE_ADDRESS__ /* which must see each block freed */
__attribute__((constructor)) static void start_jansson(void)
{
    json_set_alloc_funcs(recycle_take, recycle_give);
}
#endif

static void drop(void *value)
{
    json_decref(value);
}

json_t *j_own(struct ctx *c, json_t *value)
{
    arena_defer(&c->arena, drop, value);
    return value;
}

json_t *j_object(struct ctx *c)
{
    return j_own(c, json_object());
}

json_t *j_array(struct ctx *c)
{
    return j_own(c, json_array());
}

json_t *j_new_text(const char *text)
{
    size_t ascii = 0;

    if (!text)
        return json_null();
    while ((signed char)text[ascii] > 0)
        ascii++;

    json_t *value = text[ascii] ? json_string(text) : json_stringn_nocheck(text, ascii);
    if (!value) {
        struct ctx scratch = {0};

        value = json_string(text_mend(&scratch, text, strlen(text)));
        ctx_close(&scratch);
    }
    return value;
}

json_t *j_new_reference(json_t *value)
{
    return value ? json_incref(value) : json_null();
}

json_t *j_new_bool(bool value)
{
    return json_boolean(value);
}

json_t *j_object_of(struct ctx *c, const struct j_member *members)
{
    json_t *object = j_object(c);

    for (; members->key; members++)
        json_object_set_new(object, members->key, members->value);
    return object;
}

json_t *j_get(const json_t *object, const char *path)
{
    for (const char *dot; (dot = strchr(path, '.')); path = dot + 1)
        object = json_object_getn(object, path, (size_t)(dot - path));
    return json_object_get(object, path);
}

const char *j_text(const json_t *object, const char *path)
{
    return json_string_value(j_get(object, path));
}

int64_t j_int(const json_t *object, const char *path)
{
    return json_integer_value(j_get(object, path));
}

bool j_bool(const json_t *object, const char *path)
{
    json_t *value = j_get(object, path);

    return json_is_true(value);
}

const char *j_key_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

int64_t j_key_int(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool j_includes(const json_t *array, const char *text)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (text_equal(json_string_value(json_array_get(array, i)), text))
            return true;
    return false;
}

json_t *j_split(struct ctx *c, const char *text, char separator)
{
    json_t *parts = j_array(c);

    for (char **part = text_split(c, text, separator); *part; part++)
        if (**part)
            j_push(parts, *part);
    return parts;
}

char *j_join(struct ctx *c, const json_t *texts, const char *separator)
{
    struct buffer joined = buffer_new(c);

    for (size_t i = 0; i < json_array_size(texts); i++) {
        buffer_add(&joined, i ? separator : "");
        buffer_add(&joined, or_empty(json_string_value(json_array_get(texts, i))));
    }
    return joined.data;
}

bool j_parse(struct ctx *c, struct bytes text, json_t **value)
{
    json_error_t error;

    *value = j_own(c, json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, &error));
    if (*value)
        return true;
    /* jansson goes on to quote the input, which may be a secret. */
    const char *quote = strstr(error.text, " near ");
    return fail(c, E_MALFORMED, "The JSON is malformed at line %d, column %d: %.*s.", error.line, error.column,
                (int)(quote ? (size_t)(quote - error.text) : strlen(error.text)), error.text);
}

char *j_dump(struct ctx *c, const json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));

    if (!text)
        abort();
    arena_defer(&c->arena, free, text);
    return text;
}
