/* The list of jobs: its filters, its order, and how far back its first page looks. */
#include "server/features/jobs/list.h"

#include "base/clock.h"
#include "server/core/accounts/people.h"
#include "server/core/mirror/mirror.h"
#include "server/features/jobs/jobs.h"

enum { RECENT_DAYS = 30 };

static bool read_sort(struct ctx *c, struct request *r, const char **sort)
{
    if (!input_line(r, "sort", OPTIONAL, 20, sort))
        return false;
    if (**sort && !text_has_word(JOB_SORTS, *sort + (**sort == '-')))
        return fail_field(c, "sort", "Sort by one of these, with - before it for the greatest first: %s.", JOB_SORTS);
    *sort = text_equal(*sort, "-submitted") ? "" : *sort;
    return true;
}

static bool read_filter(struct ctx *c, struct request *r, struct job_filter *filter)
{
    input_accept(r, "all");
    return input_line(r, "user", OPTIONAL, 100, &filter->user) && input_line(r, "group", OPTIONAL, 100, &filter->group)
        && input_line(r, "state", OPTIONAL, 100, &filter->state) && input_line(r, "q", OPTIONAL, 200, &filter->search)
        && input_line(r, "array", OPTIONAL, 20, &filter->array) && input_line(r, "node", OPTIONAL, 255, &filter->node)
        && input_line(r, "partition", OPTIONAL, 100, &filter->partition) && input_bound(r, "from", false, &filter->from)
        && input_bound(r, "to", true, &filter->to) && read_sort(c, r, &filter->sort) && input_cursor(r, &filter->before)
        && (!filter->to || filter->from < filter->to || fail_field(c, "from", "The period must begin before it ends."));
}

static void show_selection(struct request *r, const struct jobs *jobs)
{
    EACH (job, *jobs)
        if (!job->is_over && job->details->may_cancel)
            j_set(r->view, "can_select", YES);
}

/* A task or a part is listed as the job that it belongs to. True if the search is for a job's id. */
static bool widen_search(struct ctx *c, struct job_filter *filter)
{
    struct job job;

    bool is_id = *filter->search && !*filter->array && job_find(c, filter->search, &job);

    if (is_id)
        filter->search = text_of_int(c, job.base_id);
    recover(c);
    return is_id;
}

/* No index has jobs by their nodes or their ends, or in another order. So that such a list is as quick after years as
 * after a month, its first page looks only at recent jobs, and so does every page of a sorted one. */
static bool limit_to_recent(struct ctx *c, struct request *r, struct job_filter *filter)
{
    if (r->is_api || (*filter->search && !*filter->sort) || *filter->array || filter->from || filter->to
        || (filter->before != INT64_MAX && !*filter->sort) || job_states_are_live(c, filter->state))
        return true;
    if (!jobs_position_of_past(c, RECENT_DAYS * DAY, &filter->after))
        return false;
    if (filter->after)
        j_set(r->view, "earlier",
              OBJECT(c, {"days", J(RECENT_DAYS)},
                     {"link", J(*filter->sort ? NULL : list_link(r, text_of_int(c, filter->after)))}));
    return true;
}

bool list_jobs(struct ctx *c, struct request *r)
{
    struct job_filter filter = {0};
    struct person me;
    struct table rows;
    struct jobs jobs;

    if (!read_filter(c, r, &filter) || !people_get(c, c->actor.id, &me) || !mirror_show_contact(c, r))
        return false;
    /* The page opens on one's own jobs. The API filters only as it is told. */
    bool is_mine = !r->is_api && me.home && !input_flag(r, "all") && !*filter.user && !*filter.group && !*filter.array;
    if (is_mine)
        filter.user = me.username;
    bool has_more = *filter.node || *filter.partition || filter.from || filter.to || *filter.sort;
    bool is_search = has_more || *filter.search || (*filter.state && !job_states_are_live(c, filter.state));
    j_set(r->view, "is_mine", is_mine);
    j_set(r->view, "has_account", (bool)me.home);
    j_set(r->view, "has_more_filters", has_more);
    j_set(r->view, "is_filtered", (bool)(is_search || *filter.state));
    j_set(r->view, "is_live", (bool)!is_search);
    bool is_id = widen_search(c, &filter);
    if ((is_search && !is_id && !limit_to_recent(c, r, &filter)) || !jobs_list(c, &filter, &jobs)
        || !jobs_to_table(c, jobs, r->is_api, &rows))
        return false;
    show_selection(r, &jobs);
    return reply_list(r, rows);
}
