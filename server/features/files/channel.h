/* A call to one of the agent's verbs for files, as the actor. It ends early when request_poll says so. */
#pragma once

#include "base/fetch.h"
#include "server/core/http/route.h"

/* The whole call. `data` and `result` are optional. */
MUST_USE bool files_call(struct ctx *c, struct request *r, const char *verb, json_t *arguments, struct sink data,
                         json_t **result);
/* The same for a verb that takes a file: `content`, or with NULL the request's body. */
MUST_USE bool files_send(struct ctx *c, struct request *r, const char *verb, json_t *arguments,
                         const struct bytes *content, json_t **result);

/* The rest is called between wait_begin and wait_end. */
struct channel {
    struct request *r;
    int fd;
    bool has_answered;
    json_t *result; /* once it has come, in the request's memory */
};

MUST_USE bool channel_open(struct ctx *c, struct request *r, const char *verb, json_t *arguments,
                           struct channel *channel);
/* Takes one frame. Its data is empty if it is a sign of life or the result. */
MUST_USE bool channel_next(struct ctx *c, struct channel *channel, struct bytes *data);
/* Takes all the rest. */
MUST_USE bool channel_drain(struct ctx *c, struct channel *channel, struct sink data);

/* Opens a file. `facts` has its `size_bytes`, `version`, `modified` and `can_write`. */
MUST_USE bool channel_open_file(struct ctx *c, struct request *r, const char *path, struct channel *channel,
                                json_t **facts);
MUST_USE bool channel_read_file(struct ctx *c, struct channel *channel, int64_t offset, int64_t size, struct sink data);

/* A new name for a part. */
char *new_part_id(struct ctx *c);
