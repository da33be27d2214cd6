/* What a handler may know of the session or token behind its request. */
#include "server/core/http/route.h"

#include "base/crypto.h"
#include "server/core/http/scopes.h"
#include "server/core/http/visitor.h"

bool request_has_scope(const struct request *r, const struct scope *scope)
{
    return !r->visitor->scopes || scopes_include(r->visitor->scopes, scope);
}

const char *request_credential_name(struct request *r)
{
    const char *header = r->visitor->scopes ? input_header(r, "authorization") : NULL;
    const char *secret = header ? text_trim(r->c, header + strlen("Bearer ")) : or_empty(r->visitor->cookie);

    return text_from(r->c, secret_hash(r->c, secret), CREDENTIAL_NAME_BYTES);
}
