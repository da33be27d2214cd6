/* The first page: what needs the person, what they have running, and for an admin the state of the cluster. */
#include "db/changes.h"
#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/core/mirror/mirror.h"
#include "server/core/mirror/nodes.h"
#include "server/core/portal/feature.h"
#include "server/features/apps/apps.h"
#include "server/features/fairshare/fairshare.h"
#include "server/features/jobs/jobs.h"
#include "server/features/storage/storage.h"
#include "server/features/usage/usage.h"

#include <sys/param.h>

enum { SHOWN_JOBS = 8, SHOWN_WASTE = 5, NEARLY_FULL_PERCENT = 90 };

static bool add_needs(struct ctx *c, json_t *home)
{
    json_t *ends, *invitations, *failed, *answers, *maintenance, *steps;

    if (!db_rows(c,
                 "SELECT name, team_id IS NOT NULL AS is_group, ends_at FROM coming_end"
                 " WHERE person_id = :me OR team_id IN my_team ORDER BY ends_at",
                 IN(), &ends)
        || !db_rows(c, "SELECT \"group\", inviter_name FROM open_invitation WHERE is_mine", IN(), &invitations)
        || !db_rows(
            c,
            "SELECT id, name, state FROM (SELECT iif(array_row, base_id, label) AS id, name, state, username,"
            " max(ended_at) AS ended FROM mirror.job INDEXED BY job_ended_by_account WHERE account IN my_account"
            " AND is_over AND started_at IS NOT NULL AND ended_at > :now - 86400 AND +username IN my_cluster_name"
            " AND NOT is_replaced AND +state IN failure_state GROUP BY 1 ORDER BY ended DESC LIMIT 3) AS failure"
            " WHERE NOT EXISTS (SELECT 1 FROM mirror.job INDEXED BY job_by_user WHERE (NOT is_array OR array_row = id)"
            " AND username = failure.username AND position >= (failure.ended + 1)" AS_POSITION
            " AND name = failure.name) ORDER BY ended DESC",
            IN(), &failed)
        || !db_rows(c,
                    "SELECT id, summary FROM request WHERE person_id = :me AND state = 'pending' AND (SELECT person_id"
                    " FROM comment WHERE request_id = request.id ORDER BY id DESC LIMIT 1) <> :me",
                    IN(), &answers)
        || !db_rows(
            c,
            "SELECT starts_at, ends_at, iif(has_all_nodes, NULL, nodes) AS nodes FROM mirror.reservation"
            " WHERE is_maintenance AND ends_at > :now AND starts_at < :now + 7 * 86400 ORDER BY starts_at LIMIT 3",
            IN(), &maintenance)
        || !db_row(c,
                   "SELECT EXISTS (SELECT 1 FROM my_key WHERE is_expired IS NOT TRUE) AS has_key,"
                   " EXISTS (SELECT 1 FROM mirror.last_job WHERE username IN my_cluster_name) AS has_run",
                   IN(), &steps))
        return false;
    json_object_update(home, steps);
    json_object_update(home, OBJECT(c, {"ends", J(ends)}, {"invitations", J(invitations)}, {"failed", J(failed)},
                                    {"answers", J(answers)}, {"maintenance", J(maintenance)}));
    return true;
}

static bool add_storage(struct ctx *c, json_t *home)
{
    json_t *full = j_array(c), *space;
    struct table spaces;
    size_t i;

    if (!storage_my_spaces(c, &spaces))
        return false;
    j_set(home, "spaces", table_to_json(c, &spaces));
    json_array_foreach (j_get(home, "spaces"), i, space)
        if (j_bool(space, "is_full") || j_int(space, "percent") >= NEARLY_FULL_PERCENT)
            j_push(full, space);
    j_set(home, "full", full);
    return true;
}

static bool add_work(struct ctx *c, json_t *home)
{
    json_t *cards, *card, *apps = j_array(c), *groups;
    struct table rows;
    struct jobs jobs;
    size_t i;

    if (!jobs_list(c, &(struct job_filter){.user = c->actor.name, .state = "RUNNING,PENDING", .before = INT64_MAX},
                   &jobs))
        return false;
    j_set(home, "has_more_jobs", (bool)(jobs.count > SHOWN_JOBS));
    jobs.count = MIN(jobs.count, SHOWN_JOBS);
    if (!jobs_to_table(c, jobs, false, &rows) || !apps_list(c, &cards) || !fairshare_of_my_groups(c, &groups))
        return false;
    json_array_foreach (cards, i, card)
        if (!text_equal(j_text(card, "state"), "ended"))
            j_push(apps, card);
    j_set(home, "jobs", OBJECT(c, {"items", J(j_table(c, rows))}));
    j_set(home, "apps", apps);
    j_set(home, "groups", groups);
    return true;
}

static bool add_gpus(struct ctx *c, json_t *home)
{
    json_t *gpus = j_array(c);
    struct gpu_counts types;

    if (!cluster_gpus(c, "", &types))
        return false;
    EACH (type, types)
        j_push(gpus, OBJECT(c, {"type", J(type->type)}, {"free", J(type->free)}, {"total", J(type->total)},
                            {"asleep", J(type->asleep)}));
    j_set(home, "gpu_types", gpus);
    return true;
}

static bool read_for_admins(struct ctx *c, const void *unused, void **value)
{
    json_t *admin, *requests, *nodes, *waste;

    c->actor.is_admin = true;
    if (!db_row(
            c,
            "SELECT (SELECT count(*) FROM request WHERE state IN ('pending', 'failed')) AS waiting,"
            " (SELECT count(*) FROM task_progress WHERE error IS NOT NULL) AS failing,"
            " (SELECT CAST(round(total(gpus_used) * 100 / nullif(sum(gpus), 0)) AS INTEGER) FROM mirror.cluster_load"
            " WHERE begins_at >= :now - 7 * 86400) AS week_percent, (SELECT count(*) FROM unhealthy_node) AS unhealthy",
            IN(), &admin)
        || !db_rows(
            c,
            "SELECT id, summary, user, state FROM visible_request WHERE state IN ('pending', 'failed') ORDER BY id LIMIT 5",
            IN(), &requests)
        || !db_rows(c, "SELECT * FROM unhealthy_node LIMIT 8", IN(), &nodes)
        || !usage_worst_waste(c, SHOWN_WASTE, &waste))
        return false;
    json_object_update(admin, OBJECT(c, {"requests", J(requests)}, {"nodes", J(nodes)}, {"items", J(waste)}));
    *value = admin;
    return true;
}

static bool show_home(struct ctx *c, struct request *r)
{
    static const char *const needs[] = {"full", "ends", "invitations", "failed", "answers", "maintenance"};
    json_t *home = j_object(c), *admin = NULL;
    struct person me;

    if (!people_get(c, c->actor.id, &me) || !mirror_show_contact(c, r) || !add_needs(c, home) || !add_gpus(c, home)
        || (me.home && !(add_storage(c, home) && add_work(c, home)))
        || (c->actor.is_admin && !db_share(c, (struct shared){"home of admins", read_for_admins}, &admin)))
        return false;
    j_set(home, "admin", admin);
    bool is_new = me.home && !j_bool(home, "has_run"), lacks_key = me.home && !is_new && !j_bool(home, "has_key");
    bool has_needs = lacks_key;
    for (size_t i = 0; i < COUNT(needs); i++)
        has_needs = has_needs || json_array_size(j_get(home, needs[i]));
    j_set(r->view, "is_mine", YES);
    json_object_update(home, OBJECT(c, {"has_account", J((bool)me.home)}, {"is_new", J(is_new)},
                                    {"lacks_key", J(lacks_key)}, {"has_needs", J(has_needs)}));
    return reply_value(r, home);
}

static const struct route routes[] = {
    {GET, "/home", SIGNED_IN, show_home, "home/index", .is_page_only = true, .menu = "Home"},
    {0},
};

const struct feature home_feature = {.routes = routes};
