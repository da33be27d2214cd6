/* Maintenance in one step: the reservation, the announcement, and a message to those whose jobs it touches. */
#include "server/features/reservations/reservations.h"

#include "agent/client.h"
#include "base/hostlist.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/core/mirror/mirror.h"

struct maintenance {
    int64_t id;
    const char *name, *reason;
    const char *hostlist, *nodes; /* as it was typed, or ""; and spelt out, or ALL */
    struct period period;
};

static const char *in_words(struct ctx *c, const char *hostlist, struct period period, const char *reason)
{
    return text_format(c, "Maintenance of %s from %s: %s", *hostlist ? hostlist : "the whole cluster",
                       period_in_words(c, period), reason);
}

bool announce_maintenance(struct ctx *c, const char **text)
{
    json_t *rows, *row, *lines = j_array(c);
    struct period period;
    size_t i;

    if (!db_rows(
            c,
            "SELECT iif(has_all_nodes, '', nodes) AS nodes, starts_at AS start, ends_at AS until, reason"
            " FROM live_reservation WHERE team_id IS NULL AND starts_at < :now + 30 * 86400 ORDER BY ends_at LIMIT 3",
            IN(), &rows))
        return false;
    json_array_foreach (rows, i, row) {
        period = (struct period){j_int(row, "start"), j_int(row, "until")};
        j_push(lines, in_words(c, j_text(row, "nodes"), period, j_text(row, "reason")));
    }
    *text = json_array_size(lines) ? j_join(c, lines, "\n") : NULL;
    return true;
}

static bool read_nodes(struct ctx *c, struct request *r, struct maintenance *plan)
{
    const char *unknown;

    if (!input_line(r, "nodes", OPTIONAL, 2000, &plan->hostlist))
        return false;
    json_t *names = hostlist_expand(c, j_join(c, j_split(c, plan->hostlist, ' '), ","));
    plan->nodes = *plan->hostlist ? j_join(c, names, ",") : "ALL";
    return db_one(c, "SELECT min(value) FROM json_each(?) WHERE value NOT IN (SELECT name FROM mirror.node)",
                  IN(j_dump(c, names)), OUT(&unknown))
        && (!unknown || fail_field(c, "nodes", "There is no node called %s.", unknown))
        && (*plan->nodes || fail_field(c, "nodes", "Name nodes, as in gpu[01-04],gpu09, or leave it empty for all."));
}

static bool tell_owner(struct ctx *c, const struct maintenance *plan, const json_t *owner)
{
    struct buffer text = buffer_new(c);

    buffer_format(&text, "%s\n\n", in_words(c, plan->hostlist, plan->period, plan->reason));
    if (j_text(owner, "running"))
        buffer_format(
            &text,
            "These jobs of yours may still be running when it begins, so save their work before then: %.2000s\n\n",
            j_text(owner, "running"));
    if (j_text(owner, "pending"))
        buffer_format(
            &text,
            "These pending jobs could not end before it begins, so they may wait until it is over. With a shorter "
            "time limit they may start sooner: %.2000s\n\n",
            j_text(owner, "pending"));
    buffer_add(&text, site_link(c, "/cluster"));
    return message_person(c, j_int(owner, "id"), "Planned maintenance touches your jobs", text.data);
}

static bool finish(struct ctx *c, const struct maintenance *plan, int64_t *told)
{
    json_t *owners, *owner;
    size_t i;

    if (!audit(c, "maintenance.planned", plan->name, in_words(c, plan->hostlist, plan->period, plan->reason))
        || !db_rows(c,
                    "SELECT person.id, group_concat(base_id, ', ') FILTER (WHERE is_running) AS running,"
                    " group_concat(base_id, ', ') FILTER (WHERE NOT is_running) AS pending"
                    " FROM (SELECT username, base_id, true AS is_running FROM overrunning_job"
                    " UNION SELECT username, base_id, false FROM postponed_job) JOIN person USING (username)"
                    " WHERE state = 'active' AND uid IS NOT NULL GROUP BY person.id",
                    IN(plan->period.from, plan->nodes), &owners))
        return false;
    json_array_foreach (owners, i, owner)
        if (!tell_owner(c, plan, owner))
            return false;
    *told = (int64_t)json_array_size(owners);
    return true;
}

/* The row comes first, so that a reservation is never made without it. It shows only once Slurm has that too. */
static bool add_row(struct ctx *c, struct maintenance *plan)
{
    return db_one(c, "INSERT INTO own_reservation (name, reason, ends_at) VALUES ('', :reason, :until) RETURNING id",
                  IN(plan->reason, plan->period.until), OUT(&plan->id))
        && db_one(c, "UPDATE own_reservation SET name = :prefix || id WHERE id = :id RETURNING name",
                  IN(NAMED(prefix, clock_format(c, plan->period.from, "maintenance-%Y%m%d-")), plan->id),
                  OUT(&plan->name));
}

bool plan_maintenance(struct ctx *c, struct request *r)
{
    struct maintenance plan = {0};
    int64_t told = 0;

    if (!input_period(c, r, &plan.period) || !input_line(r, "reason", REQUIRED, 300, &plan.reason)
        || !mirror_require_cluster(c) || !read_nodes(c, r, &plan) || !tx_begin(c) || !tx_end(c, add_row(c, &plan))
        || !agent_call(c, "reservation.ensure",
                       OBJECT(c, {"name", J(plan.name)}, {"nodes", J(plan.nodes)}, {"starts_at", J(plan.period.from)},
                              {"ends_at", J(plan.period.until)}),
                       NULL)
        || !tx_begin(c) || !tx_end(c, finish(c, &plan, &told)))
        return false;
    mirror_reread_nodes();
    return reply_created(r, OBJECT(c, {"name", J(plan.name)}, {"people_told", J(told)}), "/cluster/reservations",
                         text_format(c, "The maintenance is planned. It touches the jobs of %" PRId64 " %s told.", told,
                                     told == 1 ? "person, who is" : "people, who are"));
}
