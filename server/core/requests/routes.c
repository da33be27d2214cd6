#include "server/core/requests/requests.h"

#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/core/http/throttle.h"
#include "server/core/requests/lists.h"

static const struct throttle comments = {"comments by", 30, HOUR}, new_requests = {"requests by", 60, HOUR};

static bool find_visible(struct ctx *c, struct request *r, struct request_row *request)
{
    int64_t id;

    return path_int(r, "id", &id)
        && (db_one(c, "SELECT 1 FROM visible_request WHERE id = ?", IN(id), OUT())
            || not_found(c, "There is no such request."))
        && requests_get(c, id, request);
}

/* For a request that the actor can see: whoever is neither an admin nor its owner leads its group. */
static bool is_decider(const struct ctx *c, const struct request_row *request)
{
    return c->actor.is_admin || (request->person_id != c->actor.id && requests_is_for_leads(request));
}

/* Once a request has failed, what becomes of it is for admins. */
static bool find_to_decide(struct ctx *c, struct request *r, struct request_row *request)
{
    return find_visible(c, r, request)
        && ((is_decider(c, request) && (c->actor.is_admin || !text_equal(request->state, "failed")))
            || fail(c, E_FORBIDDEN,
                    request->person_id == c->actor.id ? "You cannot decide your own request."
                                                      : "Only an admin can decide this request."));
}

static json_t *describe_steps(struct ctx *c, const struct request_row *request, const char *error)
{
    json_t *steps = j_array(c);

    for (int64_t i = 0; text_has_word("approved applied failed", request->state) && request->kind->steps[i].run; i++) {
        bool is_current = i == request->steps_done;
        const char *state = i < request->steps_done || text_equal(request->state, "applied") ? "done"
                          : !is_current                                                      ? "waiting"
                          : text_equal(request->state, "failed")                             ? "failed"
                          : error                                                            ? "retrying"
                                                                                             : "running";

        /* The cause speaks of the cluster's insides, which only an admin can mend. */
        j_push(steps, OBJECT(c, {"title", J(request->kind->steps[i].title)}, {"state", J(state)},
                             {"cause", J(is_current && c->actor.is_admin ? error : NULL)}));
    }
    return steps;
}

static bool describe(struct ctx *c, struct request *r, const struct request_row *request)
{
    json_t *value, *thread;
    struct task_status task;
    bool may_approve;

    if (!people_may_decide_for(c, request->person_id, &may_approve)
        || !db_row(c,
                   "SELECT id, kind, state, summary, user, \"group\", created_at, decided_at, reason,"
                   " details AS details_json, full_name, email, coalesce((SELECT username FROM person"
                   " WHERE person.id = decider_id), iif(decided_at, 'site policy', NULL)) AS decided_by"
                   " FROM visible_request WHERE id = ?",
                   IN(request->id), &value)
        || !db_rows(c,
                    "SELECT username AS author, text, comment.created_at FROM comment"
                    " JOIN person ON person.id = person_id WHERE request_id = ? ORDER BY comment.id",
                    IN(request->id), &thread)
        || !task_status(c, requests_task(request), request->id, &task))
        return false;
    /* An applicant has agreed to nothing with the leads of a group that only an admin can let them into. */
    bool is_private = text_equal(request->kind->name, "access") && !requests_is_for_leads(request);
    if (is_private && !c->actor.is_admin && request->person_id != c->actor.id)
        json_array_clear(thread);
    j_set(r->view, "is_read_by_leads", (bool)(request->team_id && !is_private));
    j_set(r->view, "is_private", is_private);
    j_set(value, "comments", thread);
    j_set(value, "steps", describe_steps(c, request, task.cause));

    bool is_mine = request->person_id == c->actor.id, is_pending = text_equal(request->state, "pending");
    bool is_revocable =
        text_equal(request->state, "failed") && request->kind->is_revocable && request->kind->is_revocable(request);
    const json_t *last_comment = json_array_get(thread, json_array_size(thread) - 1);
    j_set(r->view, "is_mine", is_mine);
    j_set(r->view, "is_question", request->kind->is_question);
    j_set(r->view, "is_awaiting_answer",
          (bool)(last_comment && !text_equal(j_text(last_comment, "author"), j_text(value, "user"))));
    j_set(r->view, "can_comment", (bool)(is_mine || is_decider(c, request)));
    j_set(r->view, "is_for_leads", requests_is_for_leads(request));
    j_set(r->view, "can_approve", (bool)(is_decider(c, request) && is_pending && may_approve));
    j_set(r->view, "can_reject", (bool)(is_pending ? is_decider(c, request) : c->actor.is_admin && is_revocable));
    j_set(r->view, "can_retry", (bool)(c->actor.is_admin && task.cause));
    j_set(r->view, "can_withdraw", (bool)(is_mine && is_pending));
    return reply_value(r, value);
}

static bool show_request(struct ctx *c, struct request *r)
{
    struct request_row request;

    return find_visible(c, r, &request) && describe(c, r, &request)
        && (!request.kind->show || request.kind->show(c, r, &request));
}

static bool reply_changed(struct ctx *c, struct request *r, const struct request_row *request, const char *notice)
{
    return describe(c, r, request) && reply_done(r, requests_path(c, request), notice);
}

bool requests_create(struct ctx *c, struct request *r, const struct request_kind *kind)
{
    struct request_row request = {.kind = kind, .person_id = c->actor.id, .details = j_object(c)};

    return throttle_spend(c, &new_requests, c->actor.name)
        && input_lines(r, "reason", REQUIRED, MAX_COMMENT_CHARACTERS, &request.reason) && kind->read(c, r, &request)
        && tx_begin(c) && tx_end(c, requests_open(c, &request)) && describe(c, r, &request)
        && reply_created(r, r->value, requests_path(c, &request),
                         request.is_repeat ? "You had asked for this already. It is still waiting."
                         : !text_equal(request.state, "pending") ? "Approved at once, by site policy."
                         : requests_is_for_leads(&request)       ? "Your request is with the group's leads."
                                                                 : "Your request is with the admins.");
}

static bool create_request(struct ctx *c, struct request *r)
{
    const struct request_kind *kind;
    const char *name;

    return input_line(r, "kind", REQUIRED, 30, &name)
        && (((kind = requests_kind_named(name)) && kind->read)
            || fail_field(c, "kind", "A request cannot be of the kind %s.", name))
        && requests_create(c, r, kind);
}

static bool approve(struct ctx *c, struct request *r)
{
    struct request_row request;
    const char *comment;

    return input_lines(r, "comment", OPTIONAL, MAX_COMMENT_CHARACTERS, &comment) && tx_begin(c)
        && tx_end(c, find_to_decide(c, r, &request) && requests_approve(c, r, &request, comment))
        && reply_changed(c, r, &request, request.kind->is_question ? "Closed." : "Approved.");
}

static bool reject(struct ctx *c, struct request *r)
{
    struct request_row request;
    const char *comment;

    return input_lines(r, "comment", OPTIONAL, MAX_COMMENT_CHARACTERS, &comment) && tx_begin(c)
        && tx_end(c, find_to_decide(c, r, &request) && requests_reject(c, &request, comment))
        && reply_changed(c, r, &request, "Rejected. They have been told by email.");
}

static bool require_owner(struct ctx *c, const struct request_row *request, const char *refusal)
{
    return request->person_id == c->actor.id || fail(c, E_FORBIDDEN, "%s", refusal);
}

static bool withdraw(struct ctx *c, struct request *r)
{
    struct request_row request;
    const char *comment;

    return input_lines(r, "comment", OPTIONAL, MAX_COMMENT_CHARACTERS, &comment) && tx_begin(c)
        && tx_end(c, find_visible(c, r, &request)
                         && require_owner(c, &request, "Only whoever made a request can withdraw it.")
                         && requests_withdraw(c, &request, comment))
        && reply_changed(c, r, &request, request.kind->is_question ? "Closed." : "Your request is withdrawn.");
}

static bool comment(struct ctx *c, struct request *r)
{
    struct request_row request;
    const char *text;

    return find_visible(c, r, &request)
        && (c->actor.is_admin
            || ((is_decider(c, &request)
                 || require_owner(c, &request,
                                  "Only whoever made a request, and those who decide it, can write on it."))
                && throttle_spend(c, &comments, c->actor.name)))
        && input_lines(r, "comment", REQUIRED, MAX_COMMENT_CHARACTERS, &text) && tx_begin(c)
        && tx_end(c, requests_comment(c, &request, text)) && reply_changed(c, r, &request, "Your comment is sent.");
}

static bool retry_task(struct ctx *c, struct request *r, struct request_row *request)
{
    struct task_status task;

    if (!find_visible(c, r, request) || !task_status(c, requests_task(request), request->id, &task))
        return false;
    if (!task.id)
        return fail(c, E_CONFLICT, "This request is %s: there is nothing to retry.", request->state);
    return task_retry(c, task.id) && requests_get(c, request->id, request);
}

static bool retry(struct ctx *c, struct request *r)
{
    struct request_row request;

    return tx_begin(c) && tx_end(c, retry_task(c, r, &request)) && reply_changed(c, r, &request, "Trying again.");
}

const struct scope requests_scope = {"requests", "Make, answer and withdraw requests", .is_admins_right = true};

static const struct route routes[] = {
    {GET, "/inbox", ADMIN, show_inbox, "requests/inbox", .menu = "Inbox", .is_menu_first = true,
     .badge = count_waiting},
    {POST, "/inbox/approve", ADMIN, approve_several, .form = "/inbox", .scope = &admin_scope},
    {POST, "/inbox/reject", ADMIN, reject_several, .form = "/inbox", .scope = &admin_scope},
    {GET, "/requests", APPLICANT, list_requests, "requests/index", .menu = "Requests", .menu_group = MENU_TEAM},
    {POST, "/requests", SIGNED_IN, create_request, .scope = &requests_scope, .pool = WAITS},
    {GET, "/requests/:id", APPLICANT, show_request, "requests/show"},
    {POST, "/requests/:id/comments", APPLICANT, comment, .form = "/requests/:id", .scope = &requests_scope},
    {POST, "/requests/:id/withdraw", APPLICANT, withdraw, .form = "/requests/:id", .scope = &requests_scope},
    {POST, "/requests/:id/approve", SIGNED_IN, approve, .form = "/requests/:id", .scope = &requests_scope},
    {POST, "/requests/:id/reject", SIGNED_IN, reject, .form = "/requests/:id", .scope = &requests_scope},
    {POST, "/requests/:id/retry", ADMIN, retry, .form = "/requests/:id", .scope = &admin_scope},
    {0},
};

const struct feature requests_feature = {
    .routes = routes,
    .tasks = TASKS(&apply_request_task),
    .scopes = SCOPES(&requests_scope),
    .person_changed = requests_follow_person,
    .restored = requests_follow_restore,
};
