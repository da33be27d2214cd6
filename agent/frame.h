/* The agent's protocol. A connection carries one call: the agent greets with an empty DATA frame, the client sends a
 * CALL, and the agent answers with any number of DATA frames and then a RESULT or an ERROR. A frame is its type, a
 * 4-byte big-endian length and that many bytes. A few verbs also take frames after the CALL. */
#pragma once

#include "base/fetch.h"
#include "base/json.h"

enum frame_type {
    FRAME_CALL = 'C',   /* {"verb": "...", "arguments": {...}} */
    FRAME_DATA = 'D',   /* raw bytes */
    FRAME_RESULT = 'R', /* an object */
    FRAME_ERROR = 'E',  /* {"code": "...", "message": "..."} */
};

enum { FRAME_MAX_BYTES = 256 * 1024 };

MUST_USE bool frame_write(struct ctx *c, int socket, enum frame_type type, struct bytes payload);
/* Refuses a type that is not among `types` before it reads the payload. */
MUST_USE bool frame_read(struct ctx *c, int socket, const char *types, char *type, struct bytes *payload);

/* Sends the result, or if `ok` is false the context's error. */
void frame_write_outcome(struct ctx *c, int socket, bool ok, const json_t *result);
/* Takes a RESULT or an ERROR frame. `result` is optional. */
MUST_USE bool frame_take_outcome(struct ctx *c, char type, struct bytes payload, json_t **result);
/* Reads to the end of an answer. The peer's error becomes the context's. `result` is optional. */
MUST_USE bool frame_read_outcome(struct ctx *c, int socket, struct sink data, json_t **result);

void frame_set_timeout(int socket, int seconds);
