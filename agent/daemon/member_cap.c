/* The verb that caps one member's GPUs in a group.
 *
 * Slurm has one number, and not who set it. So the agent records what a lead wrote, with the cap that it replaced.
 * Any other number that it finds there is an admin's, whether it came through the portal or from sacctmgr. */
#include "agent/daemon/managed.h"
#include "agent/daemon/operator.h"
#include "agent/daemon/record.h"
#include "agent/daemon/verbs.h"
#include "slurm/association_limits.h"
#include "slurm/member_limits.h"

/* JSON, by user and then "account|partition": `written` and `replaced`. */
#define LEADS_CAPS "leads-caps"

static bool read_caps(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    json_t *caps;

    return slurm_read_member_caps(c, slurm, j_text(call->arguments, "user"), j_text(call->arguments, "group"), &caps)
        && json_object_update(call->result, caps) == 0;
}

static bool write_caps(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    const char *partition;
    json_t *gpus;

    json_object_foreach (j_get(call->arguments, "caps"), partition, gpus)
        if (!slurm_set_member_cap(c, slurm, j_text(call->arguments, "user"), j_text(call->arguments, "group"),
                                  partition, json_integer_value(gpus)))
            return false;
    return true;
}

/* Turns what a lead wants into what is written, and notes that in the record. */
static bool weigh_for_lead(struct ctx *c, json_t *record, const char *key, int64_t present, int64_t *gpus)
{
    const json_t *entry = json_object_get(record, key);
    bool is_leads = entry;
    int64_t admins = is_leads ? j_int(entry, "replaced") : present;

    if (admins != NO_LIMIT && (*gpus > admins || (*gpus == NO_LIMIT && !is_leads)))
        return fail(c, E_FORBIDDEN, "An admin has capped this member at %s. Only an admin can raise or lift that.",
                    text_count(c, admins, "GPU"));
    if (*gpus == NO_LIMIT) {
        *gpus = admins;
        json_object_del(record, key);
    } else {
        j_set(record, key, OBJECT(c, {"written", J(*gpus)}, {"replaced", J(admins)}));
    }
    return true;
}

/* Once an admin has put another number in a lead's place, the cap is the admin's, whatever number comes later. */
static bool forget_replaced(struct ctx *c, const char *user, const char *group, json_t *caps, json_t *record)
{
    const char *partition;
    json_t *present;

    json_object_foreach (caps, partition, present)
        if (j_int(json_object_get(record, CONCAT(c, group, "|", partition)), "written") != json_integer_value(present))
            json_object_del(record, CONCAT(c, group, "|", partition));
    return record_write_json(c, LEADS_CAPS, user, record);
}

bool verb_member_cap(struct ctx *c, struct call *call)
{
    struct call found = {call->arguments, j_object(c), -1};
    json_t *wanted = j_get(call->arguments, "gpus"), *changes = j_object(c), *record, *present;
    const char *user, *group, *partition;

    if (!json_is_integer(wanted) || json_integer_value(wanted) < NO_LIMIT || json_integer_value(wanted) > MAX_GPU_LIMIT)
        return refuse(c, "gpus must be a whole number from %d to %d.", NO_LIMIT, MAX_GPU_LIMIT);
    if (!call_name(c, call, "user", &user) || !call_name(c, call, "group", &group) || !managed_ever(c, user)
        || !managed_account(c, group) || !record_read_json(c, LEADS_CAPS, user, &record)
        || !as_operator(c, &found, read_caps) || !forget_replaced(c, user, group, found.result, record))
        return false;
    if (!json_object_size(found.result))
        return fail(c, E_CONFLICT, "Slurm does not have %s in %s.", user, group);
    json_object_foreach (found.result, partition, present) {
        const char *key = CONCAT(c, group, "|", partition);
        int64_t gpus = json_integer_value(wanted);

        if (j_bool(call->arguments, "is_by_admin"))
            json_object_del(record, key);
        else if (!weigh_for_lead(c, record, key, json_integer_value(present), &gpus))
            return false;
        if (gpus != json_integer_value(present))
            j_set(changes, partition, gpus);
        j_set(call->result, "gpus", gpus);
        j_set(call->result, "is_by_partition", (bool)(json_object_size(found.result) > 1));
    }
    return as_operator(
               c,
               &(struct call){OBJECT(c, {"user", J(user)}, {"group", J(group)}, {"caps", J(changes)}), j_object(c), -1},
               write_caps)
        && record_write_json(c, LEADS_CAPS, user, record);
}
