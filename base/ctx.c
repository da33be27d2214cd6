#include "base/ctx.h"

#include "base/text.h"

static const char *const error_names[] = {
    [E_NONE] = "none",
    [E_MALFORMED] = "malformed",
    [E_UNAUTHENTICATED] = "unauthenticated",
    [E_FORBIDDEN] = "forbidden",
    [E_NOT_FOUND] = "not_found",
    [E_CONFLICT] = "conflict",
    [E_TOO_LARGE] = "too_large",
    [E_INVALID] = "invalid",
    [E_THROTTLED] = "throttled",
    [E_UNAVAILABLE] = "unavailable",
    [E_UNCERTAIN] = "uncertain",
    [E_INTERNAL] = "internal",
};

struct ctx ctx_child(const struct ctx *parent)
{
    return (struct ctx){.actor = parent->actor, .db = parent->db};
}

bool ctx_return(struct ctx *parent, struct ctx *child, bool ok)
{
    if (!ok)
        ctx_set_error(parent, child->error.code, child->error.field, "%s", or_empty(child->error.message));
    ctx_close(child);
    return ok;
}

void ctx_close(struct ctx *c)
{
    arena_release(&c->arena);
    c->error = (struct error){0};
}

void ctx_set_error(struct ctx *c, enum error_code code, const char *field, const char *format, ...)
{
    va_list args;

    if (c->error.code != E_NONE)
        return;
    va_start(args, format);
    const char *message = text_vformat(c, format, args);
    va_end(args);
    /* A message may quote input, cut anywhere. */
    c->error = (struct error){code, field ? text_copy(c, field) : NULL, text_mend(c, message, strlen(message))};
}

bool blame_field(struct ctx *c, const char *field)
{
    c->error.field = field;
    return false;
}

bool reword(struct ctx *c, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    c->error.message = text_vformat(c, format, args);
    va_end(args);
    return false;
}

struct error recover(struct ctx *c)
{
    struct error error = c->error;

    c->error = (struct error){0};
    return error;
}

bool recover_from(struct ctx *c, enum error_code code)
{
    return c->error.code == code && recover(c).code == code;
}

const char *error_name(enum error_code code)
{
    return error_names[code];
}

enum error_code error_named(const char *name)
{
    for (enum error_code code = E_MALFORMED; code < COUNT(error_names); code++)
        if (text_equal(name, error_names[code]))
            return code;
    return E_INTERNAL;
}
