/* The part of jobs.h that makes lists. It picks the indexes to read, and merges what they give. */
#include "server/core/mirror/jobs.h"

#include "server/core/mirror/job_fields.h"
#include "server/core/mirror/job_query.h"
#include "server/core/portal/events.h"

#include <ctype.h>
#include <sys/param.h>

enum { POSITION_SHIFT = 27 };
/* Each name that stands for the search, such as an app's, costs the index some 50 KB while it looks. */
enum { MOST_INDEXED_NAMES = 64 };

struct listing {
    struct job_query query;
    json_t *names;
    json_t *states; /* NULL unless they are read one by one */
    bool is_live;
    struct jobs jobs;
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

/* Once the page is full, only newer jobs are of interest. */
static bool take(struct ctx *c, struct listing *listing, const struct jobs *more)
{
    if (more->count)
        listing->jobs = listing->jobs.count ? merged(c, listing->jobs, *more) : *more;
    if (listing->jobs.count == LIST_ROWS)
        listing->query.after = listing->jobs.items[LIST_ROWS - 1].position + 1;
    return true;
}

static bool add_scope(struct ctx *c, struct listing *listing, struct job_scope scope)
{
    const struct job_query *query = &listing->query;
    bool is_indexed = job_search_is_indexed(query->search) && json_array_size(listing->names) <= MOST_INDEXED_NAMES;
    struct jobs more;
    json_t *state;
    size_t i;

    json_array_foreach (listing->states, i, state)
        if (!jobs_in_state(c, query, scope, json_string_value(state), &more) || !take(c, listing, &more))
            return false;
    return listing->states
        || ((is_indexed ? jobs_by_name(c, query, scope, listing->names, &more) : jobs_in_order(c, query, scope, &more))
            && take(c, listing, &more));
}

/* The actor's groups have all of their own jobs too, unless they have had some elsewhere. */
static bool add_scopes(struct ctx *c, struct listing *listing, struct job_scope scope)
{
    json_t *accounts, *account;
    size_t i;

    if (scope.kind != OF_EVERYONE || c->actor.is_admin)
        return add_scope(c, listing, scope);
    if (!db_column(c,
                   "SELECT name FROM my_account UNION ALL SELECT NULL WHERE EXISTS (SELECT 1 FROM mirror.job_owner"
                   " WHERE username = ? AND +account NOT IN my_account)",
                   IN(or_empty(c->actor.name)), &accounts))
        return false;
    json_array_foreach (accounts, i, account)
        if (!add_scope(c, listing,
                       json_is_string(account) ? (struct job_scope){OF_ACCOUNT, json_string_value(account)}
                                               : (struct job_scope){OF_USER, c->actor.name}))
            return false;
    return true;
}

/* What is not found through a scope's own index. These need the filters of user and group. */
static bool add_rest(struct ctx *c, struct listing *listing)
{
    struct job_query *query = &listing->query;
    struct jobs more;
    json_t *state;
    int64_t id;
    size_t i;

    query->is_narrow = true;
    if (listing->states && !listing->is_live && !(jobs_arrays(c, query, &more) && take(c, listing, &more)))
        return false;
    json_array_foreach (listing->is_live ? listing->states : NULL, i, state)
        if (!jobs_live_arrays(c, query, json_string_value(state), &more) || !take(c, listing, &more))
            return false;
    return !text_to_int(query->search, &id) || (jobs_with_id(c, query, id, &more) && take(c, listing, &more));
}

static const char *upper(struct ctx *c, const char *text)
{
    char *copy = text_copy(c, text);

    for (char *at = copy; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return copy;
}

static bool begin_listing(struct ctx *c, const struct job_filter *filter, struct listing *listing)
{
    const char *states = upper(c, or_empty(filter->state));
    struct job_query *q = &listing->query;
    struct job array;

    *listing = (struct listing){.names = j_array(c), .is_live = job_states_are_live(c, states)};
    *q = (struct job_query){
        .before = MIN(text_is_empty(filter->sort) ? filter->before : INT64_MAX,
                      filter->to ? position_at(filter->to) : INT64_MAX),
        .after = MAX(filter->after, position_at(filter->from)),
        .user = or_empty(filter->user),
        .group = or_empty(filter->group),
        .partition = or_empty(filter->partition),
        .search = or_empty(filter->search),
        .names = "[]",
        .node = or_empty(filter->node),
        .states = *states ? CONCAT(c, ",", states, ",") : "",
    };
    q->is_narrow = *q->search || *q->node || *q->partition || (*q->user && *q->group) || !text_is_empty(filter->array);
    if (listing->is_live || (*states && c->actor.is_admin && !*q->user && !*q->group && !*q->search))
        listing->states = j_split(c, states, ',');
    if (*q->search) {
        if (!events_name_jobs(c, q->search, listing->names))
            return false;
        q->names = j_dump(c, listing->names);
    }
    if (text_is_empty(filter->array))
        return true;
    if (!job_find(c, filter->array, &array))
        return false;
    q->array_row = array.is_whole_array ? array.array_row : -1;
    return true;
}

bool jobs_list(struct ctx *c, const struct job_filter *filter, struct jobs *jobs)
{
    bool is_sorted = !text_is_empty(filter->sort);
    int64_t offset = is_sorted && filter->before != INT64_MAX ? MIN(filter->before, INT32_MAX) : 0;
    struct listing listing;

    if (!begin_listing(c, filter, &listing))
        return false;
    const struct job_query *q = &listing.query;
    struct job_scope scope = *q->user ? (struct job_scope){OF_USER, q->user}
                                      : (struct job_scope){*q->group ? OF_ACCOUNT : OF_EVERYONE, q->group};
    if (!(is_sorted      ? jobs_sorted(c, q, scope, filter->sort, offset, &listing.jobs)
          : q->array_row ? jobs_of_array(c, q, &listing.jobs)
                         : add_scopes(c, &listing, scope) && add_rest(c, &listing)))
        return false;
    *jobs = listing.jobs;
    EACH (job, *jobs) {
        job->is_whole_array = job->array_row && !q->array_row;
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
                  "SELECT iif(min(position) < (:now - :age_seconds)" AS_POSITION ","
                  " (:now - :age_seconds)" AS_POSITION ", 0)"
                  " FROM mirror.job INDEXED BY job_listed WHERE NOT is_array OR array_row = id",
                  IN(age_seconds), OUT(position));
}
