/* A group's request for nodes. The portal picks them, so that whoever approves sees what stands in the way. */
#include "server/features/reservations/reservations.h"

#include "agent/client.h"
#include "base/hostlist.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/groups.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/core/mirror/associations.h"
#include "server/core/mirror/mirror.h"
#include "server/core/mirror/nodes.h"

#include <stdlib.h>

struct candidate {
    const char *name;
    int64_t gpus, busy_until;
    size_t position;
};

struct pick {
    json_t *nodes; /* fewer than were asked for, unless is_enough */
    int64_t gpus;
    bool is_enough;
};

static struct period period_of(const json_t *details)
{
    struct period period = {0};

    if (!clock_parse(or_empty(j_text(details, "from")), &period.from)
        || !clock_parse(or_empty(j_text(details, "until")), &period.until))
        return (struct period){0};
    return period;
}

static bool has_gpus(struct cluster_nodes nodes, const char *partition)
{
    EACH (node, nodes)
        if (j_includes(node->partitions, partition) && node_gpu_count(node, ""))
            return true;
    return false;
}

/* Where a partition has GPUs, only the nodes that have them count. */
static bool is_of_use(const struct cluster_node *node, const char *partition, bool needs_gpus)
{
    return j_includes(node->partitions, partition) && (!needs_gpus || node_gpu_count(node, ""));
}

static int by_soonest_free(const void *a, const void *b)
{
    const struct candidate *first = a, *second = b;

    if (first->busy_until != second->busy_until)
        return first->busy_until < second->busy_until ? -1 : 1;
    return first->position < second->position ? -1 : 1;
}

/* `busy` gets, by node, when its last job is due to end. `taken` gets the hostlists of reservations in that period,
 * with those that are approved and not yet in the mirror. */
static bool read_obstacles(struct ctx *c, struct period period, json_t *busy, const char **taken)
{
    json_t *jobs, *job, *name;
    size_t i, k;

    if (!db_rows(c,
                 "SELECT nodes, coalesce(ends_by_at, 1 << 62) AS until FROM holding_job WHERE until > ? ORDER BY until",
                 IN(period.from), &jobs))
        return false;
    json_array_foreach (jobs, i, job) {
        json_t *names = hostlist_expand(c, j_text(job, "nodes"));

        json_array_foreach (names, k, name)
            j_set(busy, json_string_value(name), j_int(job, "until"));
    }
    return db_one(c,
                  "SELECT coalesce(group_concat(nodes), '') FROM (SELECT nodes FROM mirror.reservation"
                  " WHERE starts_at < :until AND ends_at > :from UNION ALL SELECT details ->> 'hostlist' FROM request"
                  " WHERE state = 'approved' AND kind = 'reservation' AND unixepoch(details ->> 'from') < :until"
                  " AND unixepoch(details ->> 'until') > :from)",
                  IN(period.from, period.until), OUT(taken));
}

static bool pick_nodes(struct ctx *c, const json_t *details, struct pick *pick)
{
    const char *partition = j_text(details, "partition"), *taken;
    json_t *busy = j_object(c);
    struct cluster_nodes nodes;
    size_t count = 0;

    if (!cluster_nodes(c, partition, &nodes) || !read_obstacles(c, period_of(details), busy, &taken))
        return false;
    struct candidate *candidates = NEW(c, struct candidate, nodes.count + 1);
    bool needs_gpus = has_gpus(nodes, partition);
    EACH (node, nodes)
        if (is_of_use(node, partition, needs_gpus) && !hostlist_has(taken, node->name)
            && (node->is_available || text_has_word("RESERVED MAINTENANCE POWERING_DOWN", node->state))) {
            candidates[count] =
                (struct candidate){node->name, node_gpu_count(node, ""), j_key_int(busy, node->name), count};
            count++;
        }
    qsort(candidates, count, sizeof *candidates, by_soonest_free);
    *pick = (struct pick){j_array(c)};
    for (size_t i = 0; i < count && !pick->is_enough; i++) {
        j_push(pick->nodes, candidates[i].name);
        pick->gpus += candidates[i].gpus;
        pick->is_enough = (int64_t)i + 1 >= j_int(details, "nodes") && pick->gpus >= j_int(details, "gpus");
    }
    return true;
}

/* The default partition if it has GPUs, or else the first that has. */
static bool read_partition(struct ctx *c, struct request *r, struct cluster_nodes nodes, const char **name)
{
    struct cluster_partitions partitions;
    struct cluster_choices choices;
    int best = -1;

    if (!input_line(r, "partition", OPTIONAL, 100, name) || !cluster_partitions(c, "", &partitions)
        || !cluster_choices(c, &choices))
        return false;
    if (**name)
        return j_includes(choices.partitions, *name) || fail_field(c, "partition", "You can use no such partition.");
    EACH (each, partitions) {
        int merit = 2 * has_gpus(nodes, each->name) + each->is_default;

        if (merit > best && j_includes(choices.partitions, each->name)) {
            best = merit;
            *name = each->name;
        }
    }
    return best >= 0 || fail(c, E_CONFLICT, "The portal knows no partition that you can use.");
}

static bool read_size(struct ctx *c, struct request *r, json_t *details, const char **words)
{
    int64_t node_count = 0, gpus = 0, most_nodes = 0, most_gpus = 0;
    struct cluster_nodes nodes;
    const char *partition;

    if (!input_int(r, "nodes", &node_count) || !input_int(r, "gpus", &gpus) || !cluster_nodes(c, "", &nodes)
        || !read_partition(c, r, nodes, &partition) || !cluster_nodes(c, partition, &nodes))
        return false;
    bool needs_gpus = has_gpus(nodes, partition);
    EACH (node, nodes)
        if (is_of_use(node, partition, needs_gpus)) {
            most_nodes++;
            most_gpus += node_gpu_count(node, "");
        }
    if ((node_count > 0) == (gpus > 0))
        return fail_field(c, "nodes", "Give a number of nodes or a number of GPUs, and not both.");
    if (node_count > most_nodes || gpus > most_gpus)
        return fail_field(c, gpus ? "gpus" : "nodes", "%s has only %s, with %s.", partition,
                          text_count(c, most_nodes, "node"), text_count(c, most_gpus, "GPU"));
    j_set(details, gpus ? "gpus" : "nodes", gpus + node_count);
    j_set(details, "partition", partition);
    *words = text_count(c, gpus + node_count, gpus ? "GPU" : "node");
    return true;
}

static bool read_request(struct ctx *c, struct request *r, struct request_row *request)
{
    const char *group, *size;
    struct period period;
    bool may_ask;

    if (!input_line(r, "group", REQUIRED, 100, &group)
        || !(groups_named(c, group, &request->team_id) || invalid_if_not_found(c, "group"))
        || !db_one(c, "SELECT name, :admin OR id IN led_team FROM team WHERE id = ?", IN(request->team_id),
                   OUT(&group, &may_ask))
        || !(may_ask || fail(c, E_FORBIDDEN, "Only a lead of %s can ask for a reservation.", group))
        || !input_period(c, r, &period))
        return false;
    request->details = OBJECT(c, {"group", J(group)}, {"from", J(clock_rfc3339(c, period.from))},
                              {"until", J(clock_rfc3339(c, period.until))});
    if (!read_size(c, r, request->details, &size))
        return false;
    request->summary = text_format(c, "%s for %s from %s", size, group, period_in_words(c, period));
    return true;
}

/* It tells of other groups' jobs, so it is for admins. */
static bool show(struct ctx *c, struct request *r, const struct request_row *request)
{
    struct period period = period_of(request->details);
    json_t *jobs, *others;
    struct pick pick;
    int64_t waiting;

    if (!c->actor.is_admin || !text_equal(request->state, "pending"))
        return true;
    if (!pick_nodes(c, request->details, &pick))
        return false;
    const char *nodes = j_join(c, pick.nodes, ",");
    if (!db_rows(c, "SELECT label, username, nodes, ends_by_at FROM overrunning_job ORDER BY ends_by_at DESC LIMIT 20",
                 IN(period.from, nodes), &jobs)
        || !db_one(c, "SELECT sum(task_count) FROM postponed_job", IN(period.from, nodes), OUT(&waiting))
        || !db_rows(c,
                    "SELECT name, nodes, starts_at, ends_at FROM mirror.reservation WHERE starts_at < :until"
                    " AND ends_at > :from ORDER BY starts_at",
                    IN(period.from, period.until), &others))
        return false;
    j_set(r->view, "plan",
          OBJECT(c, {"nodes", J(pick.nodes)}, {"gpus", J(pick.gpus)}, {"is_enough", J(pick.is_enough)},
                 {"jobs", J(jobs)}, {"waiting", J(waiting)}, {"others", J(others)}));
    return true;
}

/* A restore can hand out a request's number again. */
static bool choose_name(struct ctx *c, const struct request_row *request, const char **name)
{
    const char *usual = text_format(c, "%.40s-%" PRId64, j_text(request->details, "group"), request->id);

    return db_one(
        c,
        "SELECT iif(:usual IN (SELECT name FROM own_reservation UNION ALL SELECT name FROM mirror.reservation),"
        " :usual || '-' || lower(hex(randomblob(2))), :usual)",
        IN(usual), OUT(name));
}

static bool approved(struct ctx *c, struct request *r, struct request_row *request)
{
    struct period period = period_of(request->details);
    struct pick pick;

    if (period.until <= clock_now() || !request->team_id)
        return fail(c, E_CONFLICT,
                    request->team_id ? "The time of this reservation has passed." : "The group has gone.");
    if (!pick_nodes(c, request->details, &pick))
        return false;
    if (!pick.is_enough)
        return fail(c, E_CONFLICT, "Only %s of %s, with %s, can be had then. The rest are reserved or out of service.",
                    text_count(c, (int64_t)json_array_size(pick.nodes), "node"), j_text(request->details, "partition"),
                    text_count(c, pick.gpus, "GPU"));
    const char *name;
    if (!choose_name(c, request, &name))
        return false;
    j_set(request->details, "reservation", name);
    j_set(request->details, "hostlist", j_join(c, pick.nodes, ","));
    return db_run(c,
                  "INSERT INTO own_reservation (name, team_id, reason, ends_at) VALUES (:name, :team_id, '', :until)",
                  IN(name, request->team_id, period.until));
}

/* An earlier try may have made it without being told so, and it may have been given back since. */
static bool reserve(struct ctx *c, const struct request_row *request)
{
    const json_t *details = request->details;
    struct period period = period_of(details);
    const char *name = j_text(details, "reservation");

    if (!db_one(c, "SELECT 1 FROM own_reservation WHERE name = ?", IN(name), OUT()))
        return recover_from(c, E_NOT_FOUND);
    if (!agent_call(c, "reservation.ensure",
                    OBJECT(c, {"name", J(name)}, {"group", J(j_text(details, "group"))},
                           {"nodes", J(j_text(details, "hostlist"))}, {"partition", J(j_text(details, "partition"))},
                           {"starts_at", J(period.from)}, {"ends_at", J(period.until)}),
                    NULL))
        return false;
    mirror_reread_nodes();
    return true;
}

/* Its row stays, so that one which Slurm made after all can be given back. */
static bool is_revocable(const struct request_row *request)
{
    return true;
}

static bool applied(struct ctx *c, const struct request_row *request)
{
    const char *name = j_text(request->details, "reservation"), *nodes = j_text(request->details, "hostlist");

    return audit(c, "reservation.made", name, CONCAT(c, nodes, " for ", j_text(request->details, "group")))
        && message_person(c, request->person_id, text_format(c, "The reservation %s is made", name),
                          text_format(c,
                                      "%s has %s from %s. Its members choose %s in the form for a new job, or give "
                                      "--reservation=%s. Slurm stops the jobs in it at its end.\n\n%s",
                                      j_text(request->details, "group"), nodes,
                                      period_in_words(c, period_of(request->details)), name, name,
                                      site_link(c, "/cluster/reservations")));
}

const struct request_kind reservation_kind = {
    "reservation",        (const struct request_step[]){{"Reserve the nodes in Slurm", reserve}, {0}},
    .read = read_request, .show = show,
    .approved = approved, .is_revocable = is_revocable,
    .applied = applied};

bool show_request_form(struct ctx *c, struct request *r)
{
    json_t *groups, *partitions = j_array(c), *name;
    struct cluster_choices choices;
    size_t i;

    if (!cluster_choices(c, &choices)
        || !db_rows(c,
                    "SELECT name, name = ? AS is_chosen FROM team WHERE gid IS NOT NULL AND (:admin OR id IN led_team)"
                    " ORDER BY name",
                    IN(input_bytes(r, "group").data), &groups))
        return false;
    json_array_foreach (choices.partitions, i, name)
        j_push(partitions,
               OBJECT(c, {"name", J(name)},
                      {"is_chosen", J(text_equal(json_string_value(name), input_bytes(r, "partition").data))}));
    return reply_value(r, OBJECT(c, {"groups", J(groups)}, {"partitions", J(partitions)}));
}

bool ask_for_reservation(struct ctx *c, struct request *r)
{
    return requests_create(c, r, &reservation_kind);
}
