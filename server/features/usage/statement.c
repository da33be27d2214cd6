#include "server/features/usage/statement.h"

#include "base/clock.h"
#include "base/spreadsheet.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/core/mirror/settings.h"
#include "server/features/usage/hours.h"

#include <math.h>
#include <stdlib.h>

#define EXPORTED                                                                                                       \
    "id,name,user,group,partition,state,started_at,ended_at,gpus,cpus,gpu_hours,cpu_hours,cost,currency,grant"

enum { EXPORTED_AT_ONCE = 2000 };

struct statement_config statement_config;

bool setting_price(struct ctx *c, const char *value, void *target)
{
    char *end;

    *(double *)target = strtod(value, &end);
    return (text_only(value, DIGITS ".", 15) && !*end) || fail(c, E_INVALID, "must be a number such as 1.25");
}

static bool has_prices(void)
{
    return statement_config.gpu_hour_price > 0 || statement_config.cpu_hour_price > 0;
}

static bool month_of(struct ctx *c, int64_t time, struct selection *selection)
{
    return db_one(c,
                  "SELECT unixepoch(:time, 'unixepoch', 'start of month'),"
                  " unixepoch(:time, 'unixepoch', 'start of month', '+1 month')",
                  IN(time), OUT(&selection->from, &selection->to));
}

static bool select_month(struct ctx *c, struct request *r, struct selection *selection)
{
    int64_t time = clock_now();
    const char *month;

    if (!select_group(c, r, selection) || !input_line(r, "month", OPTIONAL, 20, &month))
        return false;
    if (*month && (strlen(month) != strlen("2030-12") || !clock_parse(CONCAT(c, month, "-01"), &time) || time < 0))
        return fail_field(c, "month", "The month must be such as 2030-12.");
    json_t *groups = selection->groups;
    const char *group = *selection->group ? selection->group : json_string_value(json_array_get(groups, 0));
    *selection = select_scope(c, or_empty(group), 0, 0);
    selection->groups = groups;
    selection->scopes = group ? selection->scopes : "[]"; /* "" is the account of jobs that have none */
    return month_of(c, time, selection);
}

static json_t *money(struct ctx *c, int64_t hundredths)
{
    return has_prices()
             ? j_own(c, json_string(text_format(c, "%" PRId64 ".%02" PRId64, hundredths / 100, hundredths % 100)))
             : NULL;
}

/* Whether accounting has been read past the period's end, and back to its start or as far as it is ever read. */
static bool is_read_in_full(struct ctx *c, const struct selection *selection, bool *is_read)
{
    return db_one(c,
                  "SELECT max(last_at > :to + 60 AND first_at <= max(:from, :now - :history_seconds + 86400))"
                  " FROM mirror.history",
                  IN(selection->from, selection->to, mirror_config.history_seconds), OUT(is_read));
}

/* Each line is rounded, and the total is their sum. */
static bool make_statement(struct ctx *c, const struct selection *selection, json_t **statement)
{
    json_t *summary, *members = j_array(c), *part;
    int64_t total = 0;
    const char *grant;
    bool is_final;
    size_t i;

    if (!hours_summary(c, selection, &summary) || !is_read_in_full(c, selection, &is_final)
        || !db_one(c,
                   "SELECT max(own.name) FROM statement_grant own JOIN team ON team.id = team_id WHERE team.name = ?",
                   IN(selection->group), OUT(&grant)))
        return false;
    json_array_foreach (j_get(summary, "parts"), i, part) {
        int64_t cost = llround(100
                               * (json_number_value(j_get(part, "gpu_hours")) * statement_config.gpu_hour_price
                                  + json_number_value(j_get(part, "cpu_hours")) * statement_config.cpu_hour_price));

        json_object_del(part, "mean_wait_seconds");
        j_set(part, "cost", money(c, cost));
        j_push(members, part);
        total += cost;
    }
    *statement =
        OBJECT(c, {"group", J(*selection->group ? selection->group : NULL)},
               {"month", J(clock_format(c, selection->from, "%Y-%m"))}, {"grant", J(grant)}, {"is_final", J(is_final)},
               {"members", J(members)}, {"gpu_hours", J(j_get(summary, "gpu_hours"))},
               {"cpu_hours", J(j_get(summary, "cpu_hours"))}, {"jobs_started", J(j_get(summary, "jobs_started"))},
               {"cost", J(money(c, total))}, {"gpu_hour_price", J(statement_config.gpu_hour_price)},
               {"cpu_hour_price", J(statement_config.cpu_hour_price)}, {"currency", J(statement_config.currency)});
    return true;
}

bool show_statement(struct ctx *c, struct request *r)
{
    struct selection selection;
    bool may_edit;
    json_t *statement;

    if (!select_month(c, r, &selection) || !make_statement(c, &selection, &statement)
        || !selection_show(c, r, &selection, "statement", statement)
        || !db_one(c, "SELECT count(*) FROM team WHERE name = ? AND (:admin OR id IN led_team)", IN(selection.group),
                   OUT(&may_edit)))
        return false;
    j_set(r->view, "can_edit", may_edit);
    j_set(r->view, "month_name", clock_format(c, selection.from, "%B %Y"));
    return reply_value(r, statement);
}

/* `state` holds the end of the last run that was sent, and this moves it on. Those that are running come last. */
static bool next_part(struct ctx *c, const json_t *state, int64_t offset, struct bytes *part)
{
    json_t *last = j_get(state, "last"), *rows;
    struct buffer out = buffer_new(c);

    if (!offset)
        spreadsheet_add_header(&out, EXPORTED);
    if (!db_rows(
            c,
            "SELECT *, iif(:has_prices, round(gpu_hours * :gpu_hour_price + cpu_hours * :cpu_hour_price, 6), NULL) AS cost,"
            " iif(:has_prices, :currency, NULL) AS currency, :grant AS 'grant' FROM charged_run",
            IN(NAMED(has_prices, has_prices()), statement_config.gpu_hour_price, statement_config.cpu_hour_price,
               statement_config.currency, j_text(state, "grant"), j_text(state, "group"), j_int(state, "from"),
               j_int(state, "to"), j_int(last, "ended"), j_int(last, "row_id"), EXPORTED_AT_ONCE),
            &rows))
        return false;
    if (json_array_size(rows))
        json_object_update(last, j_own(c, json_deep_copy(json_array_get(rows, json_array_size(rows) - 1))));
    spreadsheet_add_rows(&out, EXPORTED, rows);
    *part = buffer_bytes(&out);
    return true;
}

bool export_statement(struct ctx *c, struct request *r)
{
    struct selection selection;
    int64_t pruned_until;
    json_t *statement;

    if (!select_month(c, r, &selection) || !make_statement(c, &selection, &statement)
        || !db_one(
            c,
            "SELECT max(pruned_until, iif(EXISTS (SELECT 1 FROM mirror.usage_day WHERE scope = :group"
            " AND day BETWEEN :from / 86400 AND min(:to / 86400, first_at / 86400) - 1 AND summed_until), :to, 0))"
            " FROM mirror.usage_state LEFT JOIN mirror.history",
            IN(selection.group, selection.from, selection.to), OUT(&pruned_until)))
        return false;
    if (pruned_until > selection.from)
        return fail(c, E_CONFLICT,
                    "Not every job of that month is kept any more, only the sums. The statement's page has those.");
    return reply_stream(r, SPREADSHEET_TYPE,
                        text_format(c, "statement-%s-%s.csv", selection.group, j_text(statement, "month")), next_part,
                        OBJECT(c, {"group", J(selection.group)}, {"grant", J(j_text(statement, "grant"))},
                               {"from", J(selection.from)}, {"to", J(selection.to)},
                               {"last", J(OBJECT(c, {"ended", J(selection.from)}, {"row_id", J(0)}))}));
}

static bool store_grant(struct ctx *c, int64_t team_id, const char *group, const char *name)
{
    return (*name ? db_run(c, "REPLACE INTO statement_grant VALUES (:team_id, :name)", IN(team_id, name))
                  : db_run(c, "DELETE FROM statement_grant WHERE team_id = ?", IN(team_id)))
        && audit(c, "group.grant_named", group, name);
}

bool name_grant(struct ctx *c, struct request *r)
{
    const char *group, *grant;
    int64_t team_id;

    return select_led_group(c, r, &group, &team_id) && input_line(r, "grant", OPTIONAL, 200, &grant) && tx_begin(c)
        && tx_end(c, store_grant(c, team_id, group, grant))
        && reply_done(r, CONCAT(c, "/usage/statement?group=", url_encode(c, group)), "Saved.");
}

static void add_line(struct buffer *text, const char *name, const json_t *line)
{
    buffer_format(text, "%s: %.2f GPU-hours, %.2f CPU-hours", name, json_number_value(j_get(line, "gpu_hours")),
                  json_number_value(j_get(line, "cpu_hours")));
    if (j_text(line, "cost"))
        buffer_format(text, ", %s %s", j_text(line, "cost"), statement_config.currency);
    buffer_add(text, "\n");
}

/* A group that used nothing gets none. */
static bool mail_statement(struct ctx *c, int64_t begins_at, int64_t team_id, const char *group)
{
    struct selection selection = select_scope(c, group, 0, 0);
    struct buffer text = buffer_new(c);
    json_t *statement, *member;
    size_t i;

    if (!month_of(c, begins_at, &selection) || !make_statement(c, &selection, &statement)
        || !db_run(c, "UPDATE statement_month SET last_team_id = :team_id WHERE begins_at = :begins_at",
                   IN(team_id, begins_at)))
        return false;
    if (!json_array_size(j_get(statement, "members")))
        return true;
    if (j_text(statement, "grant"))
        buffer_format(&text, "Grant: %s\n\n", j_text(statement, "grant"));
    json_array_foreach (j_get(statement, "members"), i, member)
        add_line(&text, j_text(member, "name"), member);
    add_line(&text, "In all", statement);
    buffer_format(&text, "\nTo print it, or to download it by job:\n%s",
                  site_link(c, "/usage/statement?group=%s&month=%s", url_encode(c, group), j_text(statement, "month")));
    return message_leads(
        c, team_id, text_format(c, "Statement of %s for %s", group, clock_format(c, begins_at, "%B %Y")), text.data);
}

/* One group in each round. */
static bool mail_next(struct ctx *c, void *unused)
{
    int64_t begins_at, team_id;
    struct selection month;
    const char *group;
    bool is_final;

    if (!db_run(c, "INSERT OR IGNORE INTO statement_month (begins_at) VALUES (unixepoch('now', 'start of month'))",
                IN())
        || !db_one(c,
                   "SELECT begins_at, team.id, name FROM statement_month LEFT JOIN team ON team.id > last_team_id"
                   " AND gid IS NOT NULL AND :is_mailed WHERE NOT is_sent ORDER BY begins_at, team.id LIMIT 1",
                   IN(statement_config.is_mailed), OUT(&begins_at, &team_id, &group))
        || !month_of(c, begins_at, &month) || !is_read_in_full(c, &month, &is_final))
        return recover_from(c, E_NOT_FOUND);
    if (!is_final)
        return true;
    if (!team_id)
        return db_run(c, "UPDATE statement_month SET is_sent = 1 WHERE begins_at = ?", IN(begins_at));
    if (!tx_begin(c) || !tx_end(c, mail_statement(c, begins_at, team_id, group)))
        return false;
    worker_wake(&statement_mailer);
    return true;
}

struct worker statement_mailer = WORKER(.round = mail_next, .period_ms = 10000);
