#include "server/features/slack/slack.h"

#include "db/db.h"
#include "notify/slack.h"
#include "server/core/http/site.h"
#include "server/core/messages/outbox.h"
#include "server/core/requests/requests.h"

static json_t *buttons(struct ctx *c, const struct request_row *request)
{
    const char *id = text_of_int(c, request->id);
    json_t *row = j_array(c);

    if (slack_app.has_approval_buttons && text_equal(request->state, "pending")) {
        json_t *approve = slack_button(c, "Approve", "approve", id), *reject = slack_button(c, "Reject", "reject", id);

        j_set(approve, "style", "primary");
        j_set(reject, "style", "danger");
        j_push(row, approve);
        j_push(row, reject);
    }
    j_push(row, slack_link_button(c, "Open", site_link(c, "%s", requests_path(c, request))));
    return slack_actions(c, row);
}

static const char *standing(struct ctx *c, const char *state, const char *decider)
{
    if (text_equal(state, "pending"))
        return "Waiting for a decision.";
    if (text_equal(state, "withdrawn"))
        return "Withdrawn.";
    if (text_equal(state, "rejected"))
        return text_format(c, "Rejected by %s.", decider);
    return text_format(c, "Approved by %s, %s.", decider,
                       text_equal(state, "applied")  ? "and done"
                       : text_equal(state, "failed") ? "but a step failed"
                                                     : "and being carried out");
}

/* Makes the request's message say where it stands now, posting it if there is none. */
static bool sync_post(struct ctx *c, int64_t id)
{
    const char *channel_id, *ts, *asker, *decider;
    json_t *blocks = j_array(c), *reply = NULL;
    struct request_row request;

    if (!requests_get(c, id, &request)
        || !db_one(c,
                   "SELECT channel_id, ts, asker.username || ' <' || asker.email || '>', coalesce(decider.username,"
                   " 'site policy') FROM slack_post JOIN request ON request.id = request_id"
                   " JOIN person asker ON asker.id = person_id LEFT JOIN person decider ON decider.id = decider_id"
                   " WHERE request_id = ?",
                   IN(id), OUT(&channel_id, &ts, &asker, &decider)))
        return false;
    j_push(blocks, slack_header(c, request.summary));
    j_push(blocks, slack_section(c, text_format(c, "From %s\n%s", asker, request.reason)));
    j_push(blocks, slack_context(c, standing(c, request.state, decider)));
    j_push(blocks, buttons(c, &request));

    json_t *message = slack_message(c, ts ? channel_id : slack_app.admin_channel, request.summary, blocks);
    if (ts) {
        j_set(message, "ts", ts);
        return slack_call(c, "chat.update", message, &reply)
            || (text_equal(j_text(reply, "error"), "message_not_found") && recover(c).code);
    }
    return slack_call(c, "chat.postMessage", message, &reply)
        && db_run(c, "UPDATE slack_post SET channel_id = :channel, ts = :ts WHERE request_id = :id",
                  IN(j_text(reply, "channel"), j_text(reply, "ts"), id));
}

const struct task_kind slack_post_task = {"slack_post", "Show a request in Slack", &slack_lane, .run = sync_post};

static bool queue_post(struct ctx *c, int64_t id)
{
    return db_run(c,
                  "INSERT INTO slack_post (request_id, state) SELECT id, state FROM request WHERE id = ?"
                  " ON CONFLICT DO UPDATE SET state = excluded.state",
                  IN(id))
        && task_add(c, &slack_post_task, id);
}

static bool watch_requests(struct ctx *c, void *state)
{
    json_t *changed, *id;
    size_t i;

    if (!slack_is_configured() || !*slack_app.admin_channel)
        return true;
    if (!db_column(c,
                   "SELECT id FROM request WHERE state = 'pending' AND id NOT IN (SELECT request_id FROM slack_post)"
                   " UNION SELECT id FROM slack_post post JOIN request ON id = request_id"
                   " WHERE post.state IN ('pending', 'approved', 'failed') AND post.state <> request.state",
                   IN(), &changed))
        return false;
    json_array_foreach (changed, i, id)
        if (!(tx_begin(c) && tx_end(c, queue_post(c, json_integer_value(id)))))
            return false;
    return true;
}

struct worker slack_inbox_watcher = WORKER(.round = watch_requests, .period_ms = 500);

static bool decide(struct ctx *c, struct request *r, const json_t *action)
{
    struct request_row request;
    int64_t id;

    if (!slack_app.has_approval_buttons)
        return fail(c, E_FORBIDDEN, "This site decides requests only in the portal.");
    if (!c->actor.is_admin)
        return fail(c, E_FORBIDDEN, "Only admins can decide requests.");
    return (text_to_int(j_text(action, "value"), &id) || fail(c, E_MALFORMED, "This button names no request."))
        && requests_get(c, id, &request)
        && (text_equal(j_text(action, "action_id"), "approve") ? requests_approve(c, r, &request, "")
                                                               : requests_reject(c, &request, ""));
}

bool answer_button(struct ctx *c, struct request *r)
{
    json_t *payload;

    if (!slack_verify(c, r) || !j_parse(c, input_bytes(r, "payload"), &payload))
        return false;

    const char *member_id = j_text(payload, "user.id");
    json_t *action = json_array_get(j_get(payload, "actions"), 0);
    /* Slack also reports presses of buttons that only open a link. */
    if (text_has_word("approve reject", j_text(action, "action_id"))
        && !(slack_act_as(c, member_id) && tx_begin(c) && tx_end(c, decide(c, r, action)))) {
        json_t *complaint = slack_message(c, j_text(payload, "channel.id"), slack_complaint(c), j_array(c));

        j_set(complaint, "user", member_id);
        if (!slack_call(c, "chat.postEphemeral", complaint, NULL))
            return false;
    }
    worker_wake(&slack_inbox_watcher);
    return reply_bytes(r, "text/plain", NULL, bytes_of(""));
}
