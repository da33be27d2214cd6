#include "server/features/apps/terminal.h"

#include "agent/client.h"
#include "agent/frame.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/groups.h"
#include "server/core/http/transfer.h"
#include "server/core/http/websocket.h"
#include "server/core/mirror/jobs.h"
#include "server/features/apps/apps.h"
#include "server/features/apps/traffic.h"

/* A browser's script cannot see a ping, so it is sent an empty object. */
enum { HEARTBEAT_MS = 5000, KEEPER_SECONDS = 10 };

struct bridge {
    struct request *r;
    struct proxy_grant grant;
    struct websocket *socket;
    int keeper;
    bool has_shell_ended;
    int64_t status, sent_ms;
};

static bool check_is_open(struct ctx *c, void *state)
{
    const struct bridge *bridge = state;
    const char *app_state, *cause;
    bool is_usable;

    if (!db_one(c, "SELECT state, end_cause, is_usable FROM app_status WHERE id = ?", IN(bridge->grant.target_id),
                OUT(&app_state, &cause, &is_usable)))
        return false;
    if (text_equal(app_state, "ended"))
        return fail(c, E_NOT_FOUND, "%s", cause ? cause : "Its job has ended.");
    if (!is_usable)
        return fail(c, E_FORBIDDEN, "You have left the group that it runs in.");
    return text_equal(app_state, "ready") || fail(c, E_UNAVAILABLE, "Its job is not running just now.");
}

static bool fail_without_keeper(struct ctx *c)
{
    recover(c);
    return fail(c, E_UNAVAILABLE, "The portal has lost its connection to the shell.");
}

static bool to_keeper(struct ctx *c, void *state, bool is_text, struct bytes message)
{
    struct bridge *bridge = state;

    if (!is_text)
        traffic_note_use(&bridge->grant);
    /* If the keeper has gone, its last frame says why. */
    if (!frame_write(c, bridge->keeper, is_text ? FRAME_CALL : FRAME_DATA, message))
        recover(c);
    return true;
}

static bool from_keeper(struct ctx *c, struct bridge *bridge)
{
    struct bytes payload;
    json_t *result;
    char type;

    if (!frame_read(c, bridge->keeper, "CDRE", &type, &payload))
        return fail_without_keeper(c);
    bridge->sent_ms = clock_monotonic_ms();
    if (type == FRAME_CALL || type == FRAME_DATA)
        return websocket_send(c, bridge->socket, type == FRAME_CALL, payload);
    if (!frame_take_outcome(c, type, payload, &result))
        return false;
    /* If srun could not start, a job that may have waited for hours is kept. */
    if (j_int(result, "status") && !j_bool(result, "was_used"))
        return fail(c, E_CONFLICT, "The shell did not start.");
    bridge->has_shell_ended = true;
    bridge->status = j_int(result, "status");
    return true;
}

static bool take_turn(struct ctx *c, struct bridge *bridge)
{
    struct pollfd fds[] = {{websocket_fd(bridge->socket), POLLIN, 0}, {bridge->keeper, POLLIN, 0}};

    if (!request_poll(c, bridge->r, fds, COUNT(fds), bridge->sent_ms + HEARTBEAT_MS - clock_monotonic_ms())
        || (fds[0].revents && !websocket_receive(c, bridge->socket, to_keeper, bridge))
        || (fds[1].revents && !from_keeper(c, bridge)))
        return false;
    if (clock_monotonic_ms() - bridge->sent_ms < HEARTBEAT_MS)
        return true;
    bridge->sent_ms = clock_monotonic_ms();
    return websocket_send(c, bridge->socket, true, bytes_of("{}"));
}

static bool pass_messages(struct ctx *c, struct bridge *bridge, json_t *arguments)
{
    json_t *opened;

    if (!websocket_accept(c, bridge->r, &bridge->socket) || !agent_call(c, "terminal.open", arguments, &opened)
        || !agent_connect(c, j_text(opened, "socket"), &bridge->keeper))
        return false;
    wait_end(c, true);
    bool is_audited = audit(c, "terminal.opened", text_format(c, "app %" PRId64, bridge->grant.target_id),
                            CONCAT(c, "job ", j_text(arguments, "job")));
    wait_begin(c);
    if (!is_audited)
        return false;
    frame_set_timeout(bridge->keeper, KEEPER_SECONDS);
    bridge->sent_ms = clock_monotonic_ms();
    while (!bridge->has_shell_ended) {
        struct ctx step = ctx_child(c);
        if (!ctx_return(c, &step, take_turn(&step, bridge)))
            return false;
    }
    return true;
}

/* When the app has ended, that is the cause of whatever else was noticed first. */
static json_t *last_message(struct ctx *c, struct bridge *bridge)
{
    struct error error = recover(c);

    if (!check_is_open(c, bridge) && c->error.code == E_NOT_FOUND)
        error = c->error;
    recover(c);
    return OBJECT(c, {"closed", J(error.code == E_INTERNAL ? "The portal has a fault." : error.message)},
                  {"status", bridge->has_shell_ended ? J(bridge->status) : json_null()},
                  {"may_retry", J((bool)(error.code == E_UNAVAILABLE || error.code == E_THROTTLED))},
                  {"is_taken", J((bool)(error.code == E_CONFLICT || error.code == E_TOO_LARGE))});
}

/* The shell runs on the job's first node. */
static bool describe_step(struct ctx *c, int64_t id, json_t **arguments)
{
    struct job job;
    json_t *counts;

    if (!db_row(c,
                "SELECT username AS user, label AS name, coalesce(host_label, CAST(job_id AS TEXT)) AS job,"
                " iif(form ->> 'folder' || '/' GLOB '~/*', substr(form ->> 'folder', 3), form ->> 'folder') AS folder"
                " FROM app_status WHERE id = ?",
                IN(id), arguments)
        || !job_find(c, j_text(*arguments, "job"), &job) || !job_gpus_by_node(c, &job, &counts))
        return false;
    j_set(*arguments, "job", text_of_int(c, job.details->run_id));
    j_set(*arguments, "nodes", json_object_iter_key(json_object_iter(counts)));
    j_set(*arguments, "gpus", json_object_iter_value(json_object_iter(counts)));
    return true;
}

bool terminal_attach(struct ctx *c, struct request *r, int64_t id)
{
    struct bridge *bridge = NEW(c, struct bridge, 1);
    json_t *arguments;

    *bridge = (struct bridge){r, {.target_id = id, .person_id = c->actor.id}};
    memcpy(bridge->grant.credential, request_credential_name(r), CREDENTIAL_NAME_BYTES);
    if (!websocket_check(c, r) || !check_is_open(c, bridge) || !describe_step(c, id, &arguments))
        return false;
    request_also_check(r, check_is_open, bridge);
    wait_begin(c);
    if (wait_end(c, pass_messages(c, bridge, arguments)) && check_is_open(c, bridge)
        && !apps_end(c, id, "Its shell has ended."))
        return false;
    if (!bridge->socket)
        return false;
    websocket_close(bridge->socket, j_dump(c, last_message(c, bridge)));
    return true;
}

static bool end_keeper(struct ctx *c, int64_t id)
{
    json_t *arguments;

    if (!db_row(c, "SELECT label AS name FROM app WHERE id = ?", IN(id), &arguments))
        return recover_from(c, E_NOT_FOUND);
    return agent_call(c, "terminal.end", arguments, NULL);
}

const struct task_kind end_terminal_task = {"end_terminal", "End a terminal's shell", &cluster_lane, end_keeper};

bool terminals_follow_person(struct ctx *c, int64_t person_id, enum person_change change)
{
    json_t *ids, *id;
    size_t i;

    if (change != STATE_CHANGED)
        return true;
    if (!db_column(c,
                   "SELECT app.id FROM app JOIN person ON person.id = person_id WHERE person_id = ? AND is_terminal"
                   " AND app.ended_at IS NULL AND person.state <> 'active'",
                   IN(person_id), &ids))
        return false;
    json_array_foreach (ids, i, id)
        if (!apps_end(c, json_integer_value(id), "It was ended when your account was suspended."))
            return false;
    return true;
}
