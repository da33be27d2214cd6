#include "server/features/apps/kinds.h"

#include "base/config.h"
#include "base/embedded.h"
#include "base/file.h"
#include "server/features/apps/apps.h"

#include <glob.h>

#define MARKER "#APP "
#define ENDING ".sh"

enum { MAX_NAME_BYTES = 30, MAX_FILE_BYTES = 64 * 1024, DEFAULT_BUSY_PERCENT = 5 };

extern const struct embedded_file web_apps[];

static struct app_kind *kinds;

static bool setting_word(struct ctx *c, const char *value, void *target)
{
    return (text_only(value, LOWER UPPER DIGITS "_-./+", 200) || fail(c, E_INVALID, "must be one word"))
        && setting_text(c, value, target);
}

static bool read_line(struct ctx *c, const char *line, struct app_kind *kind)
{
    const struct setting keys[] = {
        {"", "title", setting_text, (void *)&kind->title},
        {"", "summary", setting_text, (void *)&kind->summary},
        {"", "program", setting_word, (void *)&kind->program},
        {"", "missing", setting_text, (void *)&kind->missing},
        {"", "cookie", setting_word, (void *)&kind->cookie},
        {"", "usage", setting_text, (void *)&kind->usage},
        {"", "pip", setting_text, (void *)&kind->pip},
        {"", "conda", setting_text, (void *)&kind->conda},
        {"", "checks_secret", setting_switch, &kind->checks_secret},
        {"", "is_terminal", setting_switch, &kind->is_terminal},
        {"", "opens_folder", setting_switch, &kind->opens_folder},
        {"", "needs_no_gpu", setting_switch, &kind->needs_no_gpu},
        {"", "uses_ray", setting_switch, &kind->uses_ray},
        {"", "takes_command", setting_switch, &kind->takes_command},
        {"", "takes_nodes", setting_switch, &kind->takes_nodes},
        {"", "is_service", setting_switch, &kind->is_service},
        {"", "says_ready", setting_switch, &kind->says_ready},
        {"", "busy_percent", setting_count, &kind->busy_percent},
    };
    const char *equals = strchr(line, '='), *key = text_trim(c, text_from(c, line, strcspn(line, "=")));

    if (!equals)
        return fail(c, E_INVALID, "expected \"" MARKER "key = value\"");
    for (size_t i = 0; i < COUNT(keys); i++)
        if (text_equal(keys[i].key, key))
            return keys[i].read(c, text_trim(c, equals + 1), keys[i].target)
                || reword(c, "%s %s", key, c->error.message);
    return fail(c, E_INVALID, "there is no key called %s", key);
}

bool app_kind_parse(struct ctx *c, const char *name, const char *text, struct app_kind *kind)
{
    struct buffer directives = buffer_new(c), script = buffer_new(c);
    char **lines = text_split(c, text_unix_lines(c, text), '\n');
    bool has_command = false;

    *kind = (struct app_kind){text_from(c, name, strlen(name) - strlen(ENDING)),
                              "",
                              "",
                              "",
                              "",
                              "",
                              "",
                              "",
                              "",
                              .busy_percent = DEFAULT_BUSY_PERCENT};
    if (!text_only(kind->name, LOWER DIGITS "-", MAX_NAME_BYTES) || *name == '-')
        return fail(c, E_INVALID, "%s: a name is at most %d small letters, digits and hyphens", name, MAX_NAME_BYTES);
    for (int i = 0; lines[i]; i++) {
        if (!text_starts(lines[i], MARKER))
            buffer_format(text_starts(lines[i], "#SBATCH") ? &directives : &script, "%s\n", lines[i]);
        else if (!read_line(c, lines[i] + strlen(MARKER), kind))
            return reword(c, "%s, line %d: %s", name, i + 1, c->error.message);
        has_command |= !strchr("#", *text_trim(c, lines[i]));
    }
    kind->directives = directives.data;
    kind->script = text_trim(c, script.data);
    return !*text || (*kind->title && has_command)
        || fail(c, E_INVALID, "%s: it needs a line \"" MARKER "title = ...\" and a command", name);
}

/* An empty file takes away the kind of its name. */
static bool add(struct ctx *c, const char *name, const char *text)
{
    struct app_kind *kind = NEW(c, struct app_kind, 1), **place = &kinds;

    if (!app_kind_parse(c, name, text, kind))
        return false;
    while (*place && !text_equal((*place)->name, kind->name))
        place = &(*place)->next;
    kind->next = *place ? (*place)->next : NULL;
    *place = *text ? kind : kind->next;
    return true;
}

static bool add_file(struct ctx *c, const char *path)
{
    struct bytes file;
    const char *text;

    return file_read(c, AT_FDCWD, path, MAX_FILE_BYTES, &file)
        && (text_decode_file(c, file, &text) || reword(c, "%s: %s", path, c->error.message))
        && (add(c, strrchr(path, '/') + 1, text) || reword(c, "%s/%s", file_parent(c, path), c->error.message));
}

bool app_kinds_load(struct ctx *c, const char *folder)
{
    bool ok = true;
    glob_t paths;

    kinds = NULL;
    for (const struct embedded_file *file = web_apps; file->name; file++)
        if (text_ends(file->name, ENDING) && !add(c, file->name, file->content.data))
            return false;
    if (access(folder, F_OK) == 0 && access(folder, R_OK | X_OK) != 0)
        return fail_errno(c, E_INVALID, "Cannot read the definitions of apps in %s", folder);
    if (glob(text_format(c, "%s/*" ENDING, folder), 0, NULL, &paths) != 0)
        return true;
    for (char **path = paths.gl_pathv; *path && ok; path++)
        ok = add_file(c, *path);
    globfree(&paths);
    return ok;
}

const struct app_kind *app_kinds(void)
{
    return kinds;
}

const struct app_kind *app_kind_named(const char *name)
{
    const struct app_kind *kind = kinds;

    while (kind && !text_equal(kind->name, name))
        kind = kind->next;
    return kind;
}

json_t *app_kind_describe(struct ctx *c, const struct app_kind *kind)
{
    return OBJECT(c, {"kind", J(kind->name)}, {"title", J(kind->title)}, {"summary", J(kind->summary)},
                  {"takes_command", J(kind->takes_command)}, {"takes_nodes", J(kind->takes_nodes)},
                  {"is_service", J(kind->is_service)}, {"is_terminal", J(kind->is_terminal)},
                  {"takes_workers", J(kind->uses_ray)});
}

json_t *apps_for_folders(struct ctx *c)
{
    json_t *found = j_array(c);

    for (const struct app_kind *kind = kinds; kind; kind = kind->next)
        if (kind->opens_folder)
            j_push(found, app_kind_describe(c, kind));
    return found;
}

const char *app_part(const char *name)
{
    const struct embedded_file *file = web_apps;

    while (file->name && !text_equal(file->name, name))
        file++;
    return file->content.data;
}
