/* "Why can't I log in?": each thing that a login over SSH needs, how it stands, and what to do. */
#include "agent/client.h"
#include "base/size.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/core/http/throttle.h"
#include "server/core/portal/feature.h"
#include "server/features/keys/keys.h"
#include "server/features/lifecycle/lifecycle.h"
#include "server/features/storage/storage.h"

struct report {
    struct ctx *c;
    struct person person;
    json_t *checks, *latest;
    bool has_problem;
};

static const struct throttle republishing = {"keys republished by", 10, HOUR};

/* `state` is ok, warning, problem or unknown. Each of these helpers is true. */
static bool find(struct report *report, const char *name, const char *state, const char *finding, const char *advice)
{
    report->latest = OBJECT(report->c, {"name", J(name)}, {"state", J(state)}, {"finding", J(finding)},
                            {"advice", J(advice)}, {"command", json_null()}, {"link", json_null()});
    j_push(report->checks, report->latest);
    report->has_problem = report->has_problem || text_equal(state, "problem");
    return true;
}

static bool pass(struct report *report, const char *name, const char *finding)
{
    return find(report, name, "ok", finding, NULL);
}

/* An admin who checks someone else is sent to that person's page, not to their own keys. */
static bool refer(struct report *report, const char *own_page)
{
    j_set(report->latest, "link",
          report->person.id == report->c->actor.id ? own_page
                                                   : text_format(report->c, "/users/%s", report->person.username));
    return true;
}

static bool suggest(struct report *report, const char *command)
{
    j_set(report->latest, "command", command);
    return true;
}

static bool check_state(struct report *report)
{
    const struct person *person = &report->person;
    struct ctx *c = report->c;
    const char *reason = "";

    if (text_equal(person->state, "applicant"))
        return find(report, "account", "problem", "The account has not been approved.",
                    "See where the application stands, and answer any question on it.")
            && refer(report, "/requests");
    if (text_equal(person->state, "provisioning"))
        return find(report, "account", "problem", "The account is approved, and is still being made.",
                    "Wait for the email that says it is ready.")
            && refer(report, "/requests");
    if (!text_equal(person->state, "active"))
        return (db_one(c, "SELECT reason FROM suspension WHERE person_id = ?", IN(person->id), OUT(&reason))
                || recover_from(c, E_NOT_FOUND))
            && find(report, "account", "problem",
                    text_trim(c, text_format(c, "The account is %s. %s", person->state, reason)),
                    "An admin can open it again.")
            && refer(report, "/");
    if (!person->home)
        return find(report, "account", "problem", "This login is for the portal only, with no account on the cluster.",
                    "An admin can add a researcher's account under another name.");
    return pass(report, "account", text_format(c, "The account %s is active.", person->username));
}

static bool check_end(struct report *report)
{
    struct ctx *c = report->c;
    int64_t ends_at;

    if (!db_one(c, "SELECT ends_at FROM term WHERE person_id = ?", IN(report->person.id), OUT(&ends_at)))
        return recover_from(c, E_NOT_FOUND) && pass(report, "end_date", "The account has no end date.");
    if (ends_at <= clock_now())
        return find(report, "end_date", "problem", text_format(c, "The account ended on %s.", expiry_day(c, ends_at)),
                    "An admin can give it a new end date.")
            && refer(report, "/renew");

    const char *finding = text_format(c, "The account ends on %s.", expiry_day(c, ends_at));
    if (ends_at > clock_now() + 30 * DAY)
        return pass(report, "end_date", finding);
    return find(report, "end_date", "warning", finding, "Ask to renew it before then.") && refer(report, "/renew");
}

static bool check_keys(struct report *report, const json_t *keys, int64_t expired_count)
{
    if (json_array_size(keys))
        return pass(report, "keys",
                    text_format(report->c, "%zu %s registered and in date.", json_array_size(keys),
                                json_array_size(keys) == 1 ? "key is" : "keys are"));
    return find(report, "keys", "problem",
                expired_count ? "Every registered key has expired." : "No key is registered.",
                "Add a public key in the portal. ~/.ssh/authorized_keys is not read.")
        && refer(report, "/keys");
}

static bool check_published(struct report *report, const json_t *keys, const json_t *facts, bool *can_publish)
{
    struct ctx *c = report->c;
    json_t *missing = j_array(c), *key;
    size_t i;

    json_array_foreach (keys, i, key)
        if (!strstr(or_empty(j_text(facts, "keys")), j_text(key, "blob")))
            j_push(missing, j_text(key, "fingerprint"));
    if (j_text(facts, "keys_error")) {
        *can_publish = true;
        return find(report, "published_keys", "problem",
                    c->actor.is_admin ? j_text(facts, "keys_error") : "The login nodes cannot use the file of keys.",
                    "Publish the keys again. If that does not help, an admin has to mend the folder of keys.");
    }
    if (!json_array_size(missing))
        return pass(report, "published_keys", "The login nodes have every one of them.");
    *can_publish = true;
    return find(report, "published_keys", "problem",
                text_format(c, "The login nodes lack %s.", j_join(c, missing, ", ")),
                "A new key takes a few seconds. Otherwise, publish the keys again.");
}

static bool check_unix_user(struct report *report, const json_t *facts)
{
    struct ctx *c = report->c;
    const char *fault = NULL;

    if (!j_get(facts, "uid"))
        fault = "The cluster does not know this user. Its directory may be down.";
    else if (j_text(facts, "missing_group"))
        fault = text_format(c, "The user is not in the group %s, so sshd does not read their keys.",
                            j_text(facts, "missing_group"));
    else if (j_bool(facts, "is_expired"))
        fault = "The Unix account has an expiry date of its own, which has passed.";
    else if (!j_bool(facts, "has_shell"))
        fault = text_format(c, "The login shell, %s, is missing or allows no login.", j_text(facts, "shell"));
    return fault ? find(report, "unix_user", "problem", fault, "Only an admin can mend this, outside the portal.")
                 : pass(report, "unix_user", "The cluster knows the user, who has a working shell.");
}

static bool check_home(struct report *report, const json_t *facts)
{
    struct ctx *c = report->c;
    const char *home = j_text(facts, "home");
    int64_t mode = j_int(facts, "home_mode");

    if (j_text(facts, "home_error"))
        return find(report, "home", "problem", text_format(c, "%s: %s.", home, j_text(facts, "home_error")),
                    "An admin has to look at the file system.");
    if (!j_bool(facts, "owns_home"))
        return find(report, "home", "problem", text_format(c, "%s is not a folder of this user.", home),
                    "An admin can run this as root:")
            && suggest(report, text_format(c, "chown %s: %s", report->person.username, home));
    if ((mode & 0700) != 0700)
        return find(report, "home", "problem",
                    text_format(c, "%s has the mode %03o, which shuts its owner out.", home, (int)mode),
                    "Its owner or an admin can run this:")
            && suggest(report, text_format(c, "chmod u+rwx %s", home));
    if (mode & 0022)
        return find(report, "home", "warning",
                    text_format(c, "Other people can write to %s (mode %03o), and so run code as its owner.", home,
                                (int)mode),
                    "Its owner or an admin can run this:")
            && suggest(report, text_format(c, "chmod go-w %s", home));
    return pass(report, "home", text_format(c, "%s has the right owner and permissions.", home));
}

static bool check_quota(struct report *report)
{
    struct ctx *c = report->c;
    int64_t id, used, limit, files, file_limit;
    bool is_enforced;

    if (!db_one(c,
                "SELECT id, used_bytes, total_limit_bytes, used_files, limit_files, is_enforced"
                " FROM space_status space JOIN place USING (place) WHERE kind = 'home' AND owner_id = ?"
                " AND space.read_at IS NOT NULL",
                IN(report->person.id), OUT(&id, &used, &limit, &files, &file_limit, &is_enforced)))
        return recover_from(c, E_NOT_FOUND)
            && find(report, "quota", "unknown", "The home's usage has not been read.", NULL);

    bool lacks_bytes = limit && used >= limit - limit / 50, lacks_files = file_limit && files >= file_limit;
    const char *amount = lacks_files ? text_format(c, "%" PRId64 " of %" PRId64 " files", files, file_limit)
                       : limit       ? text_format(c, "%s of %s", size_format(c, used), size_format(c, limit))
                                     : size_format(c, used);
    if (!is_enforced || (!lacks_bytes && !lacks_files))
        return pass(report, "quota", text_format(c, "The home holds %s.", amount));
    find(report, "quota", "problem", text_format(c, "The home is full: it holds %s.", amount),
         "VS Code, X11 and anything else that writes at login will fail. Log in with plain ssh and delete some files, "
         "or ask for more.");
    j_set(report->latest, "link", space_page(c, id));
    return true;
}

static bool check_cluster(struct report *report, struct request *r)
{
    struct ctx *c = report->c;
    bool is_active = text_equal(report->person.state, "active"), can_publish = false;
    json_t *keys, *facts;
    int64_t count;

    if (!db_rows(c,
                 "SELECT blob, fingerprint FROM ssh_key WHERE person_id = ? AND coalesce(expires_at > :now, true)"
                 " ORDER BY id",
                 IN(report->person.id), &keys)
        || !db_one(c, "SELECT count(*) FROM ssh_key WHERE person_id = ?", IN(report->person.id), OUT(&count))
        || !check_keys(report, keys, count))
        return false;
    j_set(r->view, "keys", keys);
    if (!agent_stream_files(c, "user.check_login", OBJECT(c, {"user", J(report->person.username)}), (struct sink){0},
                            &facts)) {
        const char *cause = recover(c).message;

        return find(report, "unix_user", "unknown",
                    c->actor.is_admin ? cause : "The portal cannot look at the cluster just now.",
                    "The published keys and the home were not checked. Try again in a while.");
    }
    if ((is_active && json_array_size(keys) && !check_published(report, keys, facts, &can_publish))
        || !check_unix_user(report, facts))
        return false;
    j_set(r->view, "can_publish", can_publish);
    return !j_get(facts, "uid") || check_home(report, facts);
}

/* Oneself, or for an admin anyone. */
static bool find_subject(struct ctx *c, struct request *r, struct person *person)
{
    const char *username;

    if (!input_line(r, "user", OPTIONAL, 100, &username))
        return false;
    if (!*username || text_equal(username, c->actor.name))
        return people_get(c, c->actor.id, person);
    return c->actor.is_admin ? people_named(c, username, person) : fail(c, E_NOT_FOUND, "There is no such person.");
}

static bool show_login_check(struct ctx *c, struct request *r)
{
    struct report report = {c, .checks = j_array(c)};

    if (!find_subject(c, r, &report.person) || !check_state(&report)
        || (report.person.home && !(check_end(&report) && check_cluster(&report, r) && check_quota(&report))))
        return false;
    j_set(r->view, "is_mine", (bool)(report.person.id == c->actor.id));
    return reply_value(r, OBJECT(c, {"username", J(report.person.username)}, {"has_problem", J(report.has_problem)},
                                 {"checks", J(report.checks)}));
}

static bool publish_again(struct ctx *c, struct request *r)
{
    struct person person;

    return find_subject(c, r, &person)
        && (person.home || fail(c, E_CONFLICT, "%s has no account on the cluster.", person.username))
        && (c->actor.is_admin || throttle_spend(c, &republishing, c->actor.name)) && tx_begin(c)
        && tx_end(c, keys_republish(c, person.id) && audit(c, "key.republished", person.username, NULL))
        && reply_done(r, text_format(c, "/login-check?user=%s", url_encode(c, person.username)),
                      "The keys are being published. Check again in a few seconds.");
}

static const struct route routes[] = {
    {GET, "/login-check", APPLICANT, show_login_check, "login_check/index", .pool = WAITS},
    {POST, "/login-check/publish", SIGNED_IN, publish_again, .scope = &keys_scope},
    {0},
};

const struct feature login_check_feature = {.routes = routes};
