/* The request to move the end date of one's account, or of a group that one leads. */
#include "server/features/lifecycle/handlers.h"

#include "db/db.h"
#include "server/core/accounts/members.h"
#include "server/core/accounts/people.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/core/requests/requests.h"
#include "server/features/lifecycle/expiry.h"
#include "server/features/lifecycle/lifecycle.h"

static const char *title_of(struct ctx *c, const struct request_row *request, const char *username)
{
    return request->team_id ? text_format(c, "group %s", j_text(request->details, "group"))
                            : text_format(c, "account %s", username);
}

static bool find_end(struct ctx *c, const struct request_row *request, int64_t *ends_at)
{
    return db_one(c, "SELECT ends_at FROM term WHERE person_id = :person_id OR team_id = :team_id",
                  IN(NAMED(person_id, request->team_id ? 0 : request->person_id), request->team_id), OUT(ends_at))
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
        return fail_field(c, "until", "Choose a day after the present end, %s.", expiry_day(c, ends_at));
    request->summary =
        text_format(c, "Renew the %s until %s", title_of(c, request, c->actor.name), expiry_day(c, until));
    j_set(request->details, "until", clock_rfc3339(c, until));
    j_set(request->details, "former_end", clock_rfc3339(c, ends_at));
    return true;
}

static bool opened(struct ctx *c, const struct request_row *request, bool *is_approved)
{
    int64_t count;

    return db_one(c,
                  "SELECT count(*) FROM request WHERE kind = 'renewal' AND state = 'pending' AND iif(:team_id,"
                  " team_id = :team_id, team_id IS NULL AND person_id = :person_id)",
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
                    expiry_day(c, ends_at)))
        && (request->team_id ? expiry_set_for_group(c, request->team_id, until)
                             : expiry_set_for_account(c, request->person_id, until));
}

static bool await_slurm(struct ctx *c, const struct request_row *request)
{
    struct task_status task;

    if (!(request->team_id ? task_status(c, &block_group_task, request->team_id, &task)
                           : task_status(c, &block_person_task, request->person_id, &task)))
        return false;
    return !task.id || fail(c, E_UNAVAILABLE, "The block in Slurm has not been lifted yet. See Tasks.");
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
    return message_person(c, person.id, "Your renewal was approved",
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
