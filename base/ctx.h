/* The context of one piece of work (a request, a task, a command): its memory, its first error and who asked.
 *
 * A function that can fail takes a context and returns bool. What it hands back lives until ctx_close. */
#pragma once

#include "base/arena.h"

#include <inttypes.h>
#include <stdbool.h>

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF(format_index) __attribute__((format(printf, (format_index), (format_index) + 1)))
#define COUNT(array) (sizeof(array) / sizeof *(array))
/* The members of a struct that is a list, and a loop over one. */
#define ITEMS(type)                                                                                                    \
    type *items;                                                                                                       \
    size_t count
#define EACH(item, list)                                                                                               \
    for (__typeof__(&*(list).items) item = (list).items; item && item < (list).items + (list).count; item++)
#define NEW(c, type, count) ((type *)arena_alloc(&(c)->arena, sizeof(type) * (count)))

enum error_code {
    E_NONE,
    E_MALFORMED,
    E_UNAUTHENTICATED,
    E_FORBIDDEN,
    E_NOT_FOUND,
    E_CONFLICT,
    E_TOO_LARGE,
    E_INVALID,
    E_THROTTLED,
    E_UNAVAILABLE, /* something outside failed, and nothing was done; trying later may work */
    E_UNCERTAIN,   /* something outside was asked and gave no answer; it may have been done */
    E_INTERNAL,    /* the message is for the log, not for the user */
};

struct error {
    enum error_code code;
    const char *field; /* the input at fault, if one is */
    const char *message;
    int64_t retry_after_seconds; /* if whatever failed said how long to wait */
};

struct actor {
    int64_t id; /* 0: nobody is signed in, or the portal itself acts */
    const char *name;
    const char *address;
    bool is_admin;
    int64_t capped_token_id; /* the token that they act with, if it has a cap on GPU-hours */
};

struct ctx {
    struct arena arena;
    struct error error;
    struct actor actor;
    struct db *db;
};

/* A context for a step inside a long piece of work, so that the step's memory goes when it is closed. */
struct ctx ctx_child(const struct ctx *parent);
/* Closes a child. When `ok` is false its error becomes the parent's. Returns `ok`. */
bool ctx_return(struct ctx *parent, struct ctx *child, bool ok);
void ctx_close(struct ctx *c);

PRINTF(4) void ctx_set_error(struct ctx *c, enum error_code code, const char *field, const char *format, ...);

static inline bool ctx_failed(void)
{
    return false;
}

/* Each records an error, unless there is one already, and is false. A message is a sentence for the user. */
#define fail(c, code, ...) (ctx_set_error(c, code, NULL, __VA_ARGS__), ctx_failed())
#define fail_field(c, field, ...) (ctx_set_error(c, E_INVALID, field, __VA_ARGS__), ctx_failed())
/* Adds strerror(errno) to the message. */
#define fail_errno(c, code, format, ...) fail(c, code, format ": %m", ##__VA_ARGS__)

/* Pins the present error on an input. False. */
bool blame_field(struct ctx *c, const char *field);
/* Rewords the present error, keeping its code. The arguments may include the old message. False. */
PRINTF(2) bool reword(struct ctx *c, const char *format, ...);
/* Forgets the present error and returns it. */
struct error recover(struct ctx *c);
/* Forgets the present error if it has this code, and says whether it had. */
bool recover_from(struct ctx *c, enum error_code code);

/* The code's name in the API and in the agent's replies, and the way back. */
const char *error_name(enum error_code code);
enum error_code error_named(const char *name);
