#include "db/db.h"
#include "server/core/accounts/members.h"
#include "server/core/accounts/people.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/core/portal/events.h"
#include "server/core/portal/feature.h"
#include "server/features/lifecycle/expiry.h"
#include "server/features/lifecycle/handlers.h"
#include "server/features/lifecycle/lifecycle.h"
#include "server/features/lifecycle/states.h"
#include "server/features/lifecycle/watch.h"

enum { MAX_REASON_CHARACTERS = 1000 };

static bool find_person(struct ctx *c, struct request *r, struct person *person)
{
    return people_named(c, path_text(r, "name"), person);
}

static bool input_reason(struct request *r, const char **reason)
{
    return input_lines(r, "reason", OPTIONAL, MAX_REASON_CHARACTERS, reason);
}

static bool reply_changed(struct request *r, const struct person *person, const char *notice)
{
    return reply_done(r, text_format(r->c, "/users/%s", person->username), notice);
}

static bool suspend(struct ctx *c, struct request *r)
{
    struct person person;
    const char *reason;

    return input_reason(r, &reason) && tx_begin(c)
        && tx_end(c, find_person(c, r, &person)
                         && account_suspend(c, &person, "admin", reason, input_flag(r, "cancel_jobs")))
        && reply_changed(r, &person, "The account is suspended in the portal. Its keys, SSH sessions and jobs follow.");
}

static bool resume(struct ctx *c, struct request *r)
{
    struct person person;
    const char *reason;

    return input_reason(r, &reason) && tx_begin(c)
        && tx_end(c, find_person(c, r, &person) && account_resume(c, &person, reason))
        && reply_changed(r, &person, "The account is open again.");
}

/* A group is listed while it has no other active lead, also once the account has been closed and has left it. */
static bool show_handover(struct ctx *c, struct request *r)
{
    json_t *groups;
    struct person person;

    if (!find_person(c, r, &person)
        || !db_column(c,
                      "SELECT name FROM team WHERE id IN (SELECT team_id FROM member WHERE person_id = :person"
                      " AND role = 'lead' UNION SELECT team_id FROM member_change WHERE person_id = :person"
                      " AND led_until_closed) AND id NOT IN (SELECT team_id FROM member"
                      " JOIN person ON person.id = person_id WHERE role = 'lead' AND state = 'active'"
                      " AND person_id <> :person) ORDER BY name",
                      IN(NAMED(person, person.id)), &groups))
        return false;

    json_t *value = OBJECT(c, {"username", J(person.username)}, {"state", J(person.state)}, {"groups", J(groups)});
    return events_handover_panel(c, person.id, value) && reply_value(r, value);
}

static bool close_account(struct ctx *c, struct request *r)
{
    struct person person;
    const char *reason;

    return input_reason(r, &reason) && tx_begin(c)
        && tx_end(c, find_person(c, r, &person) && account_close(c, &person, reason)) && show_handover(c, r)
        && reply_done(r, text_format(c, "/users/%s/handover", person.username),
                      "The account is closed. No file was deleted.");
}

static const char *end_notice(struct ctx *c, int64_t ends_at)
{
    return ends_at ? text_format(c, "The last day is now %s.", expiry_day(c, ends_at)) : "There is no end date now.";
}

static const char *end_letter(struct ctx *c, const char *what, int64_t ends_at, const char *path)
{
    return text_format(c, "%s has changed the end date of %s. %s\n\n%s", c->actor.name, what, end_notice(c, ends_at),
                       site_link(c, "%s", path));
}

/* Someone who is shut out hears when they are let in again. */
static bool tell_of_end(struct ctx *c, const struct person *person, int64_t ends_at)
{
    return !text_equal(person->state, "active")
        || message_person(c, person->id, "The end date of your account has changed",
                          end_letter(c, CONCAT(c, "your account ", person->username), ends_at,
                                     CONCAT(c, "/users/", person->username)));
}

static bool set_account_end(struct ctx *c, struct request *r)
{
    struct person person;
    int64_t ends_at;

    return find_person(c, r, &person) && input_future(r, "until", &ends_at) && tx_begin(c)
        && tx_end(c, people_check_may_decide_for(c, person.id) && expiry_set_for_account(c, person.id, ends_at)
                         && tell_of_end(c, &person, ends_at))
        && reply_changed(r, &person, end_notice(c, ends_at));
}

static bool set_group_end(struct ctx *c, struct request *r)
{
    struct group group;
    int64_t ends_at;

    return members_find_group(c, path_text(r, "name"), &group) && input_future(r, "until", &ends_at) && tx_begin(c)
        && tx_end(c, expiry_set_for_group(c, group.id, ends_at)
                         && message_leads(c, group.id, text_format(c, "The end date of %s has changed", group.name),
                                          end_letter(c, CONCAT(c, "the group ", group.name), ends_at,
                                                     CONCAT(c, "/groups/", group.name))))
        && reply_done(r, text_format(c, "/groups/%s", group.name), end_notice(c, ends_at));
}

static bool make_admin(struct ctx *c, struct request *r)
{
    struct person person;

    return tx_begin(c) && tx_end(c, find_person(c, r, &person) && account_set_admin(c, &person, true))
        && reply_changed(r, &person, text_format(c, "%s is an admin.", person.username));
}

static bool unmake_admin(struct ctx *c, struct request *r)
{
    struct person person;

    return tx_begin(c) && tx_end(c, find_person(c, r, &person) && account_set_admin(c, &person, false))
        && reply_changed(r, &person, text_format(c, "%s is not an admin.", person.username));
}

#define ON_USER_PAGE .form = "/users/:name", .scope = &admin_scope

static const struct route routes[] = {
    {POST, "/users/:name/suspend", ADMIN, suspend, ON_USER_PAGE},
    {POST, "/users/:name/resume", ADMIN, resume, ON_USER_PAGE},
    {GET, "/users/:name/handover", ADMIN, show_handover, "lifecycle/handover"},
    {POST, "/users/:name/close", ADMIN, close_account, .form = "/users/:name/handover", .scope = &admin_scope},
    {POST, "/users/:name/end-date", ADMIN, set_account_end, ON_USER_PAGE},
    {POST, "/users/:name/admin", ADMIN, make_admin, ON_USER_PAGE, .pool = HASHES, .needs_recent_sign_in = true},
    {DELETE, "/users/:name/admin", ADMIN, unmake_admin, ON_USER_PAGE},
    {POST, "/groups/:name/end-date", ADMIN, set_group_end, .form = "/groups/:name", .scope = &admin_scope},
    {GET, "/renew", SIGNED_IN, show_renewal_form, "lifecycle/renew", .is_page_only = true},
    {POST, "/renew", SIGNED_IN, ask_to_renew, .form = "/renew", .is_page_only = true},
    {0},
};

const struct feature lifecycle_feature = {
    .settings = directory_watcher_settings,
    .routes = routes,
    .tasks = TASKS(&block_person_task, &block_group_task),
    .request_kinds = REQUEST_KINDS(&renewal_kind),
    .workers = WORKERS(&expiry_worker, &block_watcher, &directory_watcher),
    .person_changed = blocks_follow_person,
    .member_changed = blocks_follow_member,
    .restored = blocks_follow_restore,
};
