/* Mustache, with these differences:
 * - Every value is escaped for HTML: there is no {{{raw}}} or {{&raw}}, and no change of delimiters.
 * - A name may be followed by filters, in a section too: {{used_bytes|size}}, {{#state|is:failed}}...{{/state}}.
 * - The empty string and 0 are false.
 * - A partial's lines are not indented, which would alter a <pre>. */
#pragma once

#include "base/embedded.h"
#include "base/table.h"

struct templates;

/* Parses files named NAME.html into memory of `c`. A mistake is reported with its file and line. */
MUST_USE bool templates_parse(struct ctx *c, const struct embedded_file *files, struct templates **set);

/* Where names are looked up, in this order. Each is optional. */
struct template_input {
    const struct table *items; /* under that name */
    json_t *value, *outer;
};
void templates_render(const struct templates *set, const char *name, struct template_input input, struct buffer *out);

/* The portal's own templates. */
MUST_USE bool template_load(struct ctx *c);
bool template_exists(const char *name);
void template_render(const char *name, struct template_input input, struct buffer *out);
