/* A site's own logo and colour. */
#pragma once

#include "base/config.h"

struct logo {
    const char *content_type; /* NULL: the site has none */
    struct bytes content;
};

extern struct brand {
    struct logo logo;
    const char *colour; /* six hexadecimal digits, or "" */
} brand;

/* For the config table. */
bool setting_logo(struct ctx *c, const char *value, void *target);
bool setting_colour(struct ctx *c, const char *value, void *target);

/* What to add to the style sheet: the colour, made darker or lighter as far as text in it needs to be legible. */
const char *brand_style(struct ctx *c);
