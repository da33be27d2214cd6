/* Usage as CSV, sent a month of one group at a time. */
#include "server/features/usage/handlers.h"

#include "base/clock.h"
#include "base/spreadsheet.h"
#include "server/features/usage/hours.h"
#include "server/features/usage/selection.h"

#include <sys/param.h>

enum { PART_DAYS = 31 };

/* `groups` holds what is still to be sent, and this takes from it. */
static bool add_next_rows(struct ctx *c, const json_t *state, struct buffer *out)
{
    json_t *groups = j_get(state, "groups"), *group = json_array_get(groups, 0), *rows;
    int64_t first_day = j_int(group, "first_day"), next_day = first_day + PART_DAYS;
    struct selection part = select_scope(c, j_text(group, "name"), MAX(first_day * DAY, j_int(state, "from")),
                                         MIN(next_day * DAY, j_int(state, "to")));

    if (!hours_in_detail(c, &part, &rows))
        return false;
    spreadsheet_add_rows(out, HOURS_COLUMNS, rows);
    j_set(group, "first_day", next_day);
    if (next_day > j_int(group, "last_day"))
        json_array_remove(groups, 0);
    return true;
}

static bool next_part(struct ctx *c, const json_t *state, int64_t offset, struct bytes *part)
{
    struct buffer out = buffer_new(c);

    if (!offset)
        spreadsheet_add_header(&out, HOURS_COLUMNS);
    while (!out.size && json_array_size(j_get(state, "groups")))
        if (!add_next_rows(c, state, &out))
            return false;
    *part = buffer_bytes(&out);
    return true;
}

bool export_usage(struct ctx *c, struct request *r)
{
    struct selection selection;
    bool has_sample;
    json_t *groups;

    if (!select_group(c, r, &selection) || !select_period(c, r, &selection) || !hours_groups(c, &selection, &groups)
        || !selection_has_sample(c, &selection, &has_sample))
        return false;

    const char *filename = text_format(c, "%susage-%s-to-%s.csv", has_sample ? "sample-" : "",
                                       clock_format(c, selection.from, "%F"), clock_format(c, selection.to - 1, "%F"));
    return reply_stream(r, SPREADSHEET_TYPE, filename, next_part,
                        OBJECT(c, {"groups", J(groups)}, {"from", J(selection.from)}, {"to", J(selection.to)}));
}
