/* The commands that belong to no one feature. */
#pragma once

#include "server/core/portal/feature.h"

MUST_USE bool command_init(struct ctx *c, char **arguments);
MUST_USE bool command_serve(struct ctx *c, char **arguments);
MUST_USE bool command_doctor(struct ctx *c, char **arguments);

MUST_USE bool command_try(struct ctx *c, char **arguments);

/* Serves until a signal comes. With `only`, no task runs, and no worker but that feature's. */
MUST_USE bool serve_until_stopped(struct ctx *c, int listener, const struct feature *only, void (*announce)(void));

extern const struct check core_checks[];
/* For a check: a line to print under its title, whether it passes or not. */
void doctor_note(const char *text);
/* The same, for a check that passes with something that a site may choose, but should know of. */
void doctor_warn(const char *text);

/* Reads a line from standard input; at a terminal it asks twice, without echo. */
MUST_USE bool ask_for_password(struct ctx *c, const char **password);
