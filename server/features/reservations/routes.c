#include "server/features/reservations/reservations.h"

#include "agent/bounds.h"
#include "agent/client.h"
#include "base/hostlist.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/core/mirror/mirror.h"
#include "server/core/mirror/nodes.h"

#include <math.h>
#include <sys/param.h>

bool input_period(struct ctx *c, struct request *r, struct period *period)
{
    if (!input_moment(r, "from", true, &period->from) || !input_moment(r, "until", false, &period->until))
        return false;
    if (period->until < period->from + MINUTE)
        return fail_field(c, "until", "It must end at least a minute after it begins.");
    if (period->until - period->from > MOST_RESERVED_DAYS * DAY)
        return fail_field(c, "until", "It may last at most %d days.", MOST_RESERVED_DAYS);
    return period->from - clock_now() <= MOST_DAYS_AHEAD * DAY
        || fail_field(c, "from", "It must begin within %d days.", MOST_DAYS_AHEAD);
}

const char *period_in_words(struct ctx *c, struct period period)
{
    return CONCAT(c, clock_format(c, period.from, "%-d %b %Y, %H:%M"), " until ",
                  clock_format(c, period.until, "%-d %b %Y, %H:%M UTC"));
}

/* What the group's jobs have held of its GPUs. A job that is partly on its nodes counts by that part. */
static bool add_use(struct ctx *c, struct cluster_nodes nodes, const struct reservation *reservation, json_t *item)
{
    int64_t gpus = 0, elapsed = MAX(clock_now() - reservation->starts_at, 0);
    double in_use = 0, used_seconds = 0;
    json_t *runs, *run, *name;
    size_t i, k;

    if (!db_rows(
            c,
            "SELECT nodes, gpus, is_over, max(iif(is_over, ended_at, :now) - max(started_at, :starts_at), 0) AS seconds"
            " FROM (SELECT nodes, gpus, is_over, started_at, ended_at FROM holding_job WHERE account = :group"
            " UNION ALL SELECT nodes, gpus, is_over, started_at, ended_at FROM mirror.job INDEXED BY job_ended_by_account"
            " WHERE account = :group AND is_over AND started_at IS NOT NULL AND ended_at > :starts_at)"
            " WHERE gpus AND :starts_at <= :now",
            IN(j_text(item, "group"), reservation->starts_at), &runs))
        return false;
    EACH (node, nodes)
        gpus += hostlist_has(reservation->hostlist, node->name) ? node_gpu_count(node, "") : 0;
    json_array_foreach (runs, i, run) {
        json_t *names = hostlist_expand(c, j_text(run, "nodes"));
        double held = 0;

        json_array_foreach (names, k, name)
            if (hostlist_has(reservation->hostlist, json_string_value(name)))
                held += (double)j_int(run, "gpus") / (double)json_array_size(names);
        in_use += j_bool(run, "is_over") ? 0 : held;
        used_seconds += held * (double)j_int(run, "seconds");
    }
    j_set(item, "use",
          OBJECT(c, {"gpus", J(gpus)}, {"gpus_in_use", J((int64_t)llround(in_use))},
                 {"gpu_hours_reserved", J(round((double)(gpus * elapsed) / 36) / 100)},
                 {"gpu_hours_used", J(round(used_seconds / 36) / 100)}));
    return true;
}

static bool describe(struct ctx *c, struct cluster_nodes nodes, const struct reservation *reservation, json_t *items)
{
    json_t *item = reservation_to_json(c, reservation);
    const char *group, *reason;
    bool can_end;

    if (!db_one(c,
                "SELECT max(team.name), max(nullif(reason, '')), max(can_end) FROM live_reservation own"
                " LEFT JOIN team ON team.id = team_id WHERE own.name = ?",
                IN(reservation->name), OUT(&group, &reason, &can_end)))
        return false;
    json_object_update(
        item, OBJECT(c, {"group", J(group)}, {"reason", J(reason)}, {"can_end", J(can_end)}, {"use", json_null()}));
    j_push(items, item);
    return !group || add_use(c, nodes, reservation, item);
}

static bool list_reservations(struct ctx *c, struct request *r)
{
    struct reservations reservations;
    struct cluster_nodes nodes;
    json_t *items = j_array(c);
    bool may_ask;

    if (!cluster_reservations(c, &reservations) || !cluster_nodes(c, "", &nodes) || !mirror_show_contact(c, r)
        || !db_one(c, "SELECT :admin OR EXISTS (SELECT 1 FROM led_account)", IN(), OUT(&may_ask)))
        return false;
    EACH (each, reservations)
        if (each->name && !describe(c, nodes, each, items))
            return false;
    j_set(r->view, "can_ask", may_ask);
    return reply_whole_list(r, table_of_objects(c, items));
}

static bool note_end(struct ctx *c, const char *name, int64_t id, int64_t team_id)
{
    return db_run(c, "DELETE FROM own_reservation WHERE id = ?", IN(id))
        && audit(c, team_id ? "reservation.ended" : "maintenance.ended", name, NULL)
        && (!team_id || !c->actor.is_admin
            || message_leads(c, team_id, text_format(c, "The reservation %s has been ended", name),
                             text_format(c, "%s has ended the reservation %s.\n\n%s", c->actor.name, name,
                                         site_link(c, "/cluster/reservations"))));
}

static bool end_reservation(struct ctx *c, struct request *r)
{
    const char *name = path_text(r, "name");
    int64_t id, team_id;
    bool can_end;

    if (!(db_one(c,
                 "SELECT id, team_id, can_end FROM live_reservation WHERE name = ?"
                 " AND (:admin OR team_id IS NULL OR team_id IN my_team)",
                 IN(name), OUT(&id, &team_id, &can_end))
          || not_found(c, "The portal has made no such reservation, or it has ended."))
        || !(can_end || fail(c, E_FORBIDDEN, "Only an admin, or a lead of its group, can end a reservation."))
        || !mirror_require_cluster(c) || !agent_call(c, "reservation.delete", OBJECT(c, {"name", J(name)}), NULL)
        || !tx_begin(c) || !tx_end(c, note_end(c, name, id, team_id)))
        return false;
    mirror_reread_nodes();
    return reply_done(r, "/cluster/reservations", "It has ended, and its nodes are open to everyone again.");
}

static const struct route routes[] = {
    {GET, "/cluster/reservations", SIGNED_IN, list_reservations, "reservations/index", .banner = announce_maintenance},
    {GET, "/cluster/reservations/new", SIGNED_IN, show_request_form, "reservations/new", .is_page_only = true},
    {POST, "/cluster/reservations/new", SIGNED_IN, ask_for_reservation, .form = "/cluster/reservations/new",
     .is_page_only = true},
    {DELETE, "/cluster/reservations/:name", SIGNED_IN, end_reservation, .form = "/cluster/reservations",
     .scope = &requests_scope, .pool = WAITS},
    {GET, "/cluster/maintenance", ADMIN, show_page, "reservations/maintenance", .is_page_only = true},
    {POST, "/cluster/maintenance", ADMIN, plan_maintenance, .form = "/cluster/maintenance", .scope = &admin_scope,
     .pool = WAITS},
    {0},
};

const struct feature reservations_feature = {.routes = routes, .request_kinds = REQUEST_KINDS(&reservation_kind)};
