/* The browsers in which someone is signed in. A session's public id is the start of its hash. */
#include "server/features/sign_in/handlers.h"

#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/sessions.h"
#include "server/core/http/site.h"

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

bool list_sessions(struct ctx *c, struct request *r)
{
    struct table rows;
    int64_t before;

    if (!input_cursor(r, &before)
        || !db_table(c,
                     "SELECT rowid AS cursor, substr(hash, 1, 12) AS id, user_agent AS browser, address, method,"
                     " created_at, seen_at, hash = :hash AS is_current FROM session WHERE person_id = :me"
                     " AND seen_at > :now - :idle_seconds AND created_at > :now - :lifetime_seconds"
                     " AND cursor < :before" LIST_ORDER,
                     IN(NAMED(hash, session_hash(r)), site.idle_seconds, site.lifetime_seconds, before), &rows))
        return false;
    for (size_t i = 0; i < rows.row_count; i++) {
        struct cell *browser = table_cell(&rows, i, "browser");

        *browser = cell_text(name_browser(c, cell_as_text(*browser)));
    }
    j_set(r->view, "tab", "sessions");
    j_set(r->view, "has_others", (bool)(rows.row_count > 1));
    return reply_list(r, rows);
}

bool end_session(struct ctx *c, struct request *r)
{
    return tx_begin(c) && tx_end(c, session_end_named(c, path_text(r, "id")))
        && reply_done(r, "/account/sign-ins", "That browser is signed out.");
}

bool end_other_sessions(struct ctx *c, struct request *r)
{
    return tx_begin(c) && tx_end(c, sessions_end_others(c, r) && audit(c, "person.sign_ins_ended", c->actor.name, NULL))
        && reply_done(r, "/account/sign-ins",
                      r->is_api ? "Every browser is signed out." : "Every other browser is signed out.");
}
