#include "server/core/http/site.h"

#include "server/core/http/brand.h"

#include <arpa/inet.h>

struct site site;

static bool setting_origin(struct ctx *c, const char *value, void *target)
{
    return setting_url(c, text_lower(c, value), target)
        && (!strchr(strstr(*(const char **)target, "//") + 2, '/')
            || fail(c, E_INVALID, "must have no path: the portal needs a host name of its own"));
}

static bool setting_listen(struct ctx *c, const char *value, void *target)
{
    const char *colon = strrchr(value, ':');
    int64_t port;

    return ((colon && colon > value && text_to_int(colon + 1, &port) && port >= 1 && port <= UINT16_MAX)
            || fail(c, E_INVALID, "must be an address and a port, such as 127.0.0.1:8080"))
        && setting_text(c, value, target);
}

static bool setting_addresses(struct ctx *c, const char *value, void *target)
{
    struct in6_addr parsed;

    for (char **address = text_split(c, value, ' '); *address; address++)
        if (**address && inet_pton(AF_INET, *address, &parsed) != 1 && inet_pton(AF_INET6, *address, &parsed) != 1)
            return fail(c, E_INVALID, "must be IP addresses with spaces between them");
    return setting_text(c, value, target);
}

const struct setting site_settings[] = {
    {"site", "name", setting_text, &site.name, "Gatehouse"},
    {"site", "url", setting_origin, &site.url, NULL},
    {"site", "policy_file", setting_path, &site.policy_file, ""},
    {"site", "logo_file", setting_logo, &brand.logo, ""},
    {"site", "colour", setting_colour, &brand.colour, ""},
    {"http", "listen", setting_listen, &site.listen, "127.0.0.1:8080"},
    {"http", "trusted_proxies", setting_addresses, &site.trusted_proxies, ""},
    {"http", "max_connections", setting_count, &site.max_connections, "4096"},
    {"sign_in", "idle_limit", setting_duration, &site.idle_seconds, "12h"},
    {"sign_in", "lifetime", setting_duration, &site.lifetime_seconds, "7d"},
    {"sign_in", "recent", setting_duration, &site.recent_seconds, "10m"},
    {0},
};

bool site_is_https(void)
{
    return text_starts(site.url, "https://");
}

char *site_link(struct ctx *c, const char *path_format, ...)
{
    va_list args;

    va_start(args, path_format);
    const char *path = text_vformat(c, path_format, args);
    va_end(args);
    return CONCAT(c, site.url, url_from_iri(c, path));
}
