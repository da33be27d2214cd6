#include "server/features/usage/selection.h"

#include "base/clock.h"
#include "db/db.h"
#include "server/core/mirror/history.h"
#include "server/core/mirror/mirror.h"

enum { DEFAULT_DAYS = 30, MAX_YEARS = 100 };

struct selection select_scope(struct ctx *c, const char *scope, int64_t from, int64_t to)
{
    json_t *scopes = j_array(c);
    bool is_cluster = text_equal(scope, WHOLE_CLUSTER);

    j_push(scopes, scope);
    return (struct selection){is_cluster ? "" : scope, j_array(c), j_dump(c, scopes), is_cluster, from, to};
}

/* An admin may also name an account that the portal does not manage. */
static bool check_group(struct ctx *c, const char *group, json_t *groups)
{
    bool is_known;

    if (j_includes(groups, group))
        return true;
    if (!db_one(
            c,
            "SELECT :admin AND :group <> :whole_cluster AND (EXISTS (SELECT 1 FROM mirror.usage_day"
            " WHERE scope = :group) OR EXISTS (SELECT 1 FROM mirror.job INDEXED BY job_live_by_account WHERE NOT is_over"
            " AND account = :group) OR EXISTS (SELECT 1 FROM team WHERE name = :group))",
            IN(group, NAMED(whole_cluster, WHOLE_CLUSTER)), OUT(&is_known)))
        return false;
    j_push(groups, group);
    return is_known || fail(c, E_NOT_FOUND, "There is no such group among those that you can see.");
}

bool select_group(struct ctx *c, struct request *r, struct selection *selection)
{
    const char *group;
    json_t *groups;

    if (!input_line(r, "group", OPTIONAL, 100, &group)
        || !db_column(c,
                      "SELECT name FROM team WHERE gid IS NOT NULL AND (:admin OR id IN my_team)"
                      " ORDER BY id IN led_team DESC, id IN my_team DESC, name",
                      IN(), &groups)
        || (*group && !check_group(c, group, groups)))
        return false;
    *selection = select_scope(c, *group ? group : WHOLE_CLUSTER, 0, 0);
    selection->groups = groups;
    if (!*group && !c->actor.is_admin) {
        selection->is_cluster = false;
        selection->scopes = j_dump(c, groups);
    }
    return true;
}

bool select_led_group(struct ctx *c, struct request *r, const char **group, int64_t *team_id)
{
    bool is_lead;

    return input_line(r, "group", REQUIRED, 100, group)
        && (db_one(
                c,
                "SELECT id, :admin OR id IN led_team FROM team WHERE name = ? AND gid IS NOT NULL AND (:admin OR id IN my_team)",
                IN(*group), OUT(team_id, &is_lead))
            || not_found(c, "There is no such group among those that you can see."))
        && (is_lead || fail(c, E_FORBIDDEN, "Only a lead of %s, or an admin, can do that.", *group));
}

bool selection_is_usual(const struct selection *selection)
{
    return selection->to == (clock_now() / DAY + 1) * DAY && selection->from == selection->to - DEFAULT_DAYS * DAY;
}

bool select_period(struct ctx *c, struct request *r, struct selection *selection)
{
    selection->to = (clock_now() / DAY + 1) * DAY;
    if (!input_bound(r, "to", true, &selection->to))
        return false;

    int64_t first_day = (selection->to - 1) / DAY + 1 - DEFAULT_DAYS;
    selection->from = first_day > 0 ? first_day * DAY : 0;
    if (!input_bound(r, "from", false, &selection->from))
        return false;
    if (selection->from >= selection->to && r->is_api)
        return fail_field(c, "from", "The period must begin before it ends.");
    if (selection->from >= selection->to) { /* a page turns them round, and says so */
        int64_t last_day = selection->from / DAY;
        selection->from = (selection->to - 1) / DAY * DAY;
        selection->to = (last_day + 1) * DAY;
        j_set(r->view, "is_reversed", YES);
    }
    return selection->to - selection->from <= DAY * 366 * MAX_YEARS
        || fail_field(c, "to", "A period can be at most %d years long.", MAX_YEARS);
}

void select_whole_days(struct selection *selection)
{
    selection->from = selection->from / DAY * DAY;
    selection->to = (selection->to + DAY - 1) / DAY * DAY;
}

json_t *selection_choices(struct ctx *c, const struct selection *selection)
{
    json_t *choices = j_array(c), *name;
    size_t i;

    json_array_foreach (selection->groups, i, name)
        j_push(choices,
               OBJECT(c, {"name", J(name)}, {"is_chosen", J(text_equal(json_string_value(name), selection->group))}));
    return choices;
}

bool selection_has_sample(struct ctx *c, const struct selection *selection, bool *has_sample)
{
    return db_one(c, "SELECT sample_until > ? FROM mirror.usage_state", IN(selection->from), OUT(has_sample));
}

static json_t *presets(struct ctx *c, const struct selection *selection)
{
    static const struct {
        const char *label;
        int64_t days;
    } lengths[] = {{"7 days", 7}, {"30 days", 30}, {"90 days", 90}, {"1 year", 365}};
    int64_t tomorrow = (clock_now() / DAY + 1) * DAY;
    json_t *links = j_array(c);

    for (size_t i = 0; i < COUNT(lengths); i++) {
        int64_t from = tomorrow - lengths[i].days * DAY;

        j_push(links, OBJECT(c, {"label", J(lengths[i].label)}, {"date", J(clock_format(c, from, "%F"))},
                             {"is_current", J((bool)(selection->from == from && selection->to == tomorrow))}));
    }
    return links;
}

bool selection_show(struct ctx *c, struct request *r, const struct selection *selection, const char *tab, json_t *value)
{
    const char *only_group = json_array_size(selection->groups) == 1 && !selection->is_cluster
                               ? json_string_value(json_array_get(selection->groups, 0))
                               : NULL;
    bool has_sample;

    if (!selection_has_sample(c, selection, &has_sample))
        return false;
    j_set(value, "group", *selection->group ? selection->group : NULL);
    j_set(value, "from", clock_rfc3339(c, selection->from));
    j_set(value, "to", clock_rfc3339(c, selection->to));
    j_set(value, "has_sample", has_sample);
    j_set(r->view, "tab", tab);
    j_set(r->view, "whose", *selection->group ? selection->group : only_group);
    j_set(r->view, "is_cluster", selection->is_cluster);
    j_set(r->view, "has_choice", (bool)(c->actor.is_admin || json_array_size(selection->groups) > 1));
    j_set(r->view, "choices", selection_choices(c, selection));
    j_set(r->view, "first_date", clock_format(c, selection->from, "%F"));
    j_set(r->view, "last_date", clock_format(c, selection->to - 1, "%F"));
    j_set(r->view, "presets", presets(c, selection));
    j_set(r->view, "query",
          text_format(c, "group=%s&from=%s&to=%s", url_encode(c, selection->group),
                      url_encode(c, j_text(value, "from")), url_encode(c, j_text(value, "to"))));
    return mirror_show_contact(c, r);
}

void selection_name_parts(const struct selection *selection, json_t *value)
{
    j_set(value, selection->is_cluster ? "groups" : "members", j_get(value, "parts"));
    json_object_del(value, "parts");
}
