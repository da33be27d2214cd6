#include "server/core/mirror/job_query.h"

#include "server/core/mirror/job_fields.h"

bool jobs_in_order(struct ctx *c, const struct job_query *q, struct job_scope scope, struct jobs *jobs)
{
    if (scope.kind == OF_USER)
        return db_structs(
            c,
            "SELECT * FROM listed_job WHERE user = :name AND position < :before AND position >= :after ORDER BY position DESC LIMIT 51",
            IN(q->before, q->after, q->is_narrow, q->user, q->group, q->partition, q->search, q->names, q->node,
               q->array_row, q->states, scope.name),
            job_fields, jobs);
    if (scope.kind == OF_ACCOUNT)
        return db_structs(
            c,
            "SELECT * FROM listed_job WHERE account = :name AND position < :before AND position >= :after ORDER BY position DESC LIMIT 51",
            IN(q->before, q->after, q->is_narrow, q->user, q->group, q->partition, q->search, q->names, q->node,
               q->array_row, q->states, scope.name),
            job_fields, jobs);
    if (*q->node)
        return db_structs(
            c,
            "SELECT listed_job.* FROM mirror.job found INDEXED BY job_begun CROSS JOIN listed_job ON row_id = found.id"
            " WHERE (found.state <> 'PENDING' OR found.restarts OR found.is_array OR found.part >= 0) AND found.position < :before"
            " AND found.position >= :after ORDER BY found.position DESC LIMIT 51",
            IN(q->before, q->after, q->is_narrow, q->user, q->group, q->partition, q->search, q->names, q->node,
               q->array_row, q->states),
            job_fields, jobs);
    return db_structs(
        c, "SELECT * FROM listed_job WHERE position < :before AND position >= :after ORDER BY position DESC LIMIT 51",
        IN(q->before, q->after, q->is_narrow, q->user, q->group, q->partition, q->search, q->names, q->node,
           q->array_row, q->states),
        job_fields, jobs);
}

bool jobs_in_state(struct ctx *c, const struct job_query *q, struct job_scope scope, const char *state,
                   struct jobs *jobs)
{
    if (scope.kind == OF_USER)
        return db_structs(
            c,
            "SELECT listed_job.* FROM mirror.job found INDEXED BY job_live_by_user CROSS JOIN listed_job ON row_id = found.id"
            " WHERE NOT found.is_over AND found.username = :name AND found.state = :state AND found.is_array = 0 AND found.position < :before"
            " AND found.position >= :after ORDER BY found.position DESC LIMIT 51",
            IN(q->before, q->after, q->is_narrow, q->user, q->group, q->partition, q->search, q->names, q->node,
               q->array_row, q->states, state, scope.name),
            job_fields, jobs);
    if (scope.kind == OF_ACCOUNT)
        return db_structs(
            c,
            "SELECT listed_job.* FROM mirror.job found INDEXED BY job_live_by_account CROSS JOIN listed_job ON row_id = found.id"
            " WHERE NOT found.is_over AND found.account = :name AND found.state = :state AND found.is_array = 0 AND found.position < :before"
            " AND found.position >= :after ORDER BY found.position DESC LIMIT 51",
            IN(q->before, q->after, q->is_narrow, q->user, q->group, q->partition, q->search, q->names, q->node,
               q->array_row, q->states, state, scope.name),
            job_fields, jobs);
    return db_structs(
        c,
        "SELECT listed_job.* FROM mirror.job found INDEXED BY job_by_state CROSS JOIN listed_job ON row_id = found.id"
        " WHERE NOT found.is_array AND found.state = :state AND found.position < :before"
        " AND found.position >= :after ORDER BY found.position DESC LIMIT 51",
        IN(q->before, q->after, q->is_narrow, q->user, q->group, q->partition, q->search, q->names, q->node,
           q->array_row, q->states, state),
        job_fields, jobs);
}

bool jobs_live_arrays(struct ctx *c, const struct job_query *q, const char *state, struct jobs *jobs)
{
    return db_structs(
        c,
        "SELECT * FROM listed_job WHERE row_id IN (SELECT array_row FROM mirror.job INDEXED BY job_live_tasks"
        " WHERE NOT is_over AND is_array AND state = :state) AND +position < :before AND +position >= :after ORDER BY +position DESC LIMIT 51",
        IN(q->before, q->after, q->is_narrow, q->user, q->group, q->partition, q->search, q->names, q->node,
           q->array_row, q->states, state),
        job_fields, jobs);
}

bool jobs_arrays(struct ctx *c, const struct job_query *q, struct jobs *jobs)
{
    return db_structs(
        c,
        "SELECT listed_job.* FROM mirror.job found INDEXED BY job_arrays CROSS JOIN listed_job ON row_id = found.id"
        " WHERE found.array_row = found.id AND found.position < :before"
        " AND found.position >= :after ORDER BY found.position DESC LIMIT 51",
        IN(q->before, q->after, q->is_narrow, q->user, q->group, q->partition, q->search, q->names, q->node,
           q->array_row, q->states),
        job_fields, jobs);
}

bool jobs_with_id(struct ctx *c, const struct job_query *q, int64_t base_id, struct jobs *jobs)
{
    return db_structs(
        c,
        "SELECT * FROM listed_job WHERE base_id = :base_id AND +position < :before AND +position >= :after ORDER BY +position DESC LIMIT 51",
        IN(q->before, q->after, q->is_narrow, q->user, q->group, q->partition, q->search, q->names, q->node,
           q->array_row, q->states, base_id),
        job_fields, jobs);
}

bool jobs_of_array(struct ctx *c, const struct job_query *q, struct jobs *jobs)
{
    return db_structs(
        c,
        "SELECT * FROM listed_task WHERE +position < :before AND +position >= :after ORDER BY +position DESC LIMIT 51",
        IN(q->before, q->after, q->is_narrow, q->user, q->group, q->partition, q->search, q->names, q->node,
           q->array_row, q->states),
        job_fields, jobs);
}

bool jobs_sorted(struct ctx *c, const struct job_query *q, struct job_scope scope, const char *sort, int64_t offset,
                 struct jobs *jobs)
{
    const char *whose = q->array_row ? "array" : (const char *[]){"everyone", "user", "account"}[scope.kind];

    return db_structs(
        c,
        "SELECT * FROM (SELECT * FROM listed_task WHERE :whose = 'array'"
        " UNION ALL SELECT * FROM listed_job WHERE :whose = 'user' AND user = :name"
        " UNION ALL SELECT * FROM listed_job WHERE :whose = 'account' AND account = :name"
        " UNION ALL SELECT * FROM listed_job WHERE :whose = 'everyone' AND :admin"
        " UNION ALL SELECT * FROM listed_job WHERE :whose = 'everyone' AND NOT :admin AND account IN my_account"
        " UNION ALL SELECT * FROM listed_job WHERE :whose = 'everyone' AND NOT :admin AND user IN my_cluster_name AND +account NOT IN my_account)"
        " WHERE position < :before AND position >= :after ORDER BY CASE :sort WHEN 'submitted' THEN position WHEN 'name' THEN lower(name)"
        " WHEN 'partition' THEN partition WHEN 'gpus' THEN gpus WHEN 'run_time' THEN run_seconds END,"
        " CASE :sort WHEN '-name' THEN lower(name) WHEN '-partition' THEN partition WHEN '-gpus' THEN gpus"
        " WHEN '-run_time' THEN run_seconds END DESC, position DESC LIMIT 51 OFFSET :offset",
        IN(q->before, q->after, q->is_narrow, q->user, q->group, q->partition, q->search, q->names, q->node,
           q->array_row, q->states, whose, scope.name, sort, offset),
        job_fields, jobs);
}
