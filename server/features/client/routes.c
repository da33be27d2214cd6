#include "server/features/client/client.h"

#include "base/embedded.h"
#include "server/core/http/site.h"
#include "server/features/client/login.h"

extern const struct embedded_file client_wheel[];

const char *client_wheel_url(struct ctx *c)
{
    return site_link(c, "/client/%s", client_wheel[0].name);
}

static bool send_wheel(struct ctx *c, struct request *r)
{
    if (!text_equal(path_text(r, "file"), client_wheel[0].name))
        return fail(c, E_NOT_FOUND, "This portal's client is at %s", client_wheel_url(c));
    return reply_bytes(r, "application/zip", client_wheel[0].name, client_wheel[0].content);
}

static const struct route routes[] = {
    {GET, "/client/:file", PUBLIC, send_wheel, .is_page_only = true, .is_download = true},
    {POST, "/device/code", PUBLIC, begin_login, .is_page_only = true, .is_webhook = true},
    {POST, "/device/token", PUBLIC, poll_login, .is_page_only = true, .is_webhook = true},
    {GET, "/device", SIGNED_IN, show_login, "client/login", .is_page_only = true, .writes = true},
    {POST, "/device", SIGNED_IN, allow_login, .form = "/device", .pool = HASHES, .is_page_only = true,
     .needs_recent_sign_in = true},
    {POST, "/device/deny", SIGNED_IN, deny_login, .form = "/device", .is_page_only = true},
    {0},
};

const struct feature client_feature = {.routes = routes, .person_changed = logins_follow_person};
