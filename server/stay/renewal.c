/* The request to move the end date of one's account, or of a group that one leads. */
#include "server/stay/terms.h"

#include "base/clock.h"
#include "db/db.h"
#include "server/groups/members.h"
#include "server/http/site.h"
#include "server/stay/handlers.h"
#include "server/stay/stay.h"

static const char *title_of(struct ctx *c, const struct request_row *request, const char *username)
{
    return request->team_id ? text_format(c, "group %s", j_text(request->details, "group"))
                            : text_format(c, "account %s", username);
}

static bool find_end(struct ctx *c, const struct request_row *request, int64_t *ends_at)
{
    return db_one(c, "SELECT ends_at FROM term WHERE person_id = ? OR team_id = ?",
                  IN(request->team_id ? 0 : request->person_id, request->team_id), OUT(ends_at))
        || (recover_from(c, E_NOT_FOUND)
            && fail(c, E_CONFLICT, "This %s has no end date, so there is nothing to renew.",
                    request->team_id ? "group" : "account"));
}

static bool input_group(struct ctx *c, struct request *r, struct request_row *request)
{
    struct group group;
    const char *name;

    if (!input_line(r, "group", OPTIONAL, 100, &name))
        return false;
    if (!*name)
        return true;
    if (!members_find_managed(c, name, &group))
        return false;
    request->team_id = group.id;
    j_set(request->details, "group", group.name);
    return true;
}

static bool read_request(struct ctx *c, struct request *r, struct request_row *request)
{
    int64_t until, ends_at;

    if (!input_group(c, r, request) || !find_end(c, request, &ends_at) || !input_future(r, "until", &until))
        return false;
    if (until <= ends_at)
        return fail_field(c, "until", "Choose a day after the present end, %s.", term_day(c, ends_at));
    request->summary = text_format(c, "Renew the %s until %s", title_of(c, request, c->actor.name), term_day(c, until));
    j_set(request->details, "until", clock_rfc3339(c, until));
    j_set(request->details, "former_end", clock_rfc3339(c, ends_at));
    return true;
}

static bool opened(struct ctx *c, const struct request_row *request, bool *is_approved)
{
    int64_t count;

    return db_one(c,
                  "SELECT count(*) FROM request WHERE kind = 'renewal' AND state = 'pending'"
                  " AND iif(:team, team_id = :team, team_id IS NULL AND person_id = ?)",
                  IN(request->team_id, request->person_id), OUT(&count))
        && (count == 1 || fail(c, E_CONFLICT, "A renewal has been asked for already, and is waiting for a decision."));
}

static bool approved(struct ctx *c, struct request *r, struct request_row *request)
{
    int64_t until, ends_at;

    if (!clock_parse(j_text(request->details, "until"), &until) || until <= clock_now())
        return fail(c, E_CONFLICT, "The date that they asked for has passed. Reject this, and set one yourself.");
    return find_end(c, request, &ends_at)
        && (until > ends_at
            || fail(c, E_CONFLICT, "The end has been moved to %s meanwhile, which is no earlier.",
                    term_day(c, ends_at)))
        && (request->team_id ? stay_set_group_end(c, request->team_id, until)
                             : stay_set_account_end(c, request->person_id, until));
}

static bool await_slurm(struct ctx *c, const struct request_row *request)
{
    bool is_waiting;

    return db_one(c, "SELECT count(*) FROM task WHERE kind = ? AND subject_id = ?",
                  IN((request->team_id ? &block_group_task : &block_person_task)->name,
                     request->team_id ? request->team_id : request->person_id),
                  OUT(&is_waiting))
        && (!is_waiting || fail(c, E_UNAVAILABLE, "The block in Slurm has not been lifted yet. See Tasks."));
}

static bool applied(struct ctx *c, const struct request_row *request)
{
    struct person person;

    if (!people_get(c, request->person_id, &person))
        return false;
    const char *caveat =
        text_equal(person.state, "suspended")
            ? " Your account stays suspended for another reason, so you cannot sign in or start jobs yet."
            : "";
    return people_mail(c, person.id, "Your renewal was approved",
                       text_format(c, "Your renewal was approved.%s\n\n%s\n%s", caveat, request->summary,
                                   site_link(c, "%s", requests_path(c, request))));
}

static const struct request_step steps[] = {{"Let jobs start until the new date", await_slurm}, {0}};

const struct request_kind renewal_kind = {
    "renewal", steps, .read = read_request, .opened = opened, .approved = approved, .applied = applied,
};

bool show_renewal_form(struct ctx *c, struct request *r)
{
    struct request_row request = {.person_id = c->actor.id, .details = j_object(c)};
    int64_t ends_at = 0;

    if (!input_group(c, r, &request) || !(find_end(c, &request, &ends_at) || recover_from(c, E_CONFLICT)))
        return false;
    j_set(request.details, "ends_at", ends_at ? clock_rfc3339(c, ends_at) : NULL);
    return reply_value(r, request.details);
}

bool ask_to_renew(struct ctx *c, struct request *r)
{
    return requests_create(c, r, &renewal_kind);
}
