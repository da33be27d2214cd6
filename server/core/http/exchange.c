#include "server/core/http/exchange.h"

#include "server/core/http/site.h"

#include <sys/param.h>

enum { SHORTEST_SECRET = 24 };

const char *exchange_header(const struct exchange *x, const char *name)
{
    for (const struct header *header = x->headers; header; header = header->next)
        if (text_equal(header->name, name))
            return header->value;
    return NULL;
}

void exchange_add_header(struct exchange *x, const char *name, const char *value)
{
    struct header *header = NEW(&x->memory, struct header, 1);
    char *line = text_copy(&x->memory, value);

    for (char *at = line; (at = strpbrk(at, "\r\n"));)
        *at = ' ';
    *header = (struct header){text_copy(&x->memory, name), line, x->reply_headers};
    x->reply_headers = header;
}

void exchange_reply(struct exchange *x, int status, const char *content_type, struct bytes body)
{
    x->status = status;
    x->reply_body = (struct bytes){text_from(&x->memory, body.data, body.size), body.size};
    if (content_type)
        exchange_add_header(x, "content-type", content_type);
}

const struct header *exchange_finish_headers(struct exchange *x)
{
    struct header *ordered = NULL;

    exchange_add_header(x, "content-security-policy",
                        CONCAT(&x->memory, "default-src 'none'; style-src 'self'",
                               x->allowance == INLINE_STYLES ? " 'unsafe-inline'" : "",
                               "; script-src 'self'; img-src 'self'", x->allowance == DATA_IMAGES ? " data:" : "",
                               "; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"));
    exchange_add_header(x, "x-content-type-options", "nosniff");
    exchange_add_header(x, "referrer-policy", "same-origin");
    exchange_add_header(x, "cross-origin-opener-policy", "same-origin");
    if (site_is_https())
        exchange_add_header(x, "strict-transport-security", "max-age=31536000");
    /* The list is newest first; a later cookie must come after the one that it replaces. */
    for (struct header *header = x->reply_headers, *next; header; ordered = header, header = next) {
        next = header->next;
        header->next = ordered;
    }
    x->reply_headers = NULL;
    return ordered;
}

const char *exchange_reason(const struct exchange *x)
{
    return x->status < 300 ? "OK" : x->status < 400 ? "Redirect" : x->status < 500 ? "Client Error" : "Server Error";
}

static const char *cookie_prefix(struct exchange *x, const char *name)
{
    if (site.trial_pages) /* a browser keeps one set of cookies for all ports, and so for all trials */
        return text_format(&x->memory, "gatehouse_%s_%s=", strrchr(site.listen, ':') + 1, name);
    return text_format(&x->memory, "%sgatehouse_%s=", site_is_https() ? "__Host-" : "", name);
}

const char *exchange_cookie(struct exchange *x, const char *name)
{
    const char *prefix = cookie_prefix(x, name);

    for (char **pair = text_split(&x->memory, or_empty(exchange_header(x, "cookie")), ';'); *pair; pair++) {
        const char *start = *pair + strspn(*pair, " ");

        if (text_starts(start, prefix))
            return start + strlen(prefix);
    }
    return NULL;
}

void exchange_set_cookie(struct exchange *x, const char *name, const char *value, int64_t max_age_seconds)
{
    exchange_add_header(x, "set-cookie",
                        text_format(&x->memory, "%s%s; Path=/; Max-Age=%" PRId64 "; HttpOnly; SameSite=Lax%s",
                                    cookie_prefix(x, name), value, max_age_seconds, site_is_https() ? "; Secure" : ""));
}

const char *exchange_client(struct exchange *x)
{
    const char *client = x->peer, *forwarded = exchange_header(x, "x-forwarded-for");
    char *rest = forwarded ? text_copy(&x->memory, forwarded) : NULL;

    /* Each proxy adds to the end. What stands before the last trusted one's entry is the client's own claim. */
    while (rest && text_has_word(site.trusted_proxies, client)) {
        char *comma = strrchr(rest, ',');
        const char *entry = text_trim(&x->memory, comma ? comma + 1 : rest);

        if (!text_only(entry, DIGITS "abcdefABCDEF.:", 45))
            break;
        client = entry;
        if (comma)
            *comma = '\0';
        else
            rest = NULL;
    }
    return client;
}

/* A path that holds a token is logged as its pattern. One that matches no route may be a mangled link, so it loses
 * whatever is long enough to be a secret. */
const char *exchange_logged_path(struct ctx *c, const struct exchange *x)
{
    struct buffer path = buffer_new(c);

    if (x->route)
        return strstr(x->route->pattern, ":token") ? x->route->pattern : x->path;
    for (const char *at = x->path; *at;) {
        size_t run = MAX(strspn(at, LOWER UPPER DIGITS "-_"), 1);
        if (run >= SHORTEST_SECRET)
            buffer_add(&path, "...");
        else
            buffer_add_bytes(&path, at, run);
        at += run;
    }
    return path.data;
}
