#include "server/features/signup/request.h"

#include "agent/client.h"
#include "db/db.h"
#include "server/core/accounts/groups.h"
#include "server/core/accounts/people.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/features/groups/groups.h"
#include "server/features/keys/keys.h"
#include "server/features/lifecycle/lifecycle.h"
#include "server/features/storage/storage.h"

enum { STEPS_BEFORE_USER = 2 };

static const char *summarise(struct ctx *c, const char *full_name, const json_t *details)
{
    return text_format(c, "Account %s for %s, %s %s", j_text(details, "username"), full_name,
                       j_bool(details, "is_new_group") ? "leading the new group" : "in the group",
                       j_text(details, "group"));
}

bool signup_open(struct ctx *c, const json_t *application, struct request_row *request)
{
    struct person person = {.username = j_text(application, "username"),
                            .full_name = j_text(application, "full_name"),
                            .email = j_text(application, "email")};
    const char *key_line = j_text(application, "key");
    json_t *details =
        OBJECT(c, {"username", J(person.username)}, {"affiliation", J(j_text(application, "affiliation"))},
               {"group", J(j_text(application, "group"))}, {"is_new_group", J(j_bool(application, "is_new_group"))},
               {"key_fingerprint", J(j_text(application, "key_fingerprint"))},
               {"invited_by", J(j_text(application, "invited_by"))},
               {"links_account", J(j_bool(application, "links_account"))});
    struct public_key key;
    int64_t key_id;

    if (!groups_check_name_is_free(c, person.username) || !people_add(c, &person, j_text(application, "password_hash"))
        || (key_line && !(key_parse(c, bytes_of(key_line), &key) && keys_add(c, person.id, &key, 0, &key_id))))
        return false;
    *request = (struct request_row){.kind = &access_kind,
                                    .person_id = person.id,
                                    .summary = summarise(c, person.full_name, details),
                                    .reason = or_empty(j_text(application, "purpose")),
                                    .details = details};
    return (j_bool(details, "is_new_group") || groups_named(c, j_text(details, "group"), &request->team_id))
        && requests_open(c, request);
}

static bool is_for_leads(const struct request_row *request)
{
    return !groups_policy.new_people_need_admin && !j_bool(request->details, "is_new_group")
        && !j_bool(request->details, "links_account");
}

/* An invitation is a lead's approval, given beforehand. */
static bool opened(struct ctx *c, const struct request_row *request, bool *is_approved)
{
    *is_approved = is_for_leads(request) && j_text(request->details, "invited_by");
    return true;
}

static bool show(struct ctx *c, struct request *r, const struct request_row *request)
{
    json_t *groups, *rejections;

    if (!groups_on_offer(c, input_bytes(r, "group").data, &groups))
        return false;
    j_set(r->view, "groups", groups);
    if (!c->actor.is_admin)
        return true;
    if (!db_rows(c,
                 "SELECT request.id, decided_at FROM person applicant"
                 " JOIN person ON person.email = applicant.email OR person.username = applicant.username"
                 " JOIN request ON person_id = person.id WHERE applicant.id = :person_id AND kind = 'access'"
                 " AND request.state = 'rejected' AND request.id < :id ORDER BY request.id",
                 IN(request->person_id, request->id), &rejections))
        return false;
    j_set(r->view, "rejections", rejections);
    return true;
}

/* An admin may put the person in another group than the one that they asked for. */
static bool settle_group(struct ctx *c, struct request *r, struct request_row *request)
{
    const char *other = "";

    if (r && !input_line(r, "group", OPTIONAL, 100, &other))
        return false;
    if (*other && !c->actor.is_admin)
        return fail(c, E_FORBIDDEN, "Only an admin can put someone in another group than they asked for.");
    if (*other) {
        j_set(request->details, "group", text_lower(c, other));
        j_set(request->details, "is_new_group", NO);
    }

    const char *name = j_text(request->details, "group");
    if (!j_bool(request->details, "is_new_group"))
        return groups_named(c, name, &request->team_id) || invalid_if_not_found(c, "group");
    return groups_add(c, name, &request->team_id)
        || (recover_from(c, E_CONFLICT)
            && fail_field(c, "group", "The name %s has been taken since they applied. Choose a group for them to join.",
                          name));
}

static bool has_group_ended(struct ctx *c, const struct request_row *request, bool *has_ended)
{
    return db_one(c, "SELECT count(*) FROM team WHERE id = ? AND team.id IN ended_team", IN(request->team_id),
                  OUT(has_ended));
}

static bool check_has_not_ended(struct ctx *c, const struct request_row *request)
{
    bool has_ended;

    return has_group_ended(c, request, &has_ended)
        && (!has_ended
            || fail(
                c, E_CONFLICT,
                "The group %s has ended, so none of their jobs would start. Renew it first, or choose another group.",
                j_text(request->details, "group")));
}

static bool approved(struct ctx *c, struct request *r, struct request_row *request)
{
    struct person person;
    int64_t ends_at = 0;

    if (!r && j_bool(request->details, "links_account"))
        return fail(c, E_CONFLICT, "It hands over an account that exists. Check whose it is, and approve on its page.");
    if (!people_get(c, request->person_id, &person) || !settle_group(c, r, request)
        || (r && !input_future(r, "until", &ends_at)))
        return false;
    if (ends_at && !c->actor.is_admin)
        return fail(c, E_FORBIDDEN, "Only an admin can give an account an end date.");
    if (!(c->actor.is_admin ? check_has_not_ended(c, request) : groups_check_is_open(c, request->team_id))
        || !invitations_forget(c, request->team_id, person.id))
        return false;
    request->summary = summarise(c, person.full_name, request->details);
    return groups_add_member(c, request->team_id, person.id,
                             j_bool(request->details, "is_new_group") ? "lead" : "member")
        && people_set_state(c, person.id, "provisioning")
        && (!ends_at || expiry_set_for_account(c, person.id, ends_at));
}

static bool is_revocable(const struct request_row *request)
{
    return !j_bool(request->details, "has_user")
        && request->steps_done <= (j_bool(request->details, "is_new_group") ? 0 : STEPS_BEFORE_USER);
}

static bool revoked(struct ctx *c, const struct request_row *request)
{
    return groups_take_back(c, request->team_id, request->person_id) && expiry_forget(c, request->person_id)
        && people_set_state(c, request->person_id, "applicant");
}

static bool check_name(struct ctx *c, const char *name)
{
    return agent_call(c, "name.check", OBJECT(c, {"name", J(name)}), NULL);
}

/* Where the agent only links accounts, an approval hands over one that somebody has already. */
static bool check_username(struct ctx *c, const struct request_row *request)
{
    bool is_by_admin;
    json_t *found;

    return agent_call(c, "name.check", OBJECT(c, {"name", J(j_text(request->details, "username"))}), &found)
        && db_one(c,
                  "SELECT count(*) FROM request JOIN person ON person.id = decider_id WHERE request.id = ?"
                  " AND is_admin",
                  IN(request->id), OUT(&is_by_admin))
        && (!j_bool(found, "only_links") || is_by_admin
            || fail(c, E_FORBIDDEN,
                    "This site links accounts that already exist, which only an admin may approve. "
                    "Reject this request, and add the person yourself."));
}

static bool check_names(struct ctx *c, const struct request_row *request)
{
    bool has_group; /* the approval of a fellow member may have made a new one first */

    return check_username(c, request)
        && db_one(c, "SELECT gid IS NOT NULL FROM team WHERE id = ?", IN(request->team_id), OUT(&has_group))
        && (has_group || check_name(c, j_text(request->details, "group")));
}

static bool make_group(struct ctx *c, const struct request_row *request)
{
    return groups_ensure(c, request->team_id);
}

static bool note_user(struct ctx *c, const struct request_row *request, bool may_exist)
{
    if (may_exist)
        j_set(request->details, "has_user", YES);
    else
        json_object_del(request->details, "has_user");
    return requests_save_details(c, request);
}

/* While the agent may have made the Unix user, the request cannot be rejected: that would leave it to nobody. */
static bool make_user(struct ctx *c, const struct request_row *request)
{
    json_t *name = OBJECT(c, {"name", J(j_text(request->details, "username"))}), *found;

    if (!agent_call(c, "ping", j_object(c), NULL) || !note_user(c, request, true))
        return false;
    if (people_ensure_account(c, request->person_id))
        return note_user(c, request, false);
    struct error error = recover(c);
    if (!agent_call(c, "user.recorded", name, &found) || !note_user(c, request, j_bool(found, "is_recorded")))
        recover(c);
    c->error = error;
    return false;
}

/* The account may have been closed while this step waited. */
static bool make_member(struct ctx *c, const struct request_row *request)
{
    bool is_member;

    return db_one(c, "SELECT count(*) FROM member WHERE team_id = :team_id AND person_id = :person_id",
                  IN(request->team_id, request->person_id), OUT(&is_member))
        && (!is_member || groups_ensure_member(c, request->team_id, request->person_id));
}

static bool publish_key(struct ctx *c, const struct request_row *request)
{
    return keys_publish(c, request->person_id);
}

static bool limit_home(struct ctx *c, const struct request_row *request)
{
    return storage_ensure_home(c, request->person_id);
}

static bool applied(struct ctx *c, const struct request_row *request)
{
    struct buffer text = buffer_new(c);
    struct person person;
    const char *url = NULL, *subject = "Your account is ready";
    int64_t ends_at;
    bool has_ended;

    if (!people_get(c, request->person_id, &person))
        return false;
    if (text_has_word("suspended closed", person.state))
        return true;
    if (!person.has_password && !people_password_link(c, person.id, 7 * DAY, &url))
        return false;
    if (!has_group_ended(c, request, &has_ended)
        || !db_one(c, "SELECT max(ends_at) FROM term WHERE person_id = ?", IN(person.id), OUT(&ends_at)))
        return false;
    buffer_format(&text, "Your account %s is approved and ready, in the group %s.\n\n", person.username,
                  j_text(request->details, "group"));
    if (ends_at)
        buffer_format(&text, "Its last day is %s.\n\n", clock_format(c, ends_at, "%-d %b %Y"));
    if (url)
        buffer_format(&text, "First choose a password for the portal. The link works once, for a week.\n%s\n\n", url);
    buffer_format(&text, "How to log in over SSH:\n%s\n\n", site_link(c, "/connect"));
    if (has_ended)
        buffer_add(&text, "The group has ended meanwhile, so no job starts until it is renewed.");
    else
        buffer_format(&text, "Run your first job:\n%s", site_link(c, "/jobs/new"));
    return people_set_state(c, person.id, "active")
        && (url ? message_address(c, person.email, subject, text.data)
                : message_alert(c, person.id, subject, text.data));
}

/* The database counts the steps that are done, so a new one goes at the end. */
static const struct request_step steps[] = {
    {"Check that the names are free", check_names},
    {"Unix group and Slurm account", make_group},
    {"Unix user and private home", make_user},
    {"Membership of the group, in Unix and in Slurm", make_member},
    {"Publish the SSH key", publish_key},
    {"Quota of the home", limit_home},
    {0},
};

const struct request_kind access_kind = {"access",
                                         steps,
                                         .opened = opened,
                                         .is_for_leads = is_for_leads,
                                         .show = show,
                                         .approved = approved,
                                         .is_revocable = is_revocable,
                                         .revoked = revoked,
                                         .applied = applied};
