#include "server/cluster/cluster.h"

#include "db/audit.h"
#include "db/db.h"
#include "server/cluster/surveyor.h"
#include "server/feature.h"
#include "server/jobs/jobs.h"

static bool describe_partitions(struct ctx *c, json_t **partitions)
{
    json_t *partition, *gpus;
    int64_t waiting;
    size_t i;

    if (!cluster_partitions(c, "", partitions))
        return false;
    json_array_foreach (*partitions, i, partition) {
        if (!cluster_gpus(c, j_text(partition, "name"), &gpus)
            || !db_one(c,
                       "SELECT sum(task_count) FROM mirror.job INDEXED BY job_waiting WHERE state = 'PENDING'"
                       " AND NOT is_lost AND instr(',' || partition || ',', ',' || ? || ',')",
                       IN(j_text(partition, "name")), OUT(&waiting)))
            return false;
        j_set(partition, "gpus", gpus);
        j_set(partition, "waiting_jobs", waiting);
        json_object_del(partition, "allowed_accounts");
        json_object_del(partition, "denied_accounts");
    }
    return true;
}

static bool read_announcement(struct ctx *c, const char **text)
{
    return db_one(c, "SELECT max(text) FROM announcement WHERE ends_at IS NULL OR ends_at > :now", IN(), OUT(text));
}

static bool show_cluster(struct ctx *c, struct request *r)
{
    json_t *gpus, *partitions, *nodes, *reservations, *announcements;

    if (!jobs_show_contact(c, r) || !cluster_gpus(c, "", &gpus) || !describe_partitions(c, &partitions)
        || !cluster_nodes(c, "", &nodes) || !cluster_reservations(c, &reservations)
        || !db_rows(c, "SELECT text, created_at, ends_at FROM announcement WHERE ends_at IS NULL OR ends_at > :now",
                    IN(), &announcements))
        return false;
    json_t *announcement = json_array_get(announcements, 0);
    if (j_text(announcement, "ends_at"))
        form_fill(r, OBJECT(c, {"until", J(text_from(c, j_text(announcement, "ends_at"), strlen("2030-12-31")))}));
    return reply_value(r, OBJECT(c, {"announcement", J(announcement)}, {"gpus", J(gpus)}, {"partitions", J(partitions)},
                                 {"nodes", J(nodes)}, {"reservations", J(reservations)},
                                 {"contact", J(j_get(r->view, "cluster"))}));
}

static bool store_announcement(struct ctx *c, const char *text, int64_t ends_at)
{
    return db_run(c, "REPLACE INTO announcement VALUES (1, ?, :now, nullif(?, 0))", IN(text, ends_at))
        && audit(c, "cluster.announced", "announcement", NULL);
}

static bool announce(struct ctx *c, struct request *r)
{
    const char *text;
    int64_t ends_at;

    return input_lines(r, "text", REQUIRED, 2000, &text) && input_future(r, "until", &ends_at) && tx_begin(c)
        && tx_end(c, store_announcement(c, text, ends_at)) && reply_done(r, "/cluster", "The announcement is up.");
}

static bool remove_announcement(struct ctx *c, struct request *r)
{
    return tx_begin(c)
        && tx_end(c, db_run(c, "DELETE FROM announcement", IN())
                         && audit(c, "cluster.announcement_removed", "announcement", NULL))
        && reply_done(r, "/cluster", "The announcement is removed.");
}

static const struct route routes[] = {
    {GET, "/cluster", SIGNED_IN, show_cluster, "cluster/index", .menu = "Cluster", .menu_also = "/node-checks",
     .banner = read_announcement},
    {POST, "/cluster/announcement", ADMIN, announce, .form = "/cluster", .scope = SCOPE_ADMIN},
    {DELETE, "/cluster/announcement", ADMIN, remove_announcement, .form = "/cluster", .scope = SCOPE_ADMIN},
    {0},
};

const struct feature cluster_feature = {.routes = routes, .workers = WORKERS(&surveyor), .start = surveyor_open};
