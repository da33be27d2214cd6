#include "server/sso/handlers.h"

#include "server/feature.h"
#include "server/sso/provider.h"

static const struct route routes[] = {
    {GET, "/sso/start", PUBLIC, start_sso, .form = "/sign-in", .pool = OUTSIDE, .is_page_only = true, .writes = true},
    {GET, SSO_CALLBACK, PUBLIC, finish_sso, .pool = OUTSIDE, .is_page_only = true, .writes = true},
    {GET, "/sso/confirm", APPLICANT, confirm_by_sso, "sso/confirmed", .pool = OUTSIDE, .is_page_only = true,
     .writes = true},
    {GET, "/sso/link", PUBLIC, show_stranger, "sso/link", .is_page_only = true},
    {POST, "/sso/link", APPLICANT, link_stranger, .form = "/sso/link", .pool = HASHES, .is_page_only = true,
     .needs_recent_sign_in = true},
    {GET, "/account/sso", SIGNED_IN, show_own_link, "sso/unlink", .is_page_only = true},
    {DELETE, "/account/sso", SIGNED_IN, unlink_own, .form = "/account/sso", .pool = HASHES, .is_page_only = true,
     .needs_recent_sign_in = true},
    {DELETE, "/users/:name/sso", ADMIN, unlink_person, .form = "/users/:name/sign-in", .is_page_only = true},
    {0},
};

static const struct check checks[] = {{"Single sign-on works, if the site has it", provider_check}, {0}};

const struct feature sso_feature = {
    .settings = sso_settings, .routes = routes, .checks = checks, .start = provider_start};
