#include "fuzz.h"

#include "server/core/http/exchange.h"
#include "server/core/http/site.h"

void fuzz(struct ctx *c, struct bytes input)
{
    struct header forwarded = {"x-forwarded-for", input.data}, cookie = {"cookie", input.data, &forwarded};
    struct exchange x = {.peer = "127.0.0.1", .headers = &cookie};

    site.url = "http://localhost";
    site.trusted_proxies = "127.0.0.1";
    const char *value = or_empty(exchange_cookie(&x, "session"));
    require(!strchr(value, ';'));
    url_decode(c, value, strlen(value));
    require(text_only(exchange_client(&x), DIGITS "abcdefABCDEF.:", 45));
    ctx_close(&x.memory);
}
