#include "server/core/http/scopes.h"

const struct scope read_scope = {"read", "See your jobs, logs, keys and requests"};
const struct scope admin_scope = {"admin", "Use your rights as an admin"};

static const struct scope *scopes[32];

void scope_register(const struct scope *scope)
{
    size_t count = 0;

    while (scopes[count])
        count++;
    if (count == COUNT(scopes) - 1)
        abort();
    scopes[count] = scope;
}

const struct scope *const *scopes_all(void)
{
    return scopes;
}

bool scopes_include(const char *granted, const struct scope *scope)
{
    return text_has_word(granted, "all") || text_has_word(granted, scope->name);
}
