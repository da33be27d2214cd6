/* The Help page: the site's own text, which admins write, and a short guide to the portal. */
#include "db/audit.h"
#include "db/db.h"
#include "server/core/http/markup.h"
#include "server/core/http/visitor.h"
#include "server/core/portal/feature.h"

enum { MAX_CHARACTERS = 20000 };

static bool show_help(struct ctx *c, struct request *r)
{
    json_t *help;

    if (!db_row(c, "SELECT coalesce(max(text), '') AS text, max(saved_at) AS saved_at FROM help_text", IN(), &help))
        return false;
    if (!r->is_api)
        j_set(r->view, "blocks", markup_read(c, j_text(help, "text")));
    j_set(r->view, "is_active", r->visitor->is_active);
    return reply_value(r, help);
}

static bool store_text(struct ctx *c, const char *text)
{
    return db_run(c, "REPLACE INTO help_text VALUES (1, ?, :now)", IN(text))
        && audit(c, "site.help_saved", "help", NULL);
}

static bool save_help(struct ctx *c, struct request *r)
{
    const char *text;

    return input_lines(r, "text", OPTIONAL, MAX_CHARACTERS, &text) && tx_begin(c) && tx_end(c, store_text(c, text))
        && reply_done(r, "/help", "The Help page is saved.");
}

static const struct route routes[] = {
    {GET, "/help", APPLICANT, show_help, "help/index", .menu = "Help", .menu_group = MENU_TEAM},
    {GET, "/help/edit", ADMIN, show_help, "help/edit", .is_page_only = true},
    {POST, "/help", ADMIN, save_help, .form = "/help/edit", .scope = &admin_scope},
    {0},
};

const struct feature help_feature = {.routes = routes};
