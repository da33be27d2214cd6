#include "server/features/fairshare/boosts.h"

#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/groups.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/features/fairshare/limits.h"
#include "server/features/fairshare/standing.h"

enum { LEAST_BOOST_FACTOR = 2, MOST_BOOST_FACTOR = 10 };

static int64_t usual_factor, longest_seconds;

static bool read_boost_factor(struct ctx *c, const char *value, void *target)
{
    int64_t *factor = target;

    return (text_to_int(value, factor) && *factor >= LEAST_BOOST_FACTOR && *factor <= MOST_BOOST_FACTOR)
        || fail(c, E_INVALID, "must be a whole number from %d to %d", LEAST_BOOST_FACTOR, MOST_BOOST_FACTOR);
}

const struct setting boost_settings[] = {
    {"fairshare", "boost_factor", read_boost_factor, &usual_factor, "2"},
    {"fairshare", "longest_boost", setting_duration, &longest_seconds, "90d"},
    {0},
};

static const char *in_words(struct ctx *c, int64_t time)
{
    return clock_format(c, time, "%-d %b %Y, %H:%M UTC");
}

bool boosts_of(struct ctx *c, int64_t team_id, json_t **boosts)
{
    return db_rows(c,
                   "SELECT id, factor, ends_at FROM boost WHERE team_id = ? AND NOT is_over AND (SELECT state"
                   " FROM request WHERE request.id = boost.id) = 'applied' ORDER BY ends_at",
                   IN(team_id), boosts);
}

static bool close_boost(struct ctx *c, int64_t id, const char **group)
{
    int64_t team_id, person_id;
    bool was_in_force;

    return (db_one(c,
                   "UPDATE boost SET is_over = 1, ends_at = min(ends_at, :now) WHERE id = ? AND NOT is_over"
                   " RETURNING team_id, (SELECT name FROM team WHERE team.id = boost.team_id),"
                   " (SELECT person_id FROM request WHERE request.id = boost.id),"
                   " (SELECT state = 'applied' FROM request WHERE request.id = boost.id)",
                   IN(id), OUT(&team_id, group, &person_id, &was_in_force))
            || not_found(c, "There is no such boost, or it has ended."))
        && audit(c, "group.boost_ended", *group, text_format(c, "request %" PRId64, id))
        && task_add(c, &sync_limits_task, team_id)
        && (!was_in_force
            || message_person(c, person_id, text_format(c, "The boost for %s has ended", *group),
                              text_format(c, "The boost for %s has ended, and the shares that it added go back.\n\n%s",
                                          *group, site_link(c, "/fairshare/groups/%s", *group))));
}

static bool end_due(struct ctx *c, void *unused)
{
    const char *group;
    json_t *due, *id;
    size_t i;

    if (!db_column(c, "SELECT id FROM boost WHERE NOT is_over AND ends_at <= :now", IN(), &due))
        return false;
    json_array_foreach (due, i, id)
        if (!(tx_begin(c) && tx_end(c, close_boost(c, json_integer_value(id), &group)))
            && !recover_from(c, E_NOT_FOUND))
            return false;
    return true;
}

struct worker boost_ender = WORKER(.round = end_due, .period_ms = 1000);

bool end_boost(struct ctx *c, struct request *r)
{
    const char *group;
    int64_t id;

    return path_int(r, "id", &id) && tx_begin(c) && tx_end(c, close_boost(c, id, &group))
        && reply_done(r, text_format(c, "/fairshare/groups/%s/limits", group), "The boost has ended.");
}

static bool no_shares(struct ctx *c, const char *group)
{
    return fail(c, E_CONFLICT, "%s has no shares of its own in Slurm, so there are none to raise.", group);
}

static bool read_group(struct ctx *c, struct request *r, struct request_row *request, const char **group)
{
    bool may_ask, has_no_shares;
    struct reading reading;

    if (!input_line(r, "group", REQUIRED, 100, group) || !standing_reading(c, &reading))
        return false;
    if (!groups_named(c, *group, &request->team_id))
        return invalid_if_not_found(c, "group");
    return db_one(c,
                  "SELECT name, (:admin OR team.id IN led_team), shares < 1 FROM team"
                  " LEFT JOIN mirror.share ON account = name AND username = '' WHERE team.id = ?",
                  IN(request->team_id), OUT(group, &may_ask, &has_no_shares))
        && (may_ask || fail(c, E_FORBIDDEN, "Only a lead of %s can ask for a boost.", *group))
        && (!reading.is_off || fail(c, E_CONFLICT, "Fair-share is turned off here, so a boost would change nothing."))
        && (!has_no_shares || no_shares(c, *group));
}

static bool read_request(struct ctx *c, struct request *r, struct request_row *request)
{
    int64_t factor = usual_factor, longest = longest_seconds, until;
    const char *group;

    if (!read_group(c, r, request, &group) || !input_future(r, "until", &until) || !input_int(r, "factor", &factor))
        return false;
    if (!until)
        return fail_field(c, "until", "Say until when you need it.");
    if (until / DAY > (clock_now() + longest) / DAY)
        return fail_field(c, "until", "A boost lasts at most %s.", clock_duration(c, longest));
    if (factor < LEAST_BOOST_FACTOR || factor > MOST_BOOST_FACTOR)
        return fail_field(c, "factor", "Ask for %d to %d times the shares.", LEAST_BOOST_FACTOR, MOST_BOOST_FACTOR);
    request->details = OBJECT(c, {"group", J(group)}, {"factor", J(factor)}, {"until", J(clock_rfc3339(c, until))});
    request->summary = text_format(c, "%" PRId64 " times the shares for %s until %s", factor, group,
                                   clock_format(c, until, "%-d %b %Y"));
    return true;
}

static bool show(struct ctx *c, struct request *r, const struct request_row *request)
{
    json_t *groups = j_array(c), *group, *boosts;

    if (!standing_of_group(c, j_text(request->details, "group"), &group)
        || !db_rows(c, "SELECT id, factor, ends_at, is_over FROM boost WHERE team_id = ? ORDER BY id DESC LIMIT 5",
                    IN(request->team_id), &boosts))
        return false;
    if (group)
        j_push(groups, group);
    standing_add_words(c, groups);
    j_set(r->view, "standing", groups);
    j_set(r->view, "boosts", boosts);
    return true;
}

static bool check_in_time(struct ctx *c, const struct request_row *request, int64_t *until)
{
    return (clock_parse(or_empty(j_text(request->details, "until")), until) && *until > clock_now())
        || fail(c, E_CONFLICT, "The deadline of this boost has passed.");
}

static bool approved(struct ctx *c, struct request *r, struct request_row *request)
{
    int64_t until;

    return check_in_time(c, request, &until) && (request->team_id || fail(c, E_CONFLICT, "The group has gone."))
        && db_run(c, "INSERT INTO boost (id, team_id, factor, ends_at) VALUES (:id, :team_id, :factor, :until)",
                  IN(request->id, request->team_id, j_int(request->details, "factor"), until));
}

static bool raise_shares(struct ctx *c, const struct request_row *request)
{
    json_t *present;
    int64_t until;
    bool is_open;

    return check_in_time(c, request, &until)
        && db_one(c, "SELECT count(*) FROM boost WHERE id = ? AND NOT is_over", IN(request->id), OUT(&is_open))
        && (is_open || fail(c, E_CONFLICT, "This boost was ended before it began."))
        && limits_read(c, request->team_id, &present)
        && (j_int(present, "base_shares") > 0 || no_shares(c, j_text(request->details, "group")))
        && limits_sync(c, request->team_id);
}

static bool is_revocable(const struct request_row *request)
{
    return true;
}

static bool revoked(struct ctx *c, const struct request_row *request)
{
    bool may_be_raised;

    return db_run(c, "DELETE FROM boost WHERE id = ?", IN(request->id))
        && db_one(c, "SELECT count(*) FROM raised_shares WHERE team_id = ?", IN(request->team_id), OUT(&may_be_raised))
        && (!may_be_raised || task_add(c, &sync_limits_task, request->team_id));
}

static bool applied(struct ctx *c, const struct request_row *request)
{
    const char *group = j_text(request->details, "group");
    int64_t until;

    return db_one(c, "SELECT max(ends_at) FROM boost WHERE id = ?", IN(request->id), OUT(&until))
        && message_person(c, request->person_id, text_format(c, "The boost for %s is in force", group),
                          text_format(c,
                                      "%s has %" PRId64
                                      " times its shares until %s. Pending jobs get their new priority "
                                      "within minutes.\n\n%s",
                                      group, j_int(request->details, "factor"), in_words(c, until),
                                      site_link(c, "/fairshare/groups/%s", group)));
}

static const struct request_step steps[] = {{"Raise the group's shares in Slurm", raise_shares}, {0}};

const struct request_kind boost_kind = {"boost",
                                        steps,
                                        .read = read_request,
                                        .show = show,
                                        .approved = approved,
                                        .is_revocable = is_revocable,
                                        .revoked = revoked,
                                        .applied = applied};

bool show_boost_form(struct ctx *c, struct request *r)
{
    json_t *groups;

    if (!db_rows(c, "SELECT name, name = ? AS is_chosen FROM team WHERE (:admin OR team.id IN led_team) ORDER BY name",
                 IN(input_bytes(r, "group").data), &groups))
        return false;
    j_set(r->view, "groups", groups);
    j_set(r->view, "factor", usual_factor);
    j_set(r->view, "longest_seconds", longest_seconds);
    return show_page(c, r);
}

bool ask_for_boost(struct ctx *c, struct request *r)
{
    return requests_create(c, r, &boost_kind);
}
