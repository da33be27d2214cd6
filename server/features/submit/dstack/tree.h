/* A YAML document as a small tree that knows its lines. */
#pragma once

#include "base/ctx.h"

enum tree_kind { TREE_NULL, TREE_TEXT, TREE_LIST, TREE_MAP };

struct tree {
    enum tree_kind kind;
    int line;
    const char *key;    /* in a map */
    const char *text;   /* as it was written, be it a number or a boolean; "" unless it is TREE_TEXT */
    struct tree *first; /* of a list or a map */
    struct tree *next;
};

enum { TREE_MAX_BYTES = 64 * 1024, TREE_MAX_VALUES = 2000, TREE_MAX_DEPTH = 12 };

/* Reads one document, with its aliases and `<<` resolved. The limits hold with the aliases spelt out.
 * What is wrong is E_INVALID, with its line. */
MUST_USE bool tree_read(struct ctx *c, const char *yaml, const struct tree **root);
/* NULL if the key is absent or null, or if `map` is no map. */
const struct tree *tree_get(const struct tree *map, const char *key);
/* Whether it is false, or an empty list or map. */
bool tree_is_off(struct ctx *c, const struct tree *value);
/* Fails if it is a map with a key that is not among those words. `name` says what it is. */
MUST_USE bool tree_has_only(struct ctx *c, const struct tree *map, const char *name, const char *keys);

#define tree_fail(c, at, format, ...) fail(c, E_INVALID, "Line %d: " format, (at)->line, ##__VA_ARGS__)
