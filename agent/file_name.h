/* A file's name may hold any byte but NUL, while JSON and pages hold UTF-8. So a byte that is not UTF-8 is written as
 * the private-use character U+EF00 plus that byte. A name that holds such a character has its bytes written so too. */
#pragma once

#include "base/text.h"

/* The files that an upload or a copy is written to, until it is whole. */
#define PART_PREFIX ".gatehouse-part-"

char *file_name_encode(struct ctx *c, const char *bytes);
/* Also writes control characters so, which a form would not send back as they are. */
char *file_name_for_page(struct ctx *c, const char *encoded);
/* Bytes that were not encoded stay as they are. */
char *file_name_decode(struct ctx *c, const char *encoded);
