/* The request to join a group, which its leads decide. */
#include "server/features/groups/membership.h"

#include "db/db.h"
#include "server/core/accounts/groups.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"

static bool read_request(struct ctx *c, struct request *r, struct request_row *request)
{
    struct person me;
    const char *name;

    if (!people_me_on_cluster(c, &me) || !input_line(r, "group", REQUIRED, 100, &name)
        || !(groups_named(c, name, &request->team_id) || invalid_if_not_found(c, "group")))
        return false;
    name = text_lower(c, name);
    request->summary = text_format(c, "%s (%s) joins the group %s", me.full_name, me.username, name);
    j_set(request->details, "group", name);
    return true;
}

static bool opened(struct ctx *c, const struct request_row *request, bool *is_approved)
{
    int64_t count;

    return members_check_can_join(c, request->team_id, request->person_id)
        && db_one(c,
                  "SELECT count(*) FROM request WHERE kind = 'join' AND state = 'pending' AND team_id = :team_id"
                  " AND person_id = :person_id",
                  IN(request->team_id, request->person_id), OUT(&count))
        && (count == 1 || fail(c, E_CONFLICT, "You have asked to join this group already."));
}

static bool is_for_leads(const struct request_row *request)
{
    return true;
}

static bool approved(struct ctx *c, struct request *r, struct request_row *request)
{
    return members_add(c, request->team_id, request->person_id);
}

static bool make_member(struct ctx *c, const struct request_row *request)
{
    return members_sync(c, request->team_id, request->person_id);
}

static bool applied(struct ctx *c, const struct request_row *request)
{
    const char *name = j_text(request->details, "group");

    return message_person(c, request->person_id, text_format(c, "You have joined %s", name),
                          text_format(c,
                                      "You are now in the group %s. Choose it on the job form, or give --account=%s. "
                                      "Log in afresh to use its files.\n\n%s",
                                      name, name, site_link(c, "/groups/%s", name)));
}

static const struct request_step steps[] = {{"Membership of the group, in Unix and in Slurm", make_member}, {0}};

const struct request_kind join_kind = {
    "join",
    steps,
    .read = read_request,
    .opened = opened,
    .is_for_leads = is_for_leads,
    .approved = approved,
    .applied = applied,
};
