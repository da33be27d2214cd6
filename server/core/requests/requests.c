#include "server/core/requests/requests.h"

#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/groups.h"
#include "server/core/accounts/people.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"

const struct request_kind *requests_kind_named(const char *name)
{
    for (const struct feature *const *feature = features; *feature; feature++)
        for (const struct request_kind *const *kind = (*feature)->request_kinds; kind && *kind; kind++)
            if (text_equal((*kind)->name, name))
                return *kind;
    return NULL;
}

const struct task_kind *requests_task(const struct request_row *request)
{
    return request->kind->task ? request->kind->task : &apply_request_task;
}

bool requests_get(struct ctx *c, int64_t id, struct request_row *request)
{
    const char *kind, *details;

    request->id = id;
    return db_one(c,
                  "SELECT kind, person_id, team_id, state, summary, reason, details, steps_done FROM request"
                  " WHERE id = ?",
                  IN(id),
                  OUT(&kind, &request->person_id, &request->team_id, &request->state, &request->summary,
                      &request->reason, &details, &request->steps_done))
        && ((request->kind = requests_kind_named(kind))
            || fail(c, E_INTERNAL, "No feature knows requests of the kind %s.", kind))
        && j_parse(c, bytes_of(details), &request->details);
}

bool requests_is_for_leads(const struct request_row *request)
{
    return request->team_id && request->kind->is_for_leads && request->kind->is_for_leads(request);
}

char *requests_path(struct ctx *c, const struct request_row *request)
{
    return text_format(c, "/requests/%" PRId64, request->id);
}

static bool record(struct ctx *c, const struct request_row *request, const char *event, const char *comment)
{
    struct person asker;

    return people_get(c, request->person_id, &asker)
        && audit(
               c, text_format(c, "request.%s", event), text_format(c, "request %" PRId64, request->id),
               text_format(c, "%s, asked by %s%s%s", request->summary, asker.username, *comment ? ": " : "", comment));
}

static const char *letter(struct ctx *c, const struct request_row *request, const char *news, const char *quote)
{
    return text_format(c, "%s\n\n%s%s%s\n%s", news, quote, *quote ? "\n\n" : "", request->summary,
                       site_link(c, "%s", requests_path(c, request)));
}

/* Moves a request on from one of the states in `from`. */
static bool move(struct ctx *c, struct request_row *request, const char *from, const char *to, const char *comment)
{
    if (!text_has_word(from, request->state))
        return fail(c, E_CONFLICT, "This request is already %s.", request->state);
    request->state = to;
    return db_run(c, "UPDATE request SET state = :to WHERE id = :id", IN(to, request->id))
        && record(c, request, to, comment);
}

static bool add_comment(struct ctx *c, const struct request_row *request, const char *text)
{
    return !*text
        || db_run(c, "INSERT INTO comment (request_id, person_id, text, created_at) VALUES (:id, :me, :text, :now)",
                  IN(request->id, text));
}

static bool decide(struct ctx *c, struct request_row *request, const char *from, const char *to, const char *comment)
{
    return move(c, request, from, to, text_equal(to, "rejected") ? comment : "") && add_comment(c, request, comment)
        && db_run(c, "UPDATE request SET decider_id = nullif(:me, 0), decided_at = :now WHERE id = ?", IN(request->id));
}

static bool approve_by_policy(struct ctx *c, struct request_row *request)
{
    struct actor asker = c->actor;

    c->actor = (struct actor){.name = "(site policy)"};
    bool ok = requests_approve(c, NULL, request, "");
    c->actor = asker;
    return ok;
}

static bool mail_deciders(struct ctx *c, const struct request_row *request, const char *subject, const char *text)
{
    return requests_is_for_leads(request) ? message_leads(c, request->team_id, subject, text)
                                          : message_admins(c, subject, text);
}

/* An admin who makes a request for someone else goes on to approve it. */
static bool tell_deciders(struct ctx *c, const struct request_row *request)
{
    return (c->actor.is_admin && c->actor.id != request->person_id)
        || mail_deciders(c, request, text_format(c, "New request: %s", request->summary),
                         letter(c, request,
                                request->kind->is_question ? "A question is waiting for an answer."
                                                           : "A request is waiting for a decision.",
                                request->reason));
}

bool requests_open(struct ctx *c, struct request_row *request)
{
    bool is_approved = false;

    request->state = "pending";
    /* A kind may have kept only some of the details. */
    request->is_repeat = db_one(
        c,
        "SELECT id FROM request WHERE person_id = :person_id AND state = 'pending' AND kind = :name"
        " AND summary = :summary AND reason = :reason AND json_patch(:details,"
        " details) = json_patch(:details, :details)",
        IN(request->person_id, request->kind->name, request->summary, request->reason, j_dump(c, request->details)),
        OUT(&request->id));
    if (request->is_repeat || !recover_from(c, E_NOT_FOUND))
        return request->is_repeat;
    return db_one(c,
                  "INSERT INTO request (kind, person_id, team_id, state, summary, reason, details, created_at)"
                  " VALUES (:name, :person_id, nullif(:team_id, 0), 'pending', :summary, :reason, :details, :now)"
                  " RETURNING id",
                  IN(request->kind->name, request->person_id, request->team_id, request->summary, request->reason,
                     j_dump(c, request->details)),
                  OUT(&request->id))
        && record(c, request, "opened", "")
        && (!request->kind->opened || request->kind->opened(c, request, &is_approved))
        && (is_approved ? approve_by_policy(c, request) : tell_deciders(c, request));
}

bool requests_approve(struct ctx *c, struct request *r, struct request_row *request, const char *comment)
{
    /* The kind writes when the effect is real, so a bare approval needs no mail of its own. */
    return people_check_may_decide_for(c, request->person_id) && decide(c, request, "pending", "approved", comment)
        && (!request->kind->approved || request->kind->approved(c, r, request))
        && db_run(c,
                  "UPDATE request SET team_id = nullif(:team_id, 0), summary = :summary, details = :details"
                  " WHERE id = :id",
                  IN(request->team_id, request->summary, j_dump(c, request->details), request->id))
        && task_add(c, requests_task(request), request->id)
        && (!*comment || request->kind->is_question
            || message_person(c, request->person_id, "Your request was approved",
                              letter(c, request, "Your request was approved, and is being carried out.", comment)));
}

static bool take_back_approval(struct ctx *c, const struct request_row *request)
{
    if (!request->kind->is_revocable || !request->kind->is_revocable(request))
        return fail(c, E_CONFLICT,
                    "Part of this request has been carried out, so it cannot be rejected. Mend the cause and retry.");
    return (!request->kind->revoked || request->kind->revoked(c, request))
        && task_remove(c, requests_task(request), request->id);
}

bool requests_reject(struct ctx *c, struct request_row *request, const char *comment)
{
    return (!text_equal(request->state, "failed") || take_back_approval(c, request))
        && decide(c, request, "pending failed", "rejected", comment)
        && message_person(c, request->person_id, "Your request was rejected",
                          letter(c, request, "Your request was rejected.", comment));
}

bool requests_withdraw(struct ctx *c, struct request_row *request, const char *comment)
{
    return move(c, request, "pending", "withdrawn", comment) && add_comment(c, request, comment);
}

bool requests_cancel(struct ctx *c, const struct request_row *request)
{
    if (!text_has_word("pending approved failed", request->state))
        return fail(c, E_CONFLICT, "It is too late: this request is %s.", request->state);
    return db_run(c, "UPDATE request SET state = 'withdrawn' WHERE id = ?", IN(request->id))
        && task_remove(c, requests_task(request), request->id);
}

bool requests_save_details(struct ctx *c, const struct request_row *request)
{
    return db_run(c, "UPDATE request SET details = :details WHERE id = :id",
                  IN(j_dump(c, request->details), request->id));
}

bool requests_start_over(struct ctx *c, int64_t id)
{
    return db_run(c, "UPDATE request SET steps_done = 0 WHERE id = ?", IN(id));
}

bool requests_follow_person(struct ctx *c, int64_t person_id, enum person_change change)
{
    struct request_row request;
    json_t *ids, *id;
    size_t i;

    if (change != ACCOUNT_CLOSED)
        return true;
    if (!db_column(c, "SELECT id FROM request WHERE person_id = ? AND state = 'pending'", IN(person_id), &ids))
        return false;
    json_array_foreach (ids, i, id)
        if (!requests_get(c, json_integer_value(id), &request) || !requests_withdraw(c, &request, ""))
            return false;
    return true;
}

bool requests_follow_restore(struct ctx *c)
{
    json_t *ids, *id;
    size_t i;

    if (!db_column(c, "SELECT id FROM request WHERE state = 'failed'", IN(), &ids))
        return false;
    json_array_foreach (ids, i, id)
        if (!task_stop(c, &apply_request_task, json_integer_value(id), "A restore stopped this."))
            return false;
    return true;
}

bool requests_comment(struct ctx *c, const struct request_row *request, const char *text)
{
    const char *message =
        letter(c, request, text_format(c, "%s wrote this. To answer, open the link below.", c->actor.name), text);

    return add_comment(c, request, text) && record(c, request, "commented", "")
        && (c->actor.id == request->person_id
                ? mail_deciders(c, request, text_format(c, "New comment: %s", request->summary), message)
                : message_person(c, request->person_id,
                                 request->kind->is_question ? "An answer to your question"
                                                            : "A question about your request",
                                 message));
}

bool requests_apply(struct ctx *c, int64_t id)
{
    struct request_row request;

    if (!requests_get(c, id, &request))
        return false;
    if (!text_equal(request.state, "approved"))
        return true;
    for (const struct request_step *step = &request.kind->steps[request.steps_done]; step->run; step++)
        if (!step->run(c, &request)
            || !db_run(c, "UPDATE request SET steps_done = steps_done + 1 WHERE id = ?", IN(id)))
            return false;
    return tx_begin(c) && tx_end(c, move(c, &request, "approved", "applied", "") && request.kind->applied(c, &request));
}

bool requests_mark_failed(struct ctx *c, int64_t id, const char *cause)
{
    struct request_row request;

    return requests_get(c, id, &request) && move(c, &request, "approved", "failed", "")
        && message_admins(c, text_format(c, "Failed: %s", request.summary),
                          letter(c, &request, "An approved request could not be carried out.", cause));
}

bool requests_mark_retried(struct ctx *c, int64_t id)
{
    struct request_row request;

    return requests_get(c, id, &request)
        && (!text_equal(request.state, "failed") || move(c, &request, "failed", "approved", ""));
}

const struct task_kind apply_request_task = REQUEST_TASK("apply_request", &cluster_lane);
