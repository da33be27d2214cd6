#include "server/features/files/paths.h"

#include "agent/file_name.h"
#include "base/file.h"
#include "server/core/accounts/people.h"

#include <limits.h>

bool path_resolve(struct ctx *c, struct bytes given, const char *field, const char **path)
{
    struct buffer plain = buffer_new(c);
    struct person me;

    if (!people_me_on_cluster(c, &me))
        return false;
    if (memchr(given.data, '\0', given.size))
        return fail_field(c, field, "A path cannot hold a NUL byte.");

    const char *whole = file_name_decode(c, given.data);
    if (*whole != '/')
        whole = CONCAT(c, me.home, "/", whole + (text_equal(whole, "~") || text_starts(whole, "~/")));
    if (strlen(whole) >= PATH_MAX)
        return fail_field(c, field, "A path may be at most %d bytes long.", PATH_MAX - 1);
    for (char **part = text_split(c, whole, '/'); *part; part++) {
        if (text_equal(*part, "..") && plain.size)
            plain.data[plain.size = (size_t)(strrchr(plain.data, '/') - plain.data)] = '\0';
        else if (**part && !text_equal(*part, ".") && !text_equal(*part, ".."))
            buffer_format(&plain, "/%s", *part);
    }
    *path = plain.size ? file_name_encode(c, plain.data) : "/";
    return true;
}

bool input_path(struct request *r, const char *field, enum presence presence, const char **path)
{
    struct bytes given = input_bytes(r, field);
    const char *none;

    /* input_line says why nothing will do. */
    return (given.size || input_line(r, field, presence, 0, &none)) && path_resolve(r->c, given, field, path);
}

bool path_join(struct ctx *c, const char *folder, const char *name, const char *field, const char **path)
{
    if (!*name || strchr(name, '/') || text_equal(name, ".") || text_equal(name, ".."))
        return fail_field(c, field, "Give a name, without a slash.");
    return path_resolve(c, bytes_of(CONCAT(c, folder, "/", name)), field, path);
}

bool input_new_path(struct request *r, const char *field, const char **path)
{
    return input_path(r, field, REQUIRED, path)
        && (r->is_api || !input_has(r, "name") || path_join(r->c, *path, input_bytes(r, "name").data, "name", path));
}

const char *path_name(const char *path)
{
    return strrchr(path, '/') + 1;
}

char *path_link(struct ctx *c, const char *page, const char *path)
{
    return CONCAT(c, page, "?path=", url_encode(c, path));
}

/* Above the home, or above a volume's first folder, there is seldom anything that may be listed. */
bool path_show(struct ctx *c, struct request *r, const char *path)
{
    json_t *crumbs = j_array(c);
    struct person me;

    if (!people_me_on_cluster(c, &me))
        return false;
    path = file_name_for_page(c, path);
    for (const char *at = path; !text_equal(at, "/"); at = file_parent(c, at)) {
        const char *above = file_parent(c, at);
        bool is_home = text_equal(at, me.home), is_top = is_home || strrchr(above, '/') == above;
        json_array_insert(crumbs, 0,
                          OBJECT(c,
                                 {"name", J(is_home  ? "Home"
                                            : is_top ? at
                                                     : path_name(at))},
                                 {"path", J(at)}, {"is_last", J((bool)(at == path))}));
        if (is_top)
            break;
    }
    return json_object_update(r->view, OBJECT(c, {"path", J(path)}, {"name", J(path_name(path))},
                                              {"folder", J(file_parent(c, path))}, {"crumbs", J(crumbs)}))
        == 0;
}
