/* Email addresses as people paste them: from a mail program, a spreadsheet or a list. */
#pragma once

#include "base/json.h"

/* Gives each address once, in lower case. Names beside an address are passed over; anything else that is not an
 * address is E_INVALID, and is quoted. */
MUST_USE bool addresses_parse(struct ctx *c, const char *text, json_t **addresses);
