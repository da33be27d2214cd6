#include "server/features/apps/settings.h"

#include "base/crypto.h"
#include "server/core/http/site.h"

#include <arpa/inet.h>
#include <netdb.h>

#define WILDCARD "://*."

struct app_config app_config;

static bool setting_wildcard(struct ctx *c, const char *value, void *target)
{
    if (!setting_url(c, text_lower(c, value), target))
        return false;

    const char *rest = strchr(*(const char **)target, ':');
    return !rest || (text_starts(rest, WILDCARD) && text_only(rest + strlen(WILDCARD), LOWER DIGITS ".-:", 200))
        || fail(c, E_INVALID, "must be a wildcard name with no path, such as https://*.apps.example.org");
}

static bool setting_ports(struct ctx *c, const char *value, void *target)
{
    struct port_range *range = target;
    char **ends = text_split(c, value, '-');

    return (ends[1] && !ends[2] && text_to_int(ends[0], &range->first) && text_to_int(ends[1], &range->last)
            && range->first >= 1024 && range->first <= range->last && range->last <= UINT16_MAX)
        || fail(c, E_INVALID, "must be a range between 1024 and 65535, such as 20000-29999");
}

static bool setting_ipv4(struct ctx *c, const char *value, void *target)
{
    struct in_addr parsed;

    return (inet_pton(AF_INET, value, &parsed) == 1 || fail(c, E_INVALID, "must be an IPv4 address, such as 0.0.0.0"))
        && setting_text(c, value, target);
}

static bool setting_limit(struct ctx *c, const char *value, void *target)
{
    *(int64_t *)target = 0;
    return text_equal(value, "never") || setting_duration(c, value, target)
        || reword(c, "%s, or never", c->error.message);
}

const struct setting app_settings[] = {
    {"apps", "url", setting_wildcard, &app_config.url, ""},
    {"apps", "listen", setting_text, &app_config.listen, "127.0.0.1:8081"},
    {"apps", "max_connections", setting_count, &app_config.max_connections, "4096"},
    {"apps", "definitions", setting_path, &app_config.definitions, "/etc/gatehouse/apps"},
    {"apps", "ports", setting_ports, &app_config.ports, "20000-29999"},
    {"apps", "bind", setting_ipv4, &app_config.bind, "0.0.0.0"},
    {"apps", "node_suffix", setting_text, &app_config.node_suffix, ""},
    {"apps", "partition", setting_text, &app_config.partition, ""},
    {"apps", "max_per_person", setting_count, &app_config.max_per_person, "10"},
    {"apps", "idle_limit", setting_limit, &app_config.idle_seconds, "2h"},
    {"apps", "restart_limit", setting_limit, &app_config.restart_seconds, "never"},
    {"apps", "idle_warning", setting_duration, &app_config.warning_seconds, "15m"},
    {0},
};

bool apps_are_proxied(void)
{
    return *app_config.url;
}

/* ".apps.example.org" */
static const char *domain(struct ctx *c)
{
    const char *rest = strchr(app_config.url, '*') + 1;

    return text_from(c, rest, strcspn(rest, ":"));
}

bool app_settings_check(struct ctx *c)
{
    if (app_config.idle_seconds && app_config.warning_seconds >= app_config.idle_seconds)
        return fail(c, E_INVALID, "[apps] idle_warning must be shorter than idle_limit.");
    /* Only HTTPS has cookies that a neighbouring name cannot overwrite. */
    return !apps_are_proxied() || text_ends(domain(c), ".localhost")
        || (text_starts(app_config.url, "https://") && site_is_https())
        || fail(c, E_INVALID, "[apps] url and [site] url must both be https, unless apps are under .localhost.");
}

const char *app_new_label(struct ctx *c, const char *name, size_t digits)
{
    return CONCAT(c, name, "-",
                  text_hex(c, (struct bytes){crypto_sha256(c, bytes_of(secret_new(c))).data, digits / 2}));
}

char *app_origin(struct ctx *c, const char *label)
{
    const char *star = strchr(app_config.url, '*');

    return text_format(c, "%.*s%s%s", (int)(star - app_config.url), app_config.url, label, star + 1);
}

const char *app_label_of(struct ctx *c, const char *host)
{
    const char *name = text_lower(c, text_from(c, host, strcspn(host, ":")));
    size_t size = strcspn(name, ".");

    return text_equal(name + size, domain(c)) ? text_from(c, name, size) : NULL;
}

bool app_node_address(struct ctx *c, const char *node, const char **address)
{
    const char *name = text_format(c, "%s%s", node, app_config.node_suffix);
    char *text = NEW(c, char, INET_ADDRSTRLEN);
    struct addrinfo *found;
    int error = getaddrinfo(name, NULL, &(struct addrinfo){.ai_family = AF_INET, .ai_socktype = SOCK_STREAM}, &found);

    if (!error) {
        error = getnameinfo(found->ai_addr, found->ai_addrlen, text, INET_ADDRSTRLEN, NULL, 0, NI_NUMERICHOST);
        freeaddrinfo(found);
    }
    *address = text;
    return !error || fail(c, E_UNAVAILABLE, "The portal cannot find the address of %s: %s.", name, gai_strerror(error));
}
