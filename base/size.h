/* Sizes of storage. They are shown in powers of 1,000. */
#pragma once

#include "base/ctx.h"

/* Reads a size as people type it: "2TB", "2.5 tb", "1700 GiB". One that is ambiguous (no unit, a comma), negative
 * or too large is E_INVALID, with the cause. */
MUST_USE bool size_parse(struct ctx *c, const char *text, int64_t *bytes);
/* For a config table: into an int64_t. */
bool setting_size(struct ctx *c, const char *value, void *target);

/* Three digits: "450 GB", "1.83 TB". */
char *size_format(struct ctx *c, int64_t bytes);
/* The same in powers of 1,024, as Slurm counts memory: "64 GiB". */
char *size_format_binary(struct ctx *c, int64_t bytes);
/* What size_parse reads back unchanged, for filling a form: "1700 GiB". */
char *size_format_exact(struct ctx *c, int64_t bytes);
