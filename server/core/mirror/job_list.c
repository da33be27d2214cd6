/* The part of jobs.h that makes lists. */
#include "server/core/mirror/jobs.h"

#include "server/core/mirror/job_fields.h"
#include "server/core/portal/events.h"

enum { LIST_ROWS = 51 };

/* Which index is read. Each stops at a page of matches, but a search or a rare state may read all of it between `after`
 * and `before`. */
struct way {
    const char *by;  /* array, live, user, account or position */
    const char *key; /* the user or the account */
    int64_t array_row;
};

static bool select_jobs(struct ctx *c, const struct job_filter *filter, const char *names, struct way way,
                        struct jobs *jobs)
{
    return db_structs(c,
                      "WITH matching AS NOT MATERIALIZED (SELECT * FROM job_summary WHERE position < :before"
                      " AND position >= :after AND :user IN ('', user) AND :group IN ('', account) AND (:search = ''"
                      " OR has_text(name, :search) OR :search IN (label, CAST(base_id AS TEXT))"
                      " OR name IN (SELECT value FROM json_each(:names)))), listed AS NOT MATERIALIZED (SELECT *"
                      " FROM matching WHERE (NOT is_array OR array_row = row_id) AND part <= 0 AND iif(is_array,"
                      " :state = '' OR EXISTS (SELECT 1 FROM mirror.job task WHERE task.array_row = matching.row_id"
                      " AND NOT task.is_replaced AND task.state = upper(:state)), NOT is_replaced"
                      " AND upper(:state) IN ('', state))) SELECT * FROM (SELECT * FROM listed WHERE :by = 'user'"
                      " AND user = :key ORDER BY position DESC LIMIT :list_rows) UNION ALL SELECT * FROM (SELECT *"
                      " FROM listed WHERE :by = 'account' AND account = :key ORDER BY position DESC LIMIT :list_rows)"
                      " UNION ALL SELECT * FROM (SELECT * FROM listed WHERE :by = 'position' ORDER BY position DESC"
                      " LIMIT :list_rows) UNION ALL SELECT * FROM (SELECT * FROM listed WHERE :by = 'live'"
                      " AND row_id IN (SELECT coalesce(array_row, id) FROM mirror.job INDEXED BY job_live"
                      " WHERE NOT is_over AND state = upper(:state)) ORDER BY +position DESC LIMIT :list_rows)"
                      " UNION ALL SELECT * FROM (SELECT * FROM matching WHERE :by = 'array' AND array_row = :array_row"
                      " AND NOT is_replaced AND upper(:state) IN ('', state) ORDER BY +position DESC LIMIT :list_rows)",
                      IN(filter->before, filter->after, or_empty(filter->user), or_empty(filter->group),
                         or_empty(filter->search), names, or_empty(filter->state), way.by, way.key, LIST_ROWS,
                         way.array_row),
                      job_fields, jobs);
}

/* Both are newest first, and may share jobs. */
static struct jobs merged(struct ctx *c, struct jobs first, struct jobs second)
{
    struct jobs all = {NEW(c, struct job, LIST_ROWS)};

    for (size_t i = 0, j = 0; all.count < LIST_ROWS && (i < first.count || j < second.count);) {
        bool is_first = j == second.count || (i < first.count && first.items[i].position >= second.items[j].position);
        const struct job *job = is_first ? &first.items[i++] : &second.items[j++];

        if (!all.count || all.items[all.count - 1].row_id != job->row_id)
            all.items[all.count++] = *job;
    }
    return all;
}

static bool select_of_my_groups(struct ctx *c, const struct job_filter *filter, const char *names, struct jobs *jobs)
{
    json_t *accounts, *account;
    struct jobs more;
    size_t i;

    if (!select_jobs(c, filter, names, (struct way){"user", c->actor.name}, jobs)
        || !db_column(c, "SELECT name FROM my_account", IN(), &accounts))
        return false;
    json_array_foreach (accounts, i, account) {
        if (!select_jobs(c, filter, names, (struct way){"account", json_string_value(account)}, &more))
            return false;
        *jobs = merged(c, *jobs, more);
    }
    return true;
}

static bool select_best_way(struct ctx *c, const struct job_filter *filter, const char *names, struct jobs *jobs)
{
    struct job array;

    if (!text_is_empty(filter->array))
        return job_find(c, filter->array, &array)
            && select_jobs(c, filter, names,
                           (struct way){"array", .array_row = array.is_whole_array ? array.array_row : 0}, jobs);
    if (!text_is_empty(filter->state) && text_has_word("running pending", text_lower(c, filter->state)))
        return select_jobs(c, filter, names, (struct way){"live"}, jobs);
    if (!text_is_empty(filter->user))
        return select_jobs(c, filter, names, (struct way){"user", filter->user}, jobs);
    if (!text_is_empty(filter->group))
        return select_jobs(c, filter, names, (struct way){"account", filter->group}, jobs);
    if (c->actor.is_admin)
        return select_jobs(c, filter, names, (struct way){"position"}, jobs);
    return select_of_my_groups(c, filter, names, jobs);
}

bool jobs_list(struct ctx *c, const struct job_filter *filter, struct jobs *jobs)
{
    json_t *names = NULL;

    if (!text_is_empty(filter->search) && !events_name_jobs(c, filter->search, names = j_array(c)))
        return false;
    if (!select_best_way(c, filter, names ? j_dump(c, names) : "[]", jobs))
        return false;
    EACH (job, *jobs)
        job->is_whole_array = job->array_row && text_is_empty(filter->array);
    return true;
}

bool jobs_position_of_past(struct ctx *c, int64_t age_seconds, int64_t *position)
{
    return db_one(c,
                  "SELECT iif(min(position) < (:now - :age_seconds) << 27, (:now - :age_seconds) << 27, 0)"
                  " FROM mirror.job INDEXED BY job_listed WHERE NOT is_array OR array_row = id",
                  IN(age_seconds), OUT(position));
}
