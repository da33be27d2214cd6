#include "server/core/requests/lists.h"

#include "db/db.h"
#include "server/core/portal/feature.h"
#include "server/core/requests/requests.h"

#include <stdlib.h>

enum { MAX_SELECTED = 100 };
#define OVERDUE_SECONDS (3 * DAY)

struct filters {
    const char *state, *kind, *group, *search;
    int64_t before;
};

static json_t *choice(struct ctx *c, const char *name, const char *chosen)
{
    return OBJECT(c, {"name", J(name)}, {"is_chosen", J(text_equal(name, chosen))});
}

static bool input_filters(struct ctx *c, struct request *r, const char *states, struct filters *filters)
{
    json_t *kinds = j_array(c), *choices = j_array(c);

    if (!input_line(r, "state", OPTIONAL, 20, &filters->state) || !input_line(r, "kind", OPTIONAL, 30, &filters->kind)
        || !input_line(r, "group", OPTIONAL, 100, &filters->group)
        || !input_line(r, "search", OPTIONAL, 100, &filters->search) || !input_cursor(r, &filters->before))
        return false;
    for (const struct feature *const *feature = features; *feature; feature++)
        for (const struct request_kind *const *kind = (*feature)->request_kinds; kind && *kind; kind++)
            j_push(kinds, choice(c, (*kind)->name, filters->kind));
    for (char **state = text_split(c, states, ' '); *state; state++)
        j_push(choices, choice(c, *state, filters->state));
    j_set(r->view, "kinds", kinds);
    j_set(r->view, "states", choices);
    j_set(r->view, "is_filtered", (bool)(*filters->state || *filters->kind || *filters->group || *filters->search));
    return true;
}

static bool select_requests(struct ctx *c, struct filters filters, bool only_open, struct table *rows)
{
    return db_table(c,
                    "SELECT id, kind, state, summary, user, \"group\", created_at, decided_at, id AS cursor,"
                    " max(:now - created_at, 0) AS age_seconds, (SELECT comment.person_id <> request.person_id"
                    " FROM comment WHERE request_id = request.id ORDER BY comment.id DESC"
                    " LIMIT 1) AS is_awaiting_answer FROM visible_request request WHERE :state IN ('', state)"
                    " AND :kind IN ('', kind) AND lower(:group) IN ('', lower(\"group\"), lower(details ->> 'group'))"
                    " AND has_text(summary || ' ' || user || ' ' || full_name, :search) AND cursor < :before"
                    " AND (NOT :only_open OR state IN ('pending', 'approved', 'failed'))" LIST_ORDER,
                    IN(filters.state, filters.kind, filters.group, filters.search, filters.before, only_open), rows);
}

bool list_requests(struct ctx *c, struct request *r)
{
    struct filters filters;
    struct table rows;

    return input_filters(c, r, "pending approved applied failed rejected withdrawn", &filters)
        && select_requests(c, filters, false, &rows) && reply_list(r, rows);
}

/* Coarse, so that the page seldom changes under whoever is ticking its boxes. */
static void add_ages(struct ctx *c, struct table *rows)
{
    table_add_column(c, rows, "age");
    table_add_column(c, rows, "is_overdue");
    for (size_t i = 0; i < rows->row_count; i++) {
        int64_t seconds = table_cell(rows, i, "age_seconds")->integer;

        *table_cell(rows, i, "age") =
            cell_text(seconds < HOUR      ? "Under an hour"
                      : seconds < 2 * DAY ? text_format(c, "%" PRId64 " h", seconds / HOUR)
                                          : text_format(c, "%" PRId64 " days", seconds / DAY));
        *table_cell(rows, i, "is_overdue") = cell_flag(seconds >= OVERDUE_SECONDS);
    }
}

bool show_inbox(struct ctx *c, struct request *r)
{
    struct filters filters;
    struct table rows;

    if (!input_filters(c, r, "pending approved failed", &filters) || !select_requests(c, filters, true, &rows))
        return false;
    if (!r->is_api)
        add_ages(c, &rows);
    return reply_list(r, rows);
}

bool count_waiting(struct ctx *c, int64_t *count)
{
    return db_one(c, "SELECT count(*) FROM request WHERE state IN ('pending', 'failed')", IN(), OUT(count));
}

/* Each is approved as it was asked: the form's other fields are the inbox's filters. */
static bool decide_one(struct ctx *c, int64_t id, bool approves, const char *comment)
{
    struct request_row request;

    return (requests_get(c, id, &request) || not_found(c, "There is no such request."))
        && (approves ? requests_approve(c, NULL, &request, comment) : requests_reject(c, &request, comment));
}

static int compare_ids(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static bool input_ids(struct ctx *c, struct request *r, int64_t **ids, size_t *count)
{
    json_t *texts;

    if (!input_list(r, "ids", &texts))
        return false;
    *count = json_array_size(texts);
    if (!*count && !r->is_api)
        return fail_field(c, "ids", "Tick the requests to decide first.");
    if (*count < 1 || *count > MAX_SELECTED)
        return fail_field(c, "ids", "Choose from 1 to %d requests.", MAX_SELECTED);
    *ids = NEW(c, int64_t, *count);
    for (size_t i = 0; i < *count; i++)
        if (!text_to_int(json_string_value(json_array_get(texts, i)), &(*ids)[i]))
            return fail_field(c, "ids", "Each of the ids must be the number of a request.");
    qsort(*ids, *count, sizeof **ids, compare_ids); /* of two who would found one group, the earlier does */
    return true;
}

/* One that cannot be decided is passed over, with its cause, and holds up no other. */
static bool decide_several(struct ctx *c, struct request *r, bool approves)
{
    json_t *decided = j_array(c), *refused = j_array(c);
    struct buffer outcome = buffer_new(c);
    const char *comment;
    int64_t *ids;
    size_t count;

    if (!input_ids(c, r, &ids, &count) || !input_lines(r, "comment", OPTIONAL, MAX_COMMENT_CHARACTERS, &comment))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (tx_begin(c) && tx_end(c, decide_one(c, ids[i], approves, comment))) {
            j_push(decided, ids[i]);
            continue;
        }
        if (c->error.code == E_INTERNAL)
            return false;

        const char *cause = recover(c).message;
        j_push(refused, OBJECT(c, {"id", J(ids[i])}, {"message", J(cause)}));
        buffer_format(&outcome, " Not request %" PRId64 ": %s", ids[i], cause);
    }

    const char *notice = text_format(c, "%s %zu of %zu.%s", approves ? "Approved" : "Rejected",
                                     json_array_size(decided), count, outcome.data);
    if (json_array_size(refused) && !r->is_api)
        return fail(c, E_CONFLICT, "%s", notice);
    return reply_value(r, OBJECT(c, {"decided", J(decided)}, {"refused", J(refused)}))
        && reply_done(r, list_address(r, "/inbox"), notice);
}

bool approve_several(struct ctx *c, struct request *r)
{
    return decide_several(c, r, true);
}

bool reject_several(struct ctx *c, struct request *r)
{
    return decide_several(c, r, false);
}
