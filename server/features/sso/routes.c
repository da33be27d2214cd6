#include "db/db.h"
#include "server/core/portal/feature.h"
#include "server/features/sso/handlers.h"
#include "server/features/sso/provider.h"

static const struct route routes[] = {
    {GET, "/sso/start", PUBLIC, start_sso, .form = "/sign-in", .pool = OUTSIDE, .is_page_only = true, .writes = true},
    {GET, SSO_CALLBACK, PUBLIC, finish_sso, .pool = OUTSIDE, .is_page_only = true, .writes = true},
    {GET, "/sso/confirm", APPLICANT, confirm_by_sso, "sso/confirmed", .pool = OUTSIDE, .is_page_only = true,
     .writes = true},
    {GET, CONFIRM_BY_MAIL, APPLICANT, show_mailed_proof, "sso/by-mail", .is_page_only = true},
    {POST, CONFIRM_BY_MAIL, APPLICANT, send_mailed_proof, .form = CONFIRM_BY_MAIL, .is_page_only = true},
    {POST, "/sso/confirm", APPLICANT, take_mailed_proof, .form = CONFIRM_BY_MAIL, .is_page_only = true},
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

static bool forget_expired(struct ctx *c, void *state)
{
    return db_run(c, "DELETE FROM sso_trip WHERE expires_at < :now", IN())
        && db_run(c, "DELETE FROM sso_stranger WHERE expires_at < :now", IN());
}

static struct worker sweeper = WORKER(.round = forget_expired, .period_ms = 10 * 60 * 1000);

static bool follow_person(struct ctx *c, int64_t person_id, enum person_change change)
{
    return change != CREDENTIALS_VOIDED || db_run(c, "DELETE FROM sso_identity WHERE person_id = ?", IN(person_id));
}

/* `provider` is the site's. For someone who is linked, `sso` is the same, and `sso_label` says who they are there. */
static bool add_way_in(struct ctx *c, int64_t person_id, json_t *ways)
{
    const char *label;

    if (!*sso.issuer)
        return true;
    if (!db_one(c, "SELECT max(label) FROM sso_identity WHERE person_id = :person_id AND issuer = :issuer",
                IN(person_id, sso.issuer), OUT(&label)))
        return false;
    j_set(ways, "provider", sso.name);
    j_set(ways, "sso", label ? sso.name : NULL);
    j_set(ways, "sso_label", label);
    return true;
}

const struct feature sso_feature = {
    .settings = sso_settings,
    .routes = routes,
    .checks = checks,
    .workers = WORKERS(&sweeper),
    .start = provider_start,
    .person_changed = follow_person,
    .ways_in_panel = add_way_in,
};
