#include "server/core/mirror/limits.h"

#include "db/db.h"

static const struct db_field fields[] = {
    FIELD(struct cluster_limit, holder),
    FIELD(struct cluster_limit, username),
    FIELD(struct cluster_limit, partition),
    FIELD(struct cluster_limit, amount),
    {0},
};

bool cluster_limits(struct ctx *c, const struct limit_kind *kind, struct limit_subject subject,
                    struct cluster_limits *limits)
{
    if (slurm_limit_is_of_qos(kind))
        return db_structs(c,
                          "SELECT holder, username, partition, amount FROM mirror.slurm_limit WHERE reason = :reason"
                          " AND holder IN (:qos, (SELECT partition_json ->> 'qos' FROM mirror.partition"
                          " WHERE name = :partition)) ORDER BY holder = :qos",
                          IN(kind->reason, subject.qos, subject.partition), fields, limits);
    return db_structs(c,
                      "SELECT holder, username, partition, amount FROM mirror.slurm_limit WHERE reason = :reason"
                      " AND holder = :account AND username IN ('', :user) AND partition IN ('', :partition)"
                      " ORDER BY username DESC, partition DESC",
                      IN(kind->reason, subject.account, subject.user, subject.partition), fields, limits);
}
