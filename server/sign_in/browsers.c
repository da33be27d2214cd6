/* The browsers in which someone is signed in. A sign-in's public id is the start of its hash. */
#include "server/sign_in/handlers.h"

#include "db/audit.h"
#include "db/db.h"
#include "server/http/site.h"
#include "server/http/visitor.h"

struct sign {
    const char *token, *name;
};

/* Browsers name their forebears too, so the order matters. */
static const struct sign browsers[] = {{"Edg", "Edge"},       {"OPR/", "Opera"},        {"Firefox/", "Firefox"},
                                       {"FxiOS/", "Firefox"}, {"Chrome/", "Chrome"},    {"CriOS/", "Chrome"},
                                       {"Safari/", "Safari"}, {NULL, "Unknown browser"}};
static const struct sign systems[] = {
    {"Android", "Android"}, {"iPhone", "iPhone"}, {"iPad", "iPad"},   {"CrOS", "ChromeOS"},
    {"Windows", "Windows"}, {"Mac OS", "macOS"},  {"Linux", "Linux"}, {0}};

static const char *first_found(const struct sign *signs, const char *user_agent)
{
    while (signs->token && !strstr(user_agent, signs->token))
        signs++;
    return signs->name;
}

static const char *name_browser(struct ctx *c, const char *user_agent)
{
    const char *browser = first_found(browsers, user_agent), *system = first_found(systems, user_agent);

    return system ? text_format(c, "%s on %s", browser, system) : browser;
}

bool list_sign_ins(struct ctx *c, struct request *r)
{
    json_t *rows, *row;
    int64_t before;
    size_t i;

    if (!input_cursor(r, &before)
        || !db_rows(c,
                    "SELECT rowid AS cursor, substr(hash, 1, 12) AS id, user_agent AS browser, address, method,"
                    " created_at, seen_at, hash = ? AS is_current FROM session"
                    " WHERE person_id = :me AND seen_at > :now - ? AND created_at > :now - ? AND cursor < ?" LIST_ORDER,
                    IN(session_hash(r), site.idle_seconds, site.lifetime_seconds, before), &rows))
        return false;
    json_array_foreach (rows, i, row)
        j_set(row, "browser", name_browser(c, j_text(row, "browser")));
    j_set(r->view, "tab", "sign-ins");
    j_set(r->view, "has_others", (bool)(json_array_size(rows) > 1));
    return reply_list(r, rows);
}

static bool delete_session(struct ctx *c, const char *id)
{
    const char *address;

    return (db_one(c, "DELETE FROM session WHERE person_id = :me AND substr(hash, 1, 12) = ? RETURNING address", IN(id),
                   OUT(&address))
            || not_found(c, "There is no such sign-in. It may have ended already."))
        && audit(c, "person.sign_in_ended", c->actor.name, address);
}

bool end_sign_in(struct ctx *c, struct request *r)
{
    return tx_begin(c) && tx_end(c, delete_session(c, path_text(r, "id")))
        && reply_done(r, "/account/sign-ins", "That browser is signed out.");
}

bool end_other_sign_ins(struct ctx *c, struct request *r)
{
    return tx_begin(c) && tx_end(c, sessions_end_others(c, r) && audit(c, "person.sign_ins_ended", c->actor.name, NULL))
        && reply_done(r, "/account/sign-ins",
                      r->is_api ? "Every browser is signed out." : "Every other browser is signed out.");
}
