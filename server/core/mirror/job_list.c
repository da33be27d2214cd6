/* The part of jobs.h that makes lists. */
#include "server/core/mirror/jobs.h"

#include "server/core/mirror/job_fields.h"
#include "server/core/portal/events.h"

#include <sys/param.h>

enum { LIST_ROWS = 51, POSITION_SHIFT = 27 };

/* Which index is read. Each stops at a page of matches, but a search or a rare state may read all of it between `after`
 * and `before`. */
struct way {
    const char *by;  /* array, live, user, account or position; or sort, which reads all that match */
    const char *key; /* the user or the account */
    int64_t array_row, offset;
};

static int64_t position_at(int64_t time)
{
    return MIN(MAX(time, 0), INT64_MAX >> POSITION_SHIFT) << POSITION_SHIFT;
}

bool job_states_are_live(struct ctx *c, const char *states)
{
    return !text_is_empty(states)
        && text_has_word("running pending running,pending pending,running", text_lower(c, states));
}

static bool select_jobs(struct ctx *c, const struct job_filter *filter, const char *names, struct way way,
                        struct jobs *jobs)
{
    const char *states = text_is_empty(filter->state) ? "" : CONCAT(c, ",", filter->state, ",");
    bool is_narrow =
        !text_is_empty(filter->search) || !text_is_empty(filter->node) || !text_is_empty(filter->partition);
    const char *sort = or_empty(filter->sort);

    return db_structs(
        c,
        "WITH matching AS NOT MATERIALIZED (SELECT * FROM job_summary summary WHERE position < :before"
        " AND position >= :after AND :user IN ('', user) AND :group IN ('', account)"
        " AND (NOT :is_narrow OR ((:search = '' OR has_text(name, :search)"
        " OR :search IN (label, CAST(base_id AS TEXT)) OR name IN (SELECT value FROM json_each(:names)))"
        " AND (:partition = '' OR instr(',' || partition || ',', ',' || :partition || ','))"
        " AND (:node = '' OR EXISTS (SELECT 1 FROM mirror.job run WHERE run.base_id = summary.base_id"
        " AND run.submitted_at BETWEEN summary.submitted_at - 2592000 AND summary.submitted_at + 2592000"
        " AND +run.username = user AND (:array_row = 0 OR run.id = row_id) AND has_host(run.nodes, :node)))))),"
        " listed AS NOT MATERIALIZED (SELECT * FROM matching WHERE (NOT is_array OR array_row = row_id)"
        " AND part <= 0 AND iif(is_array, :states = '' OR EXISTS (SELECT 1 FROM mirror.job task"
        " WHERE task.array_row = matching.row_id AND NOT task.is_replaced"
        " AND instr(upper(:states), ',' || task.state || ',')), NOT is_replaced"
        " AND (:states = '' OR instr(upper(:states), ',' || state || ',')))),"
        " tasks AS NOT MATERIALIZED (SELECT * FROM matching WHERE array_row = :array_row AND NOT is_replaced"
        " AND (:states = '' OR instr(upper(:states), ',' || state || ',')))"
        " SELECT * FROM (SELECT * FROM listed WHERE :by = 'user' AND user = :key"
        " ORDER BY position DESC LIMIT :list_rows)"
        " UNION ALL SELECT * FROM (SELECT * FROM listed WHERE :by = 'account' AND account = :key"
        " ORDER BY position DESC LIMIT :list_rows)"
        " UNION ALL SELECT * FROM (SELECT * FROM listed WHERE :by = 'position'"
        " ORDER BY position DESC LIMIT :list_rows)"
        " UNION ALL SELECT * FROM (SELECT * FROM listed WHERE :by = 'live'"
        " AND row_id IN (SELECT coalesce(array_row, id) FROM mirror.job INDEXED BY job_live WHERE NOT is_over"
        " AND instr(upper(:states), ',' || state || ',')) ORDER BY +position DESC LIMIT :list_rows)"
        " UNION ALL SELECT * FROM (SELECT * FROM tasks WHERE :by = 'array'"
        " ORDER BY +position DESC LIMIT :list_rows)"
        " UNION ALL SELECT * FROM (SELECT * FROM (SELECT * FROM listed WHERE :by = 'sort' AND :array_row = 0"
        " UNION ALL SELECT * FROM tasks WHERE :by = 'sort') ORDER BY"
        " CASE :sort WHEN 'submitted' THEN position WHEN 'name' THEN lower(name)"
        " WHEN 'partition' THEN partition WHEN 'gpus' THEN gpus WHEN 'run_time' THEN run_seconds END,"
        " CASE :sort WHEN '-name' THEN lower(name) WHEN '-partition' THEN partition WHEN '-gpus' THEN gpus"
        " WHEN '-run_time' THEN run_seconds END DESC, position DESC LIMIT :list_rows OFFSET :offset)",
        IN(filter->before, filter->after, or_empty(filter->user), or_empty(filter->group), is_narrow,
           or_empty(filter->search), names, or_empty(filter->partition), or_empty(filter->node), states, way.by,
           way.key, LIST_ROWS, way.array_row, sort, way.offset),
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

static bool select_best_way(struct ctx *c, const struct job_filter *filter, const char *names, int64_t offset,
                            struct jobs *jobs)
{
    struct way way = {text_is_empty(filter->sort) ? "array" : "sort", .offset = offset};
    struct job array;

    if (!text_is_empty(filter->array)) {
        if (!job_find(c, filter->array, &array))
            return false;
        way.array_row = array.is_whole_array ? array.array_row : -1;
    }
    if (way.array_row || !text_is_empty(filter->sort))
        return select_jobs(c, filter, names, way, jobs);
    if (job_states_are_live(c, filter->state))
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
    bool is_sorted = !text_is_empty(filter->sort);
    int64_t offset = is_sorted && filter->before != INT64_MAX ? filter->before : 0;
    struct job_filter bounded = *filter;
    json_t *names = NULL;

    bounded.before = MIN(is_sorted ? INT64_MAX : filter->before, filter->to ? position_at(filter->to) : INT64_MAX);
    bounded.after = MAX(filter->after, position_at(filter->from));
    if (!text_is_empty(filter->search) && !events_name_jobs(c, filter->search, names = j_array(c)))
        return false;
    if (!select_best_way(c, &bounded, names ? j_dump(c, names) : "[]", MIN(offset, INT32_MAX), jobs))
        return false;
    EACH (job, *jobs) {
        job->is_whole_array = job->array_row && text_is_empty(filter->array);
        job->position = is_sorted ? ++offset : job->position;
    }
    return true;
}

bool jobs_on_node(struct ctx *c, const char *node, struct jobs *jobs, int64_t *hidden_count)
{
    if (!db_structs(c,
                    "SELECT * FROM job_summary WHERE row_id IN (SELECT id FROM holding_job WHERE has_host(nodes, ?))"
                    " ORDER BY +position DESC",
                    IN(node), job_fields, jobs)
        || !db_one(c, "SELECT count(*) FROM holding_job WHERE has_host(nodes, ?)", IN(node), OUT(hidden_count)))
        return false;
    *hidden_count = MAX(*hidden_count - (int64_t)jobs->count, 0);
    return true;
}

bool jobs_position_of_past(struct ctx *c, int64_t age_seconds, int64_t *position)
{
    return db_one(c,
                  "SELECT iif(min(position) < (:now - :age_seconds) << 27, (:now - :age_seconds) << 27, 0)"
                  " FROM mirror.job INDEXED BY job_listed WHERE NOT is_array OR array_row = id",
                  IN(age_seconds), OUT(position));
}
