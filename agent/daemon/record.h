/* The agent's root-owned record of what it made or adopted: STATE_FOLDER/KIND/NAME, holding one number.
 * An entry is written before the thing is made, so that a crash never leaves a thing without its entry. */
#pragma once

#include "base/json.h"

/* *number is 0 when there is no entry. */
MUST_USE bool record_read(struct ctx *c, const char *kind, const char *name, int64_t *number);
MUST_USE bool record_write(struct ctx *c, const char *kind, const char *name, int64_t number);
/* The names of the users or groups that have an entry of this kind. */
json_t *record_names(struct ctx *c, const char *kind);
/* Waits for the named lock, which holds until the context closes or the process ends. */
MUST_USE bool record_lock(struct ctx *c, const char *name);
/* A record that holds more than a number. One that is missing reads as an empty object. */
MUST_USE bool record_read_json(struct ctx *c, const char *kind, const char *name, json_t **object);
MUST_USE bool record_write_json(struct ctx *c, const char *kind, const char *name, const json_t *object);
/* Harmless if there is none. */
MUST_USE bool record_remove(struct ctx *c, const char *kind, const char *name);
