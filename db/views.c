/* A connection makes a view when a statement first needs it. All of them, on every connection, would take 20 MB. */
#include "db/connection.h"

#define MISSING "no such table: "

static bool holds_views(const struct embedded_file *file)
{
    return text_ends(file->name, "views.sql");
}

void db_declare_views(struct ctx *c, const struct embedded_file *files)
{
    c->db->view_files = files;
}

static const char *find_view(const struct embedded_file *files, const char *opening)
{
    for (const struct embedded_file *file = files; file && file->name; file++) {
        const char *found = holds_views(file) ? strstr(file->content.data, opening) : NULL;

        if (found)
            return found;
    }
    return NULL;
}

const char *db_view_called_for(struct ctx *c, const char *message)
{
    if (!c->db->view_files || !text_starts(message, MISSING))
        return NULL;
    const char *opening = CONCAT(c, "CREATE TEMP VIEW ", message + strlen(MISSING), " ");
    const char *found = find_view(db_views, opening);
    return found ? found : find_view(c->db->view_files, opening);
}

bool db_make_missing_view(struct ctx *c)
{
    const char *sql = c->db->missing_view;
    sqlite3_stmt *statement;

    if (!sql)
        return false;
    recover(c);
    bool ok = (sqlite3_prepare_v2(c->db->handle, sql, -1, &statement, NULL) == SQLITE_OK
               && sqlite3_step(statement) == SQLITE_DONE)
           || db_fail(c, sql);
    sqlite3_finalize(statement);
    return ok;
}

static bool make_views_of(struct ctx *c, const struct embedded_file *files)
{
    for (const struct embedded_file *file = files; file->name; file++)
        if (holds_views(file) && !db_script(c, file->content.data))
            return reword(c, "%s: %s", file->name, c->error.message);
    return true;
}

bool db_make_views(struct ctx *c, const struct embedded_file *files)
{
    return make_views_of(c, db_views) && make_views_of(c, files);
}
