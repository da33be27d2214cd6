/* A cap on the GPUs that one member's jobs hold at once. Slurm keeps it, and the agent knows who set it. */
#include "server/features/usage/handlers.h"

#include "agent/client.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/core/mirror/mirror.h"
#include "server/features/usage/selection.h"
#include "slurm/association_limits.h"

static bool note_cap(struct ctx *c, int64_t person_id, const char *user, const char *group, const char *words)
{
    return audit(c, "group.member_capped", group, CONCAT(c, user, ": ", words))
        && (person_id == c->actor.id
            || message_person(c, person_id, CONCAT(c, "Your cap on GPUs in ", group, " has changed"),
                              text_format(c, "%s has changed it: you now have %s. No running job is stopped.\n\n%s",
                                          c->actor.name, words,
                                          site_link(c, "/usage/queue?group=%s", url_encode(c, group)))));
}

bool cap_member(struct ctx *c, struct request *r)
{
    int64_t team_id, person_id, gpus = NO_LIMIT;
    const char *group, *user;
    json_t *result;

    if (!select_led_group(c, r, &group, &team_id) || !input_line(r, "user", REQUIRED, 100, &user)
        || !input_int(r, "gpus", &gpus))
        return false;
    if (gpus > MAX_GPU_LIMIT)
        return fail_field(c, "gpus", "A cap may be at most %d.", MAX_GPU_LIMIT);
    if (!db_one(
            c,
            "SELECT person.id FROM member JOIN person ON person.id = person_id WHERE team_id = :team_id AND username = :user",
            IN(team_id, user), OUT(&person_id)))
        return recover_from(c, E_NOT_FOUND) && fail_field(c, "user", "%s is not in %s.", user, group);
    if (!mirror_require_cluster(c)
        || !agent_call(
            c, "member.cap",
            OBJECT(c, {"user", J(user)}, {"group", J(group)}, {"gpus", J(gpus)}, {"is_by_admin", J(c->actor.is_admin)}),
            &result))
        return false;
    gpus = j_int(result, "gpus");
    const char *words = gpus == NO_LIMIT ? "no cap"
                                         : CONCAT(c, "a cap of ", text_count(c, gpus, "GPU"),
                                                  j_bool(result, "is_by_partition") ? " in each partition" : "");
    if (!tx_begin(c) || !tx_end(c, note_cap(c, person_id, user, group, words)))
        return false;
    mirror_reread_limits();
    mirror_reread_nodes();
    return reply_value(r, OBJECT(c, {"gpus", gpus == NO_LIMIT ? json_null() : J(gpus)}))
        && reply_done(r, CONCAT(c, "/usage/queue?group=", url_encode(c, group)),
                      text_format(c, "%s now has %s.", user, words));
}

bool show_caps(struct ctx *c, struct request *r, const char *group, json_t *value)
{
    json_t *caps, *members;

    if (!db_rows(c,
                 "SELECT username AS user, nullif(partition, '') AS partition, amount AS gpus FROM mirror.slurm_limit"
                 " WHERE holder = ? AND reason = 'AssocGrpGRES' AND username <> '' ORDER BY username, partition",
                 IN(group), &caps)
        || !db_rows(
            c,
            "SELECT username AS name, username = :user AS is_chosen FROM member JOIN person ON person.id = person_id"
            " JOIN team ON team.id = team_id WHERE team.name = :group AND (:admin OR team_id IN led_team) ORDER BY username",
            IN(NAMED(user, r->is_api ? "" : input_bytes(r, "user").data), group), &members))
        return false;
    j_set(value, "caps", caps);
    j_set(r->view, "cappable", members);
    return true;
}
