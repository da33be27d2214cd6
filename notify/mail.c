#include "notify/mail.h"

#include "base/crypto.h"
#include "db/db.h"
#include "notify/smtp.h"

static struct smtp_server server;
static const char *sender, *sender_name;

static bool setting_address(struct ctx *c, const char *value, void *target)
{
    return (mail_address_is_valid(value) || fail(c, E_INVALID, "must be one address, such as name@example.org"))
        && setting_text(c, value, target);
}

static bool setting_smtp_url(struct ctx *c, const char *value, void *target)
{
    return (text_starts(value, "smtp://") || text_starts(value, "smtps://")
            || fail(c, E_INVALID, "must start with smtp:// or smtps://"))
        && setting_text(c, value, target);
}

static bool setting_token_url(struct ctx *c, const char *value, void *target)
{
    bool is_loopback = text_starts(value, "http://127.0.0.1:") && !strchr(value, '@');

    return (!*value || is_loopback || text_starts(value, "https://") || fail(c, E_INVALID, "must start with https://"))
        && setting_text(c, value, target);
}

const struct setting mail_settings[] = {
    {"mail", "server", setting_smtp_url, &server.url, "smtp://127.0.0.1:25"},
    {"mail", "from", setting_address, &sender, NULL},
    {"mail", "from_name", setting_text, &sender_name, "Gatehouse"},
    {"mail", "username", setting_text, &server.username, ""},
    {"mail", "password_file", setting_path, &server.password_file, ""},
    {"mail", "oauth_token_url", setting_token_url, &server.oauth.token_url, ""},
    {"mail", "oauth_client_id", setting_text, &server.oauth.client_id, ""},
    {"mail", "oauth_secret_file", setting_path, &server.oauth.secret_file, ""},
    {"mail", "oauth_scope", setting_text, &server.oauth.scope, ""},
    {"mail", "oauth_refresh_token_file", setting_path, &server.oauth.refresh_token_file, ""},
    {"mail", "ca_file", setting_path, &server.ca_file, ""},
    {"mail", "allow_plain_text", setting_switch, &server.allow_plain_text, "no"},
    {0},
};

static bool is_dotted(const char *text, const char *alphabet, size_t max)
{
    return text_only(text, alphabet, max) && *text != '.' && !text_ends(text, ".") && !strstr(text, "..");
}

bool mail_address_is_valid(const char *address)
{
    char local[65] = "";
    const char *at = strchr(address, '@');

    if (!at || (size_t)(at - address) >= sizeof local)
        return false;
    memcpy(local, address, (size_t)(at - address));
    return is_dotted(local, LOWER UPPER DIGITS ".#$&'*+-/=^_`{|}~", 64)
        && is_dotted(at + 1, LOWER UPPER DIGITS ".-", 189) && strchr(at, '.');
}

bool mail_deliver(struct ctx *c, struct email email)
{
    email.sender = sender;
    email.sender_name = sender_name;
    return smtp_send(c, &server, &email);
}

bool mail_check(struct ctx *c)
{
    return smtp_check(c, &server);
}
