#include "db/changes.h"
#include "db/db.h"
#include "server/core/accounts/groups.h"
#include "server/core/mirror/mirror.h"
#include "server/core/portal/feature.h"
#include "server/features/fairshare/boosts.h"
#include "server/features/fairshare/fairshare.h"
#include "server/features/fairshare/forecast.h"
#include "server/features/fairshare/limits.h"
#include "server/features/fairshare/page.h"
#include "server/features/fairshare/standing.h"

enum { MOST_GPUS = 100000, MOST_CPUS = 10000000, MOST_HOURS = 8760 };

static bool input_within(struct request *r, const char *name, int64_t least, int64_t most, int64_t *value)
{
    return input_int(r, name, value)
        && ((*value >= least && *value <= most)
            || fail_field(r->c, name, "Give the job's %s as a number from %" PRId64 " to %" PRId64 ".", name, least,
                          most));
}

/* What the job in the query would do. */
static bool try_job(struct ctx *c, struct request *r, const struct outlook *outlook, json_t **effect)
{
    struct planned_job job = {.qos = "normal", .gpu_type = "", .resources = {.cpus = 1, .nodes = 1}, .tasks = 1};
    int64_t hours = 0;

    if (!input_within(r, "gpus", 0, MOST_GPUS, &job.resources.gpus)
        || !input_within(r, "cpus", 1, MOST_CPUS, &job.resources.cpus)
        || !input_within(r, "hours", 1, MOST_HOURS, &hours)
        || !input_line(r, "partition", OPTIONAL, 100, &job.partition))
        return false;
    job.seconds = hours * HOUR;
    return (db_one(c,
                   "SELECT name FROM mirror.partition WHERE :name IN ('', name) AND name IN visible_partition"
                   " ORDER BY partition_json ->> 'is_default' DESC",
                   IN(NAMED(name, job.partition)), OUT(&job.partition))
            && outlook_with_job(c, outlook, &job, effect))
        || not_found(c, "There is no such partition.") || invalid_if_not_found(c, "partition");
}

static bool add_outlook(struct ctx *c, struct request *r, json_t *group)
{
    bool is_asked = input_bytes(r, "hours").size || input_bytes(r, "gpus").size;
    json_t *budgets = j_array(c), *forecast = NULL, *effect = NULL;
    struct outlook outlook;

    if (outlook_of(c, j_text(group, "name"), &outlook)) {
        budgets = outlook_budgets(c, &outlook);
        forecast = outlook.reading.is_off ? NULL : outlook_forecast(c, &outlook);
    } else if (!recover_from(c, E_NOT_FOUND)) {
        return false;
    }
    if (forecast && is_asked && !try_job(c, r, &outlook, &effect)) {
        if (r->is_api || c->error.code != E_INVALID)
            return false;
        j_set(r->view, "job_error", recover(c).message); /* the rest of the page stays */
    }
    json_object_update(group, OBJECT(c, {"budgets", J(budgets)}, {"forecast", J(forecast)}, {"job", J(effect)}));
    return true;
}

static bool describe_group(struct ctx *c, struct request *r, const char *name, json_t **group)
{
    json_t *history, *above, *boosts;
    int64_t id;

    if (!standing_of_group(c, name, group))
        return false;
    if (!j_bool(*group, "can_open"))
        return fail(c, E_NOT_FOUND, "There is no such group among yours.");
    if (!standing_add_members(c, *group) || !standing_history(c, name, &history) || !standing_above(c, name, &above)
        || !groups_named(c, name, &id) || !boosts_of(c, id, &boosts) || !add_outlook(c, r, *group))
        return false;
    json_object_update(*group, OBJECT(c, {"history", J(history)}, {"accounts_above", J(above)}, {"boosts", J(boosts)}));
    return r->is_api || page_show_group(c, r, *group);
}

static bool reply_with_reading(struct ctx *c, struct request *r, json_t *value)
{
    struct reading reading;

    if (!standing_reading(c, &reading))
        return false;
    j_set(value, "settings", reading.settings);
    j_set(value, "read_at", reading.read_at ? clock_rfc3339(c, reading.read_at) : NULL);
    json_object_update(r->view, OBJECT(c, {"tab", J("standing")}, {"is_off", J(reading.is_off)},
                                       {"is_failing", J((bool)reading.error)},
                                       {"failure", J(c->actor.is_admin ? reading.error : NULL)}));
    return mirror_show_contact(c, r) && reply_value(r, value);
}

/* The groups as anyone sees them who is in none, as `groups`, beside what the page needs of them. */
static bool read_all_groups(struct ctx *c, const void *request, void **value)
{
    const struct request *r = request;
    json_t *all = *value = j_object(c), *groups, *group;
    size_t i;

    c->actor.is_admin = r->c->actor.is_admin;
    if (!standing_read_groups(c, &groups))
        return false;
    j_set(all, "groups", groups);
    if (!r->is_api)
        return page_show_groups(c, all, groups);
    json_array_foreach (groups, i, group)
        if (!standing_add_members(c, group))
            return false;
    return true;
}

static bool show_standing(struct ctx *c, struct request *r)
{
    const char *first,
        *key = CONCAT(c, "standing", r->is_api ? " in the API" : "", c->actor.is_admin ? " for admins" : "");
    json_t *all, *mine, *group;
    size_t i;

    if (!db_share(c, (struct shared){key, read_all_groups, r}, &all) || !standing_my_names(c, &mine))
        return false;
    json_t *groups = j_own(c, json_copy(j_get(all, "groups")));
    json_array_foreach (groups, i, group) {
        if (!j_includes(mine, j_text(group, "name")))
            continue;
        json_array_set(groups, i, group = standing_as_seen(c, group, mine));
        if (r->is_api && !standing_add_members(c, group))
            return false;
    }
    json_object_update(r->view, all);
    if (!r->is_api
        && (!db_one(
                c,
                "SELECT (SELECT name FROM member JOIN team ON team.id = team_id WHERE person_id = :me ORDER BY member.id)",
                IN(), OUT(&first))
            || (first && !describe_group(c, r, first, &group))))
        return false;
    return reply_with_reading(c, r, OBJECT(c, {"groups", J(groups)}));
}

static bool show_group(struct ctx *c, struct request *r)
{
    json_t *group;

    return describe_group(c, r, path_text(r, "name"), &group) && reply_with_reading(c, r, group);
}

static const struct route routes[] = {
    {GET, "/fairshare", SIGNED_IN, show_standing, "fairshare/index", .menu = "Fair-share",
     .menu_group = MENU_RESOURCES},
    {GET, "/fairshare/groups/:name", SIGNED_IN, show_group, "fairshare/index"},
    {GET, "/fairshare/groups/:name/limits", ADMIN, show_limits, "fairshare/limits", .pool = WAITS},
    {POST, "/fairshare/groups/:name/limits", ADMIN, change_limits, .form = "/fairshare/groups/:name/limits",
     .scope = &admin_scope, .pool = WAITS},
    {GET, "/fairshare/boost", SIGNED_IN, show_boost_form, "fairshare/boost", .is_page_only = true},
    {POST, "/fairshare/boost", SIGNED_IN, ask_for_boost, .form = "/fairshare/boost", .is_page_only = true},
    {POST, "/fairshare/boosts/:id/end", ADMIN, end_boost, .scope = &admin_scope},
    {0},
};

const struct feature fairshare_feature = {
    .settings = boost_settings,
    .routes = routes,

    .tasks = TASKS(&sync_limits_task),
    .request_kinds = REQUEST_KINDS(&boost_kind),
    .workers = WORKERS(&boost_ender),
    .restored = limits_follow_restore,
};
