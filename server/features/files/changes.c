/* Making a folder, and moving, copying and deleting. */
#include "server/features/files/handlers.h"

#include "base/file.h"
#include "server/features/files/channel.h"
#include "server/features/files/paths.h"

static bool ask(struct ctx *c, struct request *r, const char *verb, json_t *arguments, json_t **result)
{
    return files_call(c, r, verb, arguments, (struct sink){0}, result);
}

static const char *page_above(struct ctx *c, const char *path)
{
    return path_link(c, "/files", file_parent(c, path));
}

bool make_folder(struct ctx *c, struct request *r)
{
    const char *path;

    return input_new_path(r, "path", &path) && ask(c, r, "files.make_folder", OBJECT(c, {"path", J(path)}), NULL)
        && reply_created(r, OBJECT(c, {"path", J(path)}), path_link(c, "/files", path), "The folder is made.");
}

bool show_manage(struct ctx *c, struct request *r)
{
    const char *path;
    json_t *found;

    if (!input_path(r, input_has(r, "from") ? "from" : "path", REQUIRED, &path) || !path_show(c, r, path))
        return false;
    if (!ask(c, r, "files.look", OBJECT(c, {"path", J(path)}), &found)) {
        if (c->error.code != E_NOT_FOUND && c->error.code != E_FORBIDDEN && c->error.code != E_INVALID)
            return false;
        recover(c); /* a link can be moved or deleted wherever it leads */
        found = j_object(c);
    }
    form_fill(r, OBJECT(c, {"to", J(j_get(r->view, "folder"))}, {"name", J(j_get(r->view, "name"))}));
    return reply_value(r, found);
}

static bool relocate(struct ctx *c, struct request *r, const char *verb, const char *notice)
{
    const char *from, *to;

    return input_path(r, "from", REQUIRED, &from) && input_new_path(r, "to", &to)
        && ask(c, r, verb, OBJECT(c, {"from", J(from)}, {"to", J(to)}, {"replaces", J(input_flag(r, "replace"))}), NULL)
        && reply_value(r, OBJECT(c, {"path", J(to)})) && reply_done(r, page_above(c, to), notice);
}

bool move_file(struct ctx *c, struct request *r)
{
    return relocate(c, r, "files.move", "Moved.");
}

bool copy_file(struct ctx *c, struct request *r)
{
    return relocate(c, r, "files.copy", "Copied.");
}

bool show_deletion(struct ctx *c, struct request *r)
{
    const char *path;
    json_t *counts;

    return input_path(r, "path", REQUIRED, &path) && ask(c, r, "files.count", OBJECT(c, {"path", J(path)}), &counts)
        && path_show(c, r, path) && reply_value(r, counts);
}

bool delete_file(struct ctx *c, struct request *r)
{
    int64_t max_files = INT64_MAX;
    const char *path;
    json_t *counts;

    return input_path(r, "path", REQUIRED, &path) && input_int(r, "max_files", &max_files)
        && ask(c, r, "files.delete", OBJECT(c, {"path", J(path)}, {"max_files", J(max_files)}), &counts)
        && reply_value(r, counts)
        && reply_done(r, page_above(c, path),
                      j_int(counts, "folders")
                          ? CONCAT(c, "Deleted the folder, with ", text_count(c, j_int(counts, "files"), "file"), ".")
                          : "Deleted.");
}
