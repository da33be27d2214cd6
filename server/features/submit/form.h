/* A script that is put together from a form. */
#pragma once

#include "server/core/http/route.h"

/* Writes a script from the fields of the page for people who do not write headers. */
MUST_USE bool script_from_fields(struct request *r, const char **script);
/* Moves an error in a line of that script to the field that wrote the line, if one did. False. */
bool script_blame_fields(struct request *r);
