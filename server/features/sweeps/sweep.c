#include "server/features/sweeps/sweep.h"

#include "base/clock.h"
#include "db/db.h"
#include "server/core/http/route.h"
#include "server/core/portal/feature.h"
#include "server/features/sweeps/grid.h"

/* A requeued task gets a new submit time, and Slurm takes far longer than this to use an id again. */
#define SAME_JOB_SECONDS (30 * DAY)

bool sweep_record(struct ctx *c, const struct sweep *sweep)
{
    return db_run(c,
                  "INSERT INTO sweep (person_id, job_id, name, grid_json, task_count, result_folder, created_at)"
                  " SELECT :me, :job_id, :name, :grid, :task_count, :result_folder, :now WHERE NOT EXISTS (SELECT 1"
                  " FROM sweep WHERE person_id = :me AND job_id = :job_id AND grid_json = :grid"
                  " AND created_at > :now - :same_job_seconds)",
                  IN(sweep->job_id, sweep->name, NAMED(grid, j_dump(c, sweep->grid)),
                     NAMED(task_count, grid_task_count(sweep->grid)), sweep->result_folder,
                     NAMED(same_job_seconds, SAME_JOB_SECONDS)));
}

static bool is_of_sweep(const struct job *job, int64_t created_at)
{
    return job->is_array && job->details->is_mine && llabs(job->submitted_at - created_at) < SAME_JOB_SECONDS;
}

bool sweep_find(struct ctx *c, int64_t job_id, struct sweep *sweep)
{
    struct job *array = NEW(c, struct job, 1);
    const char *grid;

    *sweep = (struct sweep){job_id};
    if (!db_one(c,
                "SELECT name, grid_json, result_folder, created_at FROM sweep WHERE person_id = :me AND job_id = ?"
                " ORDER BY id DESC LIMIT 1",
                IN(job_id), OUT(&sweep->name, &grid, &sweep->result_folder, &sweep->created_at)))
        return not_found(c, "You have no sweep with that id.");
    if (!j_parse(c, bytes_of(grid), &sweep->grid))
        return false;
    if (!job_find(c, text_of_int(c, job_id), array))
        return recover_from(c, E_NOT_FOUND);
    sweep->array = array->is_whole_array && is_of_sweep(array, sweep->created_at) ? array : NULL;
    return true;
}

bool sweep_has_job(struct ctx *c, const struct job *job, bool *has_job)
{
    int64_t created_at = 0;

    if (job->is_array
        && !db_one(c, "SELECT max(created_at) FROM sweep WHERE person_id = :me AND job_id = ?", IN(job->base_id),
                   OUT(&created_at)))
        return false;
    *has_job = is_of_sweep(job, created_at);
    return true;
}

bool sweeps_list(struct ctx *c, int64_t before, struct table *rows)
{
    return db_table(c,
                    "SELECT id AS cursor, CAST(job_id AS TEXT) AS id, name, task_count, created_at,"
                    " (SELECT json_group_array(key) FROM json_each(grid_json)) AS variables_json FROM sweep"
                    " WHERE person_id = :me AND cursor < ?" LIST_ORDER,
                    IN(before), rows);
}

/* A sweep goes after its array. */
bool sweeps_prune(struct ctx *c, int64_t before, bool *has_pruned)
{
    return db_run(c,
                  "DELETE FROM sweep WHERE id IN (SELECT id FROM sweep WHERE created_at < :before AND NOT EXISTS"
                  " (SELECT 1 FROM mirror.job WHERE base_id = sweep.job_id) LIMIT :retention_batch)",
                  IN(before, RETENTION_BATCH))
        && db_has_changed(c, has_pruned);
}
