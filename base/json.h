/* JSON values that belong to a context, so that no caller counts references. */
#pragma once

#include "base/text.h"

#include <jansson.h>

/* Takes over a new reference, which is dropped when the context closes. */
json_t *j_own(struct ctx *c, json_t *value);
json_t *j_object(struct ctx *c);
json_t *j_array(struct ctx *c);
/* A string, mended if it is not UTF-8; null for NULL. A new reference. */
json_t *j_new_text(const char *text);
json_t *j_new_reference(json_t *value);
json_t *j_new_bool(bool value);

/* clang-format off */
#define J_NEW(value) _Generic((value), \
    char *: j_new_text, const char *: j_new_text, json_t *: j_new_reference, bool: j_new_bool, \
    double: json_real, default: json_integer)(value)
/* clang-format on */

/* C's own true and false are ints. */
#define YES ((bool)true)
#define NO ((bool)false)

/* The value is text, an integer, a double, a bool or JSON. NULL becomes null. */
#define j_set(object, key, value) ((void)json_object_set_new(object, key, J_NEW(value)))
#define j_push(array, value) ((void)json_array_append_new(array, J_NEW(value)))

/* OBJECT(c, {"name", J(name)}, {"size", J(size)}) */
#define J(value) J_NEW(value)
#define OBJECT(c, ...) j_object_of(c, (struct j_member[]){__VA_ARGS__, {0}})
struct j_member {
    const char *key;
    json_t *value;
};
json_t *j_object_of(struct ctx *c, const struct j_member *members);

/* Follows a path such as "exit_code.signal". Where there is no such value they give NULL, 0 or false. */
json_t *j_get(const json_t *object, const char *path);
const char *j_text(const json_t *object, const char *path);
int64_t j_int(const json_t *object, const char *path);
bool j_bool(const json_t *object, const char *path);
/* The same by one key, which may have dots: the name of a person, group or file is no path. */
const char *j_key_text(const json_t *object, const char *key);
int64_t j_key_int(const json_t *object, const char *key);
/* True if the array holds this string. */
bool j_includes(const json_t *array, const char *text);
json_t *j_split(struct ctx *c, const char *text, char separator); /* leaves out empty parts */
char *j_join(struct ctx *c, const json_t *texts, const char *separator);

/* Fails with E_MALFORMED. */
MUST_USE bool j_parse(struct ctx *c, struct bytes text, json_t **value);
char *j_dump(struct ctx *c, const json_t *value);
