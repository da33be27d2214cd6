/* Verbs for the cluster itself: a node's state, and the reservations that the agent makes. */
#include "slurm/cluster.h"
#include "agent/bounds.h"
#include "agent/daemon/managed.h"
#include "agent/daemon/operator.h"
#include "agent/daemon/record.h"
#include "agent/daemon/verbs.h"
#include "base/clock.h"
#include "slurm/reservations.h"

#include <time.h>

/* By name: when it ends. One of that name with another end is somebody else's. */
#define RESERVATIONS "reservations"
#define NAME_ALPHABET LOWER UPPER DIGITS "._-"

enum { MOST_RESERVATIONS = 200, MOST_NAME_BYTES = 255, MOST_LIST_BYTES = 60000 };

static bool send_state(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    return slurm_drain_node(c, slurm, j_text(call->arguments, "node"), j_text(call->arguments, "reason"));
}

/* Slurm would take a list, ALL or a set of nodes there too, so the name must be that of one node. */
static bool find_node(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    const char *name = j_text(call->arguments, "node");
    json_t *reply;

    return slurm_call(c, slurm, "GET", CONCAT(c, "slurm/node/", name), NULL, &reply)
        && (text_equal(j_text(json_array_get(j_get(reply, "nodes"), 0), "name"), name)
            || refuse(c, "there is no such node."));
}

static bool set_state(struct ctx *c, struct call *call)
{
    const char *name = j_text(call->arguments, "node");

    if (!text_only(name, NAME_ALPHABET, MOST_NAME_BYTES) || *name == '.' || text_equal(text_lower(c, name), "all"))
        return refuse(c, "that is not the name of one node.");
    return as_operator(c, call, find_node) && as_slurm_user(c, call, send_state);
}

bool verb_node_drain(struct ctx *c, struct call *call)
{
    const char *reason = j_text(call->arguments, "reason");

    if (text_is_empty(reason) || strlen(reason) > MOST_REASON_BYTES || text_has_control(reason, ""))
        return refuse(c, "a drain needs a reason, as one line of at most %d bytes.", MOST_REASON_BYTES);
    return set_state(c, call);
}

bool verb_node_resume(struct ctx *c, struct call *call)
{
    json_object_del(call->arguments, "reason");
    return set_state(c, call);
}

static bool list_ends(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    json_t *ends = j_object(c);

    j_set(call->result, "ends", ends);
    return slurm_reservation_ends(c, slurm, ends);
}

/* Gives the end of every reservation that Slurm has. Refuses the call's name if the agent did not make its
 * reservation, or root has changed it since. */
static bool find_own(struct ctx *c, const struct call *call, const char **name, json_t **ends)
{
    struct call found = {call->arguments, j_object(c), -1};
    int64_t recorded;

    if (!call_name(c, call, "name", name) || !record_read(c, RESERVATIONS, *name, &recorded)
        || !as_operator(c, &found, list_ends))
        return false;
    *ends = j_get(found.result, "ends");
    return !j_key_int(*ends, *name) || j_key_int(*ends, *name) == recorded
        || refuse(c, "it did not make the reservation %s, or its end has been changed since.", *name);
}

/* When there is no room, it forgets those that root has deleted. Until then, one that Slurm is slow to make is safe. */
static bool make_room(struct ctx *c, const json_t *ends)
{
    json_t *names = record_names(c, RESERVATIONS), *item;
    bool is_full = json_array_size(names) >= MOST_RESERVATIONS;
    size_t i, live = 0;
    int64_t ends_at;

    json_array_foreach (names, i, item) {
        const char *name = json_string_value(item);

        if (!record_read(c, RESERVATIONS, name, &ends_at))
            return false;
        bool is_gone = ends_at < time(NULL) - DAY || (is_full && !j_key_int(ends, name));
        if (is_gone && !record_remove(c, RESERVATIONS, name))
            return false;
        live += !is_gone && ends_at > time(NULL);
    }
    return live < MOST_RESERVATIONS || refuse(c, "it keeps at most %d reservations.", MOST_RESERVATIONS);
}

static struct slurm_reservation reservation_in(const struct call *call)
{
    const json_t *given = call->arguments;

    return (struct slurm_reservation){j_text(given, "name"),      j_text(given, "group"),    j_text(given, "nodes"),
                                      j_text(given, "partition"), j_int(given, "starts_at"), j_int(given, "ends_at")};
}

static bool check_bounds(struct ctx *c, const struct call *call)
{
    struct slurm_reservation wanted = reservation_in(call);
    int64_t now = time(NULL), start = wanted.starts_at > now ? wanted.starts_at : now;
    const char *group;

    if (!text_only(wanted.nodes, NAME_ALPHABET ",", MOST_LIST_BYTES)
        || (wanted.partition && !text_only(wanted.partition, NAME_ALPHABET, MOST_NAME_BYTES)))
        return refuse(c, "those are not the names of nodes and of a partition.");
    if (wanted.ends_at <= start || wanted.ends_at - start > MOST_RESERVED_DAYS * DAY
        || start - now > MOST_DAYS_AHEAD * DAY)
        return refuse(c, "a reservation starts within %d days, has not ended, and lasts at most %d.", MOST_DAYS_AHEAD,
                      MOST_RESERVED_DAYS);
    return !wanted.account || (call_name(c, call, "group", &group) && managed_account(c, group));
}

static bool make(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    struct slurm_reservation wanted = reservation_in(call);

    return slurm_make_reservation(c, slurm, &wanted);
}

bool verb_reservation_ensure(struct ctx *c, struct call *call)
{
    int64_t wanted_end = j_int(call->arguments, "ends_at");
    const char *name;
    json_t *ends;

    if (!check_bounds(c, call) || !find_own(c, call, &name, &ends))
        return false;
    if (j_key_int(ends, name))
        return j_key_int(ends, name) == wanted_end
            || fail(c, E_CONFLICT, "There is another reservation called %s.", name);
    if (!make_room(c, ends) || !record_write(c, RESERVATIONS, name, wanted_end))
        return false;
    if (as_operator(c, call, make))
        return true;
    if (c->error.code != E_CONFLICT) /* it may have been made all the same */
        return false;
    const char *cause = recover(c).message;
    return record_remove(c, RESERVATIONS, name) && fail(c, E_CONFLICT, "%s", cause);
}

static bool send_delete(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    return slurm_delete_reservation(c, slurm, j_text(call->arguments, "name"));
}

bool verb_reservation_delete(struct ctx *c, struct call *call)
{
    const char *name;
    json_t *ends;

    return find_own(c, call, &name, &ends) && (!j_key_int(ends, name) || as_operator(c, call, send_delete))
        && record_remove(c, RESERVATIONS, name);
}
