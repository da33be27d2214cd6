/* The access form. An application waits inside its emailed link until the address is confirmed, so that until then
 * it holds no name and shows nobody which addresses have accounts. */
#include "base/file.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/groups.h"
#include "server/core/accounts/links.h"
#include "server/core/accounts/password.h"
#include "server/core/accounts/people.h"
#include "server/core/http/site.h"
#include "server/core/http/throttle.h"
#include "server/core/messages/messages.h"
#include "server/core/portal/feature.h"
#include "server/core/requests/requests.h"
#include "server/features/groups/groups.h"
#include "server/features/keys/keys.h"
#include "server/features/signup/request.h"

#define DEFAULT_POLICY                                                                                                 \
    "Use the cluster only for the research that you describe here. Keep your account and your keys to yourself. "      \
    "Run heavy work as jobs, never on the login node. Admins may stop jobs that harm other people's work."

static const struct throttle tries_from = {"application tries from", 100, HOUR};
static const struct throttle applications_from = {"applications from", 20, HOUR};
static const struct throttle applications_for = {"applications for", 5, HOUR};

static const char *policy = DEFAULT_POLICY;

static bool read_policy(struct ctx *c)
{
    struct bytes file;

    return !*site.policy_file
        || (file_read(c, AT_FDCWD, site.policy_file, 100000, &file) && text_decode_file(c, file, &policy))
        || reword(c, "[site] policy_file: %s", c->error.message);
}

/* Whoever applies again starts from what they sent before. */
static bool fill_from_last_application(struct ctx *c, struct request *r)
{
    json_t *last;

    if (!db_row(c,
                "SELECT full_name, email, username, details ->> 'affiliation' AS affiliation, reason AS purpose,"
                " iif(details ->> 'is_new_group', NULL, details ->> 'group') AS 'group',"
                " iif(details ->> 'is_new_group', details ->> 'group', NULL) AS new_group,"
                " (SELECT trim(type || ' ' || blob || ' ' || comment) FROM ssh_key WHERE person_id = :me"
                " ORDER BY id DESC) AS 'key' FROM person JOIN request ON person_id = person.id"
                " WHERE person.id = :me AND person.state = 'applicant' AND kind = 'access'"
                " ORDER BY request.id DESC",
                IN(), &last))
        return recover_from(c, E_NOT_FOUND);
    form_fill(r, last);
    return true;
}

static bool show_form(struct ctx *c, struct request *r)
{
    json_t *groups;

    return fill_from_last_application(c, r) && groups_on_offer(c, input_bytes(r, "group").data, &groups)
        && reply_value(r, OBJECT(c, {"groups", J(groups)}, {"policy", J(policy)}));
}

/* With a NULL `email`, that too is read. */
static bool input_person(struct ctx *c, struct request *r, const char *email, json_t **application)
{
    const char *full_name, *username;

    if (!input_line(r, "full_name", REQUIRED, 100, &full_name) || (!email && !input_email(r, "email", &email))
        || !input_new_name(r, "username", &username))
        return false;
    *application = OBJECT(c, {"full_name", J(full_name)}, {"email", J(email)}, {"username", J(username)},
                          {"links_account", J(j_bool(r->view, "only_links"))});
    return true;
}

static bool input_group(struct ctx *c, struct request *r, json_t *application)
{
    const char *name, *new_name;
    int64_t id;

    if (!input_line(r, "group", OPTIONAL, 100, &name) || !input_line(r, "new_group", OPTIONAL, 100, &new_name))
        return false;
    if (!*name == !*new_name)
        return fail_field(c, "group",
                          *name ? "Choose a group or name a new one, but not both."
                                : "Choose a group, or name a new one.");
    if (text_equal(new_name, j_text(application, "username")))
        return fail_field(c, "new_group", "The group needs another name than the user.");
    j_set(application, "group", text_lower(c, *name ? name : new_name));
    j_set(application, "is_new_group", (bool)*new_name);
    return *name ? groups_named(c, name, &id) || invalid_if_not_found(c, "group")
                 : input_new_name(r, "new_group", &new_name);
}

/* An invitation, if there is one, settles the address and the group. */
static bool input_application(struct ctx *c, struct request *r, const struct invitation *invitation,
                              json_t **application)
{
    const char *password, *hash, *affiliation, *purpose;
    struct public_key key;

    if (!input_person(c, r, invitation ? invitation->email : NULL, application)
        || !input_verbatim(r, "password", PASSWORD_MAX_BYTES, &password)
        || !input_line(r, "affiliation", REQUIRED, 200, &affiliation)
        || !input_lines(r, "purpose", REQUIRED, 4000, &purpose) || !(invitation || input_group(c, r, *application))
        || !input_key(r, &key) || !(input_flag(r, "policy") || fail_field(c, "policy", "Accept the policy to apply."))
        || !password_hash(c, password, &hash))
        return false;
    j_set(*application, "password_hash", hash);
    j_set(*application, "affiliation", affiliation);
    j_set(*application, "purpose", purpose);
    j_set(*application, "key", text_format(c, "%s %s %s", key.type, key.blob, key.comment));
    j_set(*application, "key_fingerprint", key.fingerprint);
    if (invitation) {
        j_set(*application, "group", invitation->group);
        j_set(*application, "invited_by", invitation->inviter);
    }
    return true;
}

/* The mail holds none of the applicant's free text, since anyone can have it sent to any address. */
static bool mail_confirmation(struct ctx *c, json_t *application)
{
    const char *email = j_text(application, "email"), *url;
    bool is_known;

    if (!people_is_email_held(c, email, &is_known)
        || !audit(c, "access.applied", j_text(application, "username"), email))
        return false;
    if (is_known)
        return message_address(
            c, email, "You have applied already",
            text_format(c,
                        "Someone applied with this address, which already has an account or a request.\n\n"
                        "If that was you, sign in, or choose a new password:\n%s",
                        site_link(c, "/forgot-password")));
    return link_create(c, "/apply/confirm", 0, application, 2 * DAY, &url)
        && message_address(
               c, email, "Confirm your email address",
               text_format(
                   c,
                   "Confirm your application for the account %s here. The link works once, for two days.\n%s\n\n"
                   "If you did not apply, ignore this mail.",
                   j_text(application, "username"), url));
}

/* Whoever may be signed in to this browser, the application is not their act. */
static void act_as_applicant(struct ctx *c)
{
    c->actor = (struct actor){.name = "(applicant)", .address = c->actor.address};
}

static bool apply(struct ctx *c, struct request *r)
{
    json_t *application;

    act_as_applicant(c);
    return throttle_spend(c, &tries_from, throttle_address(c)) && input_application(c, r, NULL, &application)
        && tx_begin(c)
        && tx_end(c, throttle_spend(c, &applications_from, throttle_address(c))
                         && throttle_spend(c, &applications_for, j_text(application, "email"))
                         && mail_confirmation(c, application))
        && reply_done(r, "/apply/sent", text_format(c, "A link is on its way to %s.", j_text(application, "email")));
}

static bool show_confirmation(struct ctx *c, struct request *r)
{
    struct link link;

    return link_read(c, r, "/apply/confirm", &link) && json_object_del(link.data, "password_hash") == 0
        && reply_value(r, link.data);
}

static bool confirm(struct ctx *c, struct request *r)
{
    struct request_row request;
    struct link link;

    act_as_applicant(c);
    return tx_begin(c)
        && tx_end(c, link_use(c, r, "/apply/confirm", &link) && invitation_use_for_application(c, link.data)
                         && signup_open(c, link.data, &request))
        && reply_done(r, text_format(c, "/sign-in?next=%s", requests_path(c, &request)),
                      "Your address is confirmed and your request has been sent. Sign in to follow it.");
}

static bool show_invitation(struct ctx *c, struct request *r)
{
    struct invitation invitation;
    bool is_known, can_accept, has_applied;

    return invitation_from_link(c, r, &invitation) && people_is_email_held(c, invitation.email, &is_known)
        && db_one(c, "SELECT count(*) FROM person WHERE id = :me AND state = 'active' AND home IS NOT NULL", IN(),
                  OUT(&can_accept))
        && db_one(c, "SELECT count(*) FROM person WHERE email = ? AND state IN ('applicant', 'provisioning')",
                  IN(invitation.email), OUT(&has_applied))
        && reply_value(r, OBJECT(c, {"invitation", J(invitation_value(c, &invitation))}, {"is_known", J(is_known)},
                                 {"has_applied", J(has_applied)}, {"can_accept", J(can_accept)}, {"policy", J(policy)},
                                 {"needs_admin", J(groups_policy.new_people_need_admin)}));
}

/* The link came by email, so the address needs no other confirmation. */
static bool apply_by_invitation(struct ctx *c, struct request *r)
{
    struct invitation invitation;
    struct request_row request;
    json_t *application;

    act_as_applicant(c);
    return throttle_spend(c, &tries_from, throttle_address(c)) && invitation_from_link(c, r, &invitation)
        && input_application(c, r, &invitation, &application) && tx_begin(c)
        && tx_end(c, invitation_use(c, &invitation) && signup_open(c, application, &request))
        && reply_done(r, text_format(c, "/sign-in?next=%s", requests_path(c, &request)),
                      text_equal(request.state, "pending") ? "The admins have your request. Sign in to follow it."
                                                           : "Your account is being made. Sign in to follow it.");
}

static bool check_email_is_free(struct ctx *c, const char *email)
{
    bool is_held;

    return people_is_email_held(c, email, &is_held)
        && (!is_held
            || (fail(c, E_CONFLICT, "%s is the address of someone else here.", email) || blame_field(c, "email")));
}

static bool add_user(struct ctx *c, struct request *r)
{
    struct request_row request;
    json_t *application;

    return input_person(c, r, NULL, &application) && check_email_is_free(c, j_text(application, "email"))
        && input_group(c, r, application) && tx_begin(c)
        && tx_end(c, signup_open(c, application, &request) && requests_approve(c, r, &request, ""))
        && reply_created(r,
                         OBJECT(c, {"username", J(j_text(application, "username"))}, {"state", J("provisioning")},
                                {"request_id", J(request.id)}),
                         requests_path(c, &request), "The account is being made. They get an email when it is ready.");
}

static const struct route routes[] = {
    {GET, "/apply", PUBLIC, show_form, "signup/apply", .is_page_only = true},
    {POST, "/apply", PUBLIC, apply, .form = "/apply", .pool = WAITS, .is_page_only = true},
    {GET, "/apply/sent", PUBLIC, show_page, "signup/sent", .is_page_only = true},
    {GET, "/apply/confirm", PUBLIC, show_confirmation, "signup/confirm", .is_page_only = true},
    {POST, "/apply/confirm", PUBLIC, confirm, .form = "/apply/confirm", .is_page_only = true},
    {GET, "/invitation", PUBLIC, show_invitation, "signup/invitation", .is_page_only = true},
    {POST, "/invitation", PUBLIC, apply_by_invitation, .form = "/invitation", .pool = WAITS, .is_page_only = true},
    {GET, "/add-user", ADMIN, show_form, "signup/add-user", .is_page_only = true},
    {POST, "/users", ADMIN, add_user, .form = "/add-user", .scope = &admin_scope, .pool = WAITS},
    {0},
};

const struct feature signup_feature = {
    .routes = routes, .request_kinds = REQUEST_KINDS(&access_kind), .start = read_policy};
