/* What a handler may know of the sign-in or token behind its request. */
#include "base/crypto.h"
#include "server/http/router.h"
#include "server/http/visitor.h"

bool request_has_scope(const struct request *r, enum scope scope)
{
    const char *scopes = r->visitor->scopes;

    return !scopes || text_has_word(scopes, "all") || text_has_word(scopes, scope_name(scope));
}

const char *request_credential_name(struct request *r)
{
    const char *header = r->visitor->scopes ? input_header(r, "authorization") : NULL;
    const char *secret = header ? text_trim(r->c, header + strlen("Bearer ")) : or_empty(r->visitor->cookie);

    return text_from(r->c, secret_hash(r->c, secret), CREDENTIAL_NAME_BYTES);
}
