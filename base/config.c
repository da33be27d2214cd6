#include "base/config.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"

#include <ini.h>

struct reading {
    struct ctx *c;
    const struct setting *const *tables;
    char **lines;
    int line;     /* the number of the line last handed to inih */
    json_t *seen; /* "section key" -> line */
};

bool setting_text(struct ctx *c, const char *value, void *target)
{
    *(const char **)target = text_copy(c, value);
    return true;
}

bool setting_path(struct ctx *c, const char *value, void *target)
{
    char *path = text_copy(c, value);

    if (*path && *path != '/')
        return fail(c, E_INVALID, "must be an absolute path");
    for (size_t size = strlen(path); size > 1 && path[size - 1] == '/'; size--)
        path[size - 1] = '\0';
    *(const char **)target = path;
    return true;
}

bool setting_url(struct ctx *c, const char *value, void *target)
{
    if (*value
        && ((!text_starts(value, "http://") && !text_starts(value, "https://")) || text_ends(value, "//")
            || strpbrk(value, " \t?#")))
        return fail(c, E_INVALID, "must be an address that starts with http:// or https://");
    *(const char **)target = text_from(c, value, strlen(value) - text_ends(value, "/"));
    return true;
}

bool setting_count(struct ctx *c, const char *value, void *target)
{
    int64_t *count = target;

    return (text_to_int(value, count) && *count >= 1 && *count <= INT32_MAX)
        || fail(c, E_INVALID, "must be a whole number from 1 to %d", INT32_MAX);
}

bool setting_duration(struct ctx *c, const char *value, void *target)
{
    static const char units[] = "smhd";
    static const int64_t unit_seconds[] = {1, MINUTE, HOUR, DAY};
    size_t digits = strspn(value, DIGITS);
    const char *unit = text_trim(c, value + digits);
    int64_t count;

    if (digits > 8 || !text_to_int(text_from(c, value, digits), &count) || !count || !text_only(unit, units, 1))
        return fail(c, E_INVALID, "must be a length of time such as 30s, 10m, 12h or 7d");
    *(int64_t *)target = count * unit_seconds[strchr(units, *unit) - units];
    return true;
}

bool setting_switch(struct ctx *c, const char *value, void *target)
{
    value = text_lower(c, value);
    *(bool *)target = text_has_word("yes true on", value);
    return *(bool *)target || text_has_word("no false off", value) || fail(c, E_INVALID, "must be yes or no");
}

/* With a NULL key, any setting of the section. */
static const struct setting *find_setting(const struct reading *reading, const char *section, const char *key)
{
    for (const struct setting *const *table = reading->tables; *table; table++)
        for (const struct setting *setting = *table; setting->key; setting++)
            if (text_equal(setting->section, section) && (!key || text_equal(setting->key, key)))
                return setting;
    return NULL;
}

static const char *full_name(struct ctx *c, const struct setting *setting)
{
    return text_format(c, "[%s] %s", setting->section, setting->key);
}

static int take_value(void *user, const char *section, const char *key, const char *value)
{
    struct reading *reading = user;
    struct ctx *c = reading->c;
    const struct setting *setting = find_setting(reading, section, key);

    if (!*section)
        return fail(c, E_INVALID, "%s stands before any [section]", key);
    if (!setting)
        return fail(c, E_INVALID, "[%s] has no setting called %s", section, key);
    const char *name = full_name(c, setting);
    if (j_get(reading->seen, name))
        return fail(c, E_INVALID, "%s is already set on line %d", name, (int)j_int(reading->seen, name));
    if (!*value && !text_equal(setting->fallback, ""))
        return fail(c, E_INVALID, "%s needs a value", name);
    j_set(reading->seen, name, reading->line);
    return setting->read(c, value, setting->target) || reword(c, "%s %s", name, c->error.message);
}

/* Hands inih one trimmed line, since it would split a long one and join an indented one to the last. */
static char *next_line(char *into, int capacity, void *user)
{
    struct reading *reading = user;
    struct ctx *c = reading->c;

    if (c->error.code || !reading->lines[reading->line])
        return NULL;
    const char *line = text_trim(c, reading->lines[reading->line++]);
    if (*line == '#' || *line == ';')
        line = "";
    if (strlen(line) + 3 > (size_t)capacity)
        fail(c, E_INVALID, "the line is longer than %d bytes", capacity - 3);
    else if (*line == '[' && strchr(line, ']')
             && !find_setting(reading, text_from(c, line + 1, strcspn(line, "]") - 1), NULL))
        fail(c, E_INVALID, "there is no section called %s", line);
    return c->error.code ? NULL : memcpy(into, line, strlen(line) + 1);
}

static bool apply_fallbacks(const struct reading *reading)
{
    struct ctx *c = reading->c;

    for (const struct setting *const *table = reading->tables; *table; table++) {
        for (const struct setting *setting = *table; setting->key; setting++) {
            if (j_get(reading->seen, full_name(c, setting)))
                continue;
            if (!setting->fallback)
                return fail(c, E_INVALID, "%s is missing", full_name(c, setting));
            if (!setting->read(c, setting->fallback, setting->target))
                return false;
        }
    }
    return true;
}

static bool read_lines(struct ctx *c, const char *path, char ***lines)
{
    struct bytes file;
    const char *text;

    if (!file_read(c, AT_FDCWD, path, 1 << 20, &file))
        return false;
    if (!text_decode_file(c, file, &text)) {
        reword(c, "%s: %s", path, c->error.message);
        return false;
    }
    *lines = text_split(c, text_unix_lines(c, text), '\n');
    return true;
}

bool config_section_names(struct ctx *c, const char *path, const char *kind, json_t **names)
{
    const char *start = CONCAT(c, "[", kind, " ");
    char **lines;

    *names = j_array(c);
    if (!read_lines(c, path, &lines))
        return false;
    for (; *lines; lines++) {
        const char *line = text_trim(c, *lines);
        if (!text_starts(line, start))
            continue;

        const char *name = text_from(c, line + strlen(start), strcspn(line + strlen(start), "]"));
        if (!j_includes(*names, name))
            j_push(*names, name);
    }
    return true;
}

bool config_read(struct ctx *c, const char *path, const struct setting *const *tables)
{
    struct reading reading = {c, tables, NULL, 0, j_object(c)};

    if (!read_lines(c, path, &reading.lines))
        return false;

    int bad_line = ini_parse_stream(next_line, &reading, take_value, &reading);
    if (bad_line && (bad_line < reading.line || !c->error.code)) {
        recover(c);
        return fail(c, E_INVALID, "%s, line %d: expected \"key = value\" or \"[section]\"", path, bad_line);
    }
    if (c->error.code)
        return reword(c, "%s, line %d: %s", path, reading.line, c->error.message);
    return apply_fallbacks(&reading) || reword(c, "%s: %s", path, c->error.message);
}
