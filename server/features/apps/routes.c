#include "server/features/apps/apps.h"

#include "base/crypto.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/core/http/site.h"
#include "server/core/http/websocket.h"
#include "server/core/mirror/jobs.h"
#include "server/core/mirror/mirror.h"
#include "server/core/portal/feature.h"
#include "server/features/apps/doctor.h"
#include "server/features/apps/gate.h"
#include "server/features/apps/kinds.h"
#include "server/features/apps/passes.h"
#include "server/features/apps/services.h"
#include "server/features/apps/settings.h"
#include "server/features/apps/terminal.h"
#include "server/features/apps/watcher.h"
#include "server/features/jobs/jobs.h"
#include "server/features/submit/submit.h"

enum { LOG_TAIL_BYTES = 16 * 1024, MAX_NEXT_BYTES = 2000 };

static json_t *describe_kinds(struct ctx *c)
{
    json_t *kinds = j_array(c);

    for (const struct app_kind *kind = app_kinds(); kind; kind = kind->next)
        j_push(kinds, app_kind_describe(c, kind));
    return kinds;
}

static bool list_kinds(struct ctx *c, struct request *r)
{
    return reply_whole_list(r, table_of_objects(c, describe_kinds(c)));
}

static bool show_site(struct ctx *c, struct request *r)
{
    j_set(r->view, "is_proxied", apps_are_proxied());
    j_set(r->view, "idle_seconds", app_config.idle_seconds);
    j_set(r->view, "may_restart", (bool)app_config.restart_seconds);
    return mirror_show_contact(c, r);
}

/* Whoever has an app's secret or link runs code as its owner, which a token that only reads must not give. */
static bool add_extras(struct ctx *c, struct request *r, json_t *card)
{
    return (!request_has_scope(r, &jobs_scope) || apps_add_tunnel(c, card))
        && (r->is_api || apps_add_install_form(c, card));
}

static bool list_apps(struct ctx *c, struct request *r)
{
    json_t *cards, *card, *services;
    bool has_account;
    size_t i;

    if (!show_site(c, r) || !apps_list(c, &cards) || !services_list(c, &services)
        || !db_one(c, "SELECT home IS NOT NULL FROM person WHERE id = :me", IN(), OUT(&has_account)))
        return false;
    json_array_foreach (cards, i, card)
        if (!add_extras(c, r, card))
            return false;
    j_set(r->view, "has_account", has_account);
    j_set(r->view, "services", services);
    j_set(r->view, "kinds", describe_kinds(c));
    return reply_whole_list(r, table_of_objects(c, cards));
}

/* Start again. */
static bool fill_from_earlier_app(struct ctx *c, struct request *r)
{
    int64_t id = 0;
    json_t *earlier;

    if (!input_int(r, "from", &id)
        || (id
            && !(db_row(c, "SELECT form AS form_json FROM app WHERE id = ? AND person_id = :me", IN(id), &earlier)
                 || not_found(c, "You have no such app."))))
        return false;
    if (id)
        form_fill(r, j_get(earlier, "form"));
    return true;
}

/* A shell in a running job has no form, so its refusal has a page of its own. */
static bool show_form(struct ctx *c, struct request *r)
{
    if (input_bytes(r, "job").size)
        return fail(c, E_NOT_FOUND, "Open a shell from the job's page.");
    if (!fill_from_earlier_app(c, r))
        return false;
    const struct app_kind *kind = app_kind_named(input_bytes(r, "kind").data);
    const char *once = input_bytes(r, "once").data;

    if (!plan_offer_home_and_groups(c, r) || !(kind || fail(c, E_NOT_FOUND, "There is no such kind of app here."))
        || !show_site(c, r) || !plan_offer(c, r, app_config.partition))
        return false;
    form_fill(r, OBJECT(c, {"nodes", J("1")}, {"gpus", J(kind->needs_no_gpu ? "0" : "1")}, {"time", J("2:00:00")},
                        {"cpus", J(kind->needs_no_gpu ? "1" : "4")}));
    j_set(r->view, "once", *once ? once : secret_new(c));
    return reply_value(r, app_kind_describe(c, kind));
}

static const char *page_of(struct ctx *c, const json_t *card)
{
    return text_format(c, "/apps/%" PRId64, j_int(card, "id"));
}

/* Its service's page, if it has one. */
static const char *home_of(struct ctx *c, const json_t *card)
{
    return j_int(card, "service_id") ? text_format(c, "/services/%" PRId64, j_int(card, "service_id"))
                                     : page_of(c, card);
}

static const char *terminal_page(struct ctx *c, const json_t *card)
{
    return CONCAT(c, page_of(c, card), "/terminal");
}

static bool start_app(struct ctx *c, struct request *r)
{
    struct launch launch;
    struct person me;
    json_t *card;

    return people_me_on_cluster(c, &me) && launch_read_form(c, r, &launch) && apps_start(c, &launch)
        && apps_find(c, launch.id, &card)
        && reply_created(r, card, j_bool(card, "is_terminal") ? terminal_page(c, card) : home_of(c, card), NULL);
}

static bool find(struct ctx *c, struct request *r, json_t **card)
{
    int64_t id;

    return path_int(r, "id", &id) && apps_find(c, id, card);
}

static void show_log(struct ctx *c, struct request *r, const json_t *card)
{
    struct job job;
    json_t *chunk;

    if (!job_find(c, or_empty(j_text(card, "job_id")), &job))
        recover(c);
    else if (job_log_read(c, &job, false, -LOG_TAIL_BYTES, &chunk))
        j_set(r->view, "log", job_log_for_display(c, j_text(chunk, "text")));
    else
        j_set(r->view, "log_problem", recover(c).message);
}

static bool show_app(struct ctx *c, struct request *r)
{
    const char *url = NULL;
    json_t *card;

    if (!find(c, r, &card) || !show_site(c, r) || !add_extras(c, r, card))
        return false;
    if (!r->is_api && j_bool(card, "is_mine") && !j_bool(card, "is_guest"))
        show_log(c, r, card);

    bool may_open =
        request_has_scope(r, &jobs_scope) || (j_bool(card, "is_service") && request_has_scope(r, &services_scope));
    if (may_open && j_bool(card, "can_open") && j_bool(card, "is_terminal"))
        url = site_link(c, "%s", terminal_page(c, card));
    else if (r->is_api && may_open && j_bool(card, "can_open")
             && !pass_link(c, j_int(card, "id"), request_credential_name(r), "", &url))
        return false;
    j_set(card, "open_url", url);
    return reply_value(r, card);
}

static bool open_app(struct ctx *c, struct request *r)
{
    const char *next = input_bytes(r, "next").data, *url;
    json_t *card;

    if (!find(c, r, &card))
        return false;
    if (!j_bool(card, "can_open"))
        return reply_done(r, page_of(c, card), NULL);
    if (j_bool(card, "is_terminal"))
        return reply_done(r, terminal_page(c, card), NULL);
    if (*next != '/' || !text_only(next, LOWER UPPER DIGITS "-._~:/?[]@!$&'()*+,;=%", MAX_NEXT_BYTES))
        next = "";
    return pass_link(c, j_int(card, "id"), request_credential_name(r), next, &url) && reply_done(r, url, NULL);
}

static bool show_terminal(struct ctx *c, struct request *r)
{
    json_t *card;

    if (!find(c, r, &card))
        return false;
    if (!j_bool(card, "is_terminal"))
        return fail(c, E_NOT_FOUND, "This app is no terminal.");
    if (request_is_websocket(r))
        return terminal_attach(c, r, j_int(card, "id"));
    reply_allow(r, INLINE_STYLES); /* which xterm.js writes */
    return show_site(c, r) && reply_value(r, card);
}

static bool check_live(struct ctx *c, const json_t *card)
{
    return !text_equal(j_text(card, "state"), "ended") || fail(c, E_CONFLICT, "This app has ended.");
}

static bool find_own(struct ctx *c, struct request *r, json_t **card)
{
    return find(c, r, card)
        && (j_bool(*card, "is_mine") || fail(c, E_FORBIDDEN, "Only %s can change this app.", j_text(*card, "user")));
}

static bool find_own_live(struct ctx *c, struct request *r, json_t **card)
{
    return find_own(c, r, card) && check_live(c, *card);
}

static bool reply_card(struct ctx *c, struct request *r, const char *location, const char *notice)
{
    json_t *card;

    return find(c, r, &card) && reply_value(r, card) && reply_done(r, location ? location : page_of(c, card), notice);
}

/* A service would only start another. */
static bool stop_app(struct ctx *c, struct request *r)
{
    json_t *card;

    return find_own(c, r, &card)
        && (j_int(card, "service_id")
                ? service_stop(c, j_int(card, "service_id"), STOPPED_BY_OWNER)
                : text_equal(j_text(card, "state"), "ended") || apps_end(c, j_int(card, "id"), STOPPED_BY_OWNER))
        && reply_card(c, r, "/apps", "The app is being stopped.");
}

static bool keep_app(struct ctx *c, struct request *r)
{
    json_t *card;

    return find_own_live(c, r, &card)
        && db_run(c, "UPDATE app SET used_at = :now, warned_at = NULL WHERE id = ?", IN(j_int(card, "id")))
        && service_note_use(c, j_int(card, "service_id")) && reply_card(c, r, NULL, "It keeps running.");
}

static bool share_app(struct ctx *c, struct request *r)
{
    bool is_shared = input_flag(r, "shared");
    json_t *card;

    /* A service that sleeps has no live app. */
    return find_own(c, r, &card) && (j_int(card, "service_id") || check_live(c, card))
        && (!is_shared || j_bool(card, "is_service")
            || fail_field(c, "shared", "This app runs any code as you, so it cannot be opened to others."))
        && tx_begin(c)
        && tx_end(
               c,
               db_run(
                   c,
                   "UPDATE app SET is_shared = :is_shared AND team_id = (SELECT team_id FROM app WHERE id = :id) WHERE id = :id OR service_id = :service_id",
                   IN(is_shared, j_int(card, "id"), j_int(card, "service_id")))
                   && audit(c, is_shared ? "app.shared" : "app.unshared",
                            text_format(c, "app %" PRId64, j_int(card, "id")), j_text(card, "group")))
        && reply_card(c, r, home_of(c, card), is_shared ? "Your group can now use it." : "Only you can use it now.");
}

static bool start(struct ctx *c)
{
    submit_start_apps_with(&apps_for_dstack);
    return app_settings_check(c) && app_kinds_load(c, app_config.definitions) && gate_open(c);
}

static const struct route routes[] = {
    {GET, "/apps", SIGNED_IN, list_apps, "apps/index", .menu = "Apps", .menu_also = "/services"},
    {GET, "/apps/new", SIGNED_IN, show_form, "apps/new", .is_page_only = true},
    {GET, "/apps/kinds", SIGNED_IN, list_kinds},
    {POST, "/apps", SIGNED_IN, start_app, .form = "/apps/new", .scope = &jobs_scope, .pool = WAITS},
    {GET, "/apps/:id", SIGNED_IN, show_app, "apps/show", .pool = WAITS},
    {GET, "/apps/:id/open", SIGNED_IN, open_app, .is_page_only = true},
    {GET, "/apps/:id/terminal", SIGNED_IN, show_terminal, "apps/terminal", .scope = &jobs_scope, .pool = LONG,
     .writes = true},
    {POST, "/apps/:id/keep", SIGNED_IN, keep_app, .scope = &jobs_scope},
    {POST, "/apps/:id/share", SIGNED_IN, share_app, .scope = &jobs_scope},
    {DELETE, "/apps/:id", SIGNED_IN, stop_app, .scope = &jobs_scope},
    {GET, "/services", SIGNED_IN, list_services},
    {GET, "/services/:id", SIGNED_IN, show_service, "apps/service"},
    {GET, "/services/:id/open", SIGNED_IN, open_service, .is_page_only = true},
    {POST, "/services/:id/wake", SIGNED_IN, wake_service, .scope = &jobs_scope},
    {DELETE, "/services/:id", SIGNED_IN, stop_service, .scope = &jobs_scope},
    {0},
};

const struct scope services_scope = {"services", "Call your own services, and those opened to your groups"};

/* An app's job is named by its label. */
static bool name_jobs(struct ctx *c, const char *search, json_t *names)
{
    json_t *labels;

    return db_column(c, "SELECT label FROM app WHERE (:admin OR person_id = :me) AND has_text(name, ?)", IN(search),
                     &labels)
        && json_array_extend(names, labels) == 0;
}

static bool offer_shell(struct ctx *c, struct request *r, const struct job *job, json_t *value)
{
    for (const struct app_kind *kind = app_kinds(); kind && !j_get(r->view, "terminal_kind"); kind = kind->next)
        if (kind->is_terminal)
            j_set(r->view, "terminal_kind", kind->name);
    return true;
}

static void follow_jobs(void)
{
    worker_wake(&app_watcher);
}

const struct feature apps_feature = {
    .settings = app_settings,
    .routes = routes,
    .checks = app_checks,
    .tasks = TASKS(&stop_app_task, &stop_workers_task, &end_terminal_task),
    .workers = WORKERS(&app_watcher, &app_relay, &service_keeper),
    .scopes = SCOPES(&services_scope),
    .start = start,
    .jobs_changed = follow_jobs,
    .person_changed = terminals_follow_person,
    .job_panel = offer_shell,
    .name_jobs = name_jobs,
    .describe_app = apps_describe_job,
};
