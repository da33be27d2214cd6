#include "server/features/usage/hours.h"

#include "base/clock.h"
#include "db/changes.h"
#include "db/db.h"

/* Part of a day can only be counted from the rows of its jobs. */
static bool check_cut(struct ctx *c, const char *field, int64_t time, int64_t needed_from)
{
    int64_t pruned_until;

    return !(time % DAY)
        || (db_one(c, "SELECT pruned_until FROM mirror.usage_state", IN(), OUT(&pruned_until))
            && (!pruned_until || pruned_until < needed_from
                || fail_field(c, field, "Until %s only the sums of whole days are kept. Give a date without a time.",
                              clock_format(c, pruned_until, "%F"))));
}

static bool check_cuts(struct ctx *c, const struct selection *selection)
{
    int64_t last_day_begins = selection->to / DAY * DAY;

    return check_cut(c, "from", selection->from, selection->from)
        && check_cut(c, "to", selection->to, last_day_begins > selection->from ? last_day_begins : selection->from);
}

static bool share(struct ctx *c, const struct selection *selection, const char *what, struct shared shared, void *value)
{
    if (!selection->is_shared)
        return shared.make(c, shared.argument, value);
    shared.key = CONCAT(c, "hours ", what, " ", text_of_int(c, selection->to), selection->is_cluster ? " all " : " ",
                        selection->scopes);
    return db_share(c, shared, value);
}

/* Kept as objects, each group's days would take ten times the room. */
static json_t *compact(struct ctx *c, struct ctx *scratch, const json_t *objects)
{
    struct table loose = table_of_objects(scratch, objects),
                 kept = {loose.column_count, .names = NEW(c, const char *, loose.column_count + 1)};

    for (size_t i = 0; i < loose.column_count; i++)
        kept.names[i] = text_copy(c, loose.names[i]);
    for (size_t row = 0; row < loose.row_count; row++) {
        struct cell *cells = table_add_row(c, &kept), *from = loose.rows[row];
        for (size_t i = 0; i < loose.column_count; i++)
            cells[i] = from[i].type == CELL_TEXT ? cell_text(text_copy(c, from[i].text)) : from[i];
    }
    return j_table(c, kept);
}

static bool read_summary(struct ctx *c, const void *argument, void **value)
{
    const struct selection *selection = argument;
    struct ctx scratch = ctx_child(c);
    json_t *summary;
    bool ok = db_row(&scratch, "SELECT * FROM usage_summary",
                     IN(selection->scopes, selection->is_cluster, selection->from, selection->to), &summary);

    if (ok && selection->is_shared)
        j_set(summary, "days", compact(c, &scratch, j_get(summary, "days")));
    *value = ok ? j_own(c, json_incref(summary)) : NULL;
    return ctx_return(c, &scratch, ok);
}

bool hours_summary(struct ctx *c, const struct selection *selection, json_t **summary)
{
    if (!check_cuts(c, selection)
        || !share(c, selection, "summary", (struct shared){NULL, read_summary, selection}, summary))
        return false;
    *summary = j_own(c, json_copy(*summary));
    return true;
}

struct steps {
    const struct selection *selection;
    int64_t step_days;
    const char *names;
};

static bool read_steps(struct ctx *c, const void *argument, void **value)
{
    static const struct db_field fields[] = {FIELD(struct step_use, step),
                                             FIELD(struct step_use, part),
                                             FIELD(struct step_use, gpu_seconds),
                                             FIELD(struct step_use, cpu_seconds),
                                             {0}};
    const struct steps *steps = argument;
    const struct selection *selection = steps->selection;
    struct step_uses *uses = *value = NEW(c, struct step_uses, 1);

    return db_structs(
        c,
        "SELECT (day - :from / 86400) / :step_days AS step, coalesce(named.key, -1) AS part,"
        " round(total(gpu_seconds)) AS gpu_seconds, total(cpu_seconds) AS cpu_seconds"
        " FROM used LEFT JOIN (SELECT key, value FROM json_each(:names) LIMIT 100) AS named ON named.value = used.part GROUP BY 1, 2",
        IN(selection->scopes, selection->is_cluster, selection->from, selection->to, steps->step_days, steps->names),
        fields, uses);
}

bool hours_by_step(struct ctx *c, const struct selection *selection, int64_t step_days, const json_t *names,
                   const struct step_uses **uses)
{
    struct steps steps = {selection, step_days, j_dump(c, names)};

    return share(c, selection, steps.names, (struct shared){NULL, read_steps, &steps}, (void *)uses);
}

bool hours_in_detail(struct ctx *c, const struct selection *selection, json_t **rows)
{
    return db_rows(c,
                   "SELECT date(day * 86400, 'unixepoch') AS date, account AS 'group', part AS member, partition,"
                   " gpu_type, round(total(gpu_seconds) / 3600, 6) AS gpu_hours, round(total(cpu_seconds) / 3600,"
                   " 6) AS cpu_hours, sum(starts) AS jobs_started, sum(wait_seconds) / nullif(sum(starts),"
                   " 0) AS mean_wait_seconds FROM used GROUP BY day, part, partition, gpu_type ORDER BY day, part,"
                   " partition, gpu_type",
                   IN(selection->scopes, selection->is_cluster, selection->from, selection->to), rows);
}

bool hours_groups(struct ctx *c, const struct selection *selection, json_t **groups)
{
    return check_cuts(c, selection)
        && db_rows(c,
                   "SELECT account AS name, min(day) AS first_day, max(day) AS last_day FROM used"
                   " GROUP BY account ORDER BY account",
                   IN(selection->scopes, selection->is_cluster, selection->from, selection->to), groups);
}
