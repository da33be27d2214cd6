/* A parsed template. Private to template.c, which makes it, and render.c. */
#pragma once

#include "server/core/http/filters.h"

enum { MAX_DEPTH = 40 };

enum node_type { TEXT, VALUE = 'v', SECTION = '#', INVERTED = '^', PARTIAL = '>', CLOSE = '/', COMMENT = '!' };

struct node {
    enum node_type type;
    struct bytes text; /* the text itself, or a name */
    size_t first_size; /* of a name, up to its first dot */
    size_t number;     /* of a name, counted through the whole set */
    struct applied_filter *filters;
    struct node *children, *next;
    const struct templates *partial;
};

struct applied_filter {
    const struct filter *filter;
    const char *argument;
    struct applied_filter *next;
};

/* A list, with one entry for each file. */
struct templates {
    const char *name;
    struct node *nodes;
    size_t name_count; /* in the whole set; only the first entry has it */
    struct templates *next;
};

const struct templates *templates_find(const struct templates *set, const char *name);
