#include "server/features/sweeps/grid.h"

#include "base/sheet.h"

/* A shell runs what some of these are set to, and with the others the script would break. */
#define SHELL_NAMES                                                                                                    \
    "_ ARGC CDPATH COLUMNS DIRSTACK EGID ENV EPOCHREALTIME EPOCHSECONDS ERRNO EUID FPATH FUNCNAME FUNCNEST GID "       \
    "GLOBIGNORE GROUPS HISTCMD HISTSIZE HOME IFS JOBMAX KEYTIMEOUT LINENO LINES LISTMAX MAILCHECK OLDPWD OPTARG "      \
    "OPTIND PATH PIPESTATUS PPID PROMPT4 PROMPT_COMMAND PS1 PS2 PS3 PS4 PWD RANDOM SAVEHIST SECONDS SHELLOPTS SHLVL "  \
    "SRANDOM TMOUT TRY_BLOCK_ERROR TRY_BLOCK_INTERRUPT UID ZDOTDIR ZLE_RPROMPT_INDENT SWEEP_RESULT "                   \
    "sweep_folder sweep_program"

enum { MOST_VARIABLES = 20, MOST_NAME_BYTES = 60, MOST_VALUE_BYTES = 1000, MOST_RANGE_DIGITS = 9 };

int64_t grid_task_count(json_t *grid)
{
    int64_t count = 1;
    const char *name;
    json_t *values;

    json_object_foreach (grid, name, values)
        count *= (int64_t)json_array_size(values);
    return count;
}

json_t *grid_values(struct ctx *c, json_t *grid, int64_t index)
{
    size_t stride = (size_t)grid_task_count(grid);
    json_t *chosen = j_object(c), *values;
    const char *name;

    json_object_foreach (grid, name, values) {
        stride /= json_array_size(values);
        j_set(chosen, name, json_array_get(values, (size_t)index / stride % json_array_size(values)));
    }
    return chosen;
}

static bool check_name(struct ctx *c, const json_t *grid, const char *name)
{
    if (!text_only(name, LOWER UPPER DIGITS "_", MOST_NAME_BYTES) || strspn(name, DIGITS))
        return fail_field(c, "grid",
                          "\"%.60s\" cannot name a variable. Use up to %d letters, digits and _, with no digit first.",
                          name, MOST_NAME_BYTES);
    if (text_has_word(SHELL_NAMES, name) || text_starts(name, "BASH") || text_starts(name, "SLURM"))
        return fail_field(c, "grid", "The shell, Slurm or the portal sets %s. Choose another name.", name);
    if (json_object_get(grid, name))
        return fail_field(c, "grid", "%s is given twice. Put all its values together.", name);
    return json_object_size(grid) < MOST_VARIABLES
        || fail_field(c, "grid", "A grid may have at most %d variables.", MOST_VARIABLES);
}

static bool add_variable(struct ctx *c, json_t *grid, const char *name, json_t *values)
{
    json_t *value;
    size_t i;

    if (!json_array_size(values))
        return fail_field(c, "grid", "%s has no values. Give it a list of them.", name);
    json_array_foreach (values, i, value)
        if (json_string_length(value) > MOST_VALUE_BYTES || text_has_control(json_string_value(value), ""))
            return fail_field(c, "grid", "Value %zu of %s has a control character, or more than %d bytes.", i + 1, name,
                              MOST_VALUE_BYTES);
    j_set(grid, name, values);
    if (grid_task_count(grid) > MOST_TASKS)
        return fail_field(c, "grid", "With %s the grid has %" PRId64 " tasks, and a sweep may have at most %d.", name,
                          grid_task_count(grid), MOST_TASKS);
    return strlen(j_dump(c, grid)) <= MOST_GRID_BYTES
        || fail_field(c, "grid", "A grid's values may have at most %d KiB in all.", MOST_GRID_BYTES >> 10);
}

static bool check_is_not_empty(struct ctx *c, const json_t *grid)
{
    return json_object_size(grid) || fail_field(c, "grid", "Give at least one variable, as in LR=0.1,0.01");
}

static bool read_range(struct ctx *c, const char *text, int64_t *first, int64_t *last)
{
    size_t digits = strspn(text, DIGITS);

    return digits <= MOST_RANGE_DIGITS && text_starts(text + digits, "..")
        && text_only(text + digits + 2, DIGITS, MOST_RANGE_DIGITS) && text_to_int(text_from(c, text, digits), first)
        && text_to_int(text + digits + 2, last);
}

/* As in bash, 08..10 keeps its zeros. What the line has in quotes is no range. */
static bool add_value_or_range(struct ctx *c, const char *name, const char *line, const char *text, json_t *values)
{
    int64_t first, last;

    if (!read_range(c, text, &first, &last) || strstr(line, CONCAT(c, "\"", text, "\""))) {
        j_push(values, text);
        return true;
    }
    if (last < first)
        return fail_field(c, "grid", "The range %s of %s must go upwards.", text, name);
    if (last - first + (int64_t)json_array_size(values) >= MOST_TASKS)
        return fail_field(c, "grid", "With the range %s, %s has more values than the %d tasks that a sweep may have.",
                          text, name, MOST_TASKS);
    for (int64_t number = first; number <= last; number++)
        j_push(values, text_format(c, "%0*" PRId64, *text == '0' ? (int)strspn(text, DIGITS) : 0, number));
    return true;
}

static bool add_line(struct ctx *c, json_t *grid, const char *line)
{
    const char *equals = strchr(line, '=');
    json_t *values = j_array(c), *cell;
    size_t open_row, i;

    if (!equals)
        return fail_field(c, "grid", "\"%.60s\" has no =. Write a name and its values, as in LR=0.1,0.01", line);
    const char *name = text_trim(c, text_from(c, line, (size_t)(equals - line)));
    if (!check_name(c, grid, name))
        return false;
    json_t *cells = json_array_get(sheet_split(c, equals + 1, ',', &open_row), 0);
    if (open_row)
        return fail_field(c, "grid", "A quotation mark among the values of %s is never closed.", name);
    json_array_foreach (cells, i, cell) {
        if (!json_string_length(cell) && !strstr(equals, "\"\""))
            return fail_field(c, "grid", "%s has a comma too many. For an empty value, write \"\".", name);
        if (!add_value_or_range(c, name, equals, json_string_value(cell), values))
            return false;
    }
    return add_variable(c, grid, name, values);
}

bool grid_from_text(struct ctx *c, const char *text, json_t **grid)
{
    text += text_starts(text, "\uFEFF") ? strlen("\uFEFF") : 0;
    *grid = j_object(c);
    for (char **each = text_split(c, text_unix_lines(c, text), '\n'); *each; each++) {
        const char *line = text_trim(c, *each);

        if (*line && *line != '#' && !add_line(c, *grid, line))
            return false;
    }
    return check_is_not_empty(c, *grid);
}

bool grid_from_json(struct ctx *c, json_t *given, json_t **grid)
{
    json_t *list, *value;
    const char *name;
    size_t i;

    *grid = j_object(c);
    json_object_foreach (given, name, list) {
        json_t *values = j_array(c);

        if (!check_name(c, *grid, name))
            return false;
        json_array_foreach (list, i, value) {
            if (!json_is_string(value) && !json_is_number(value) && !json_is_boolean(value))
                return fail_field(c, "grid", "Value %zu of %s must be a string, a number or a boolean.", i + 1, name);
            j_push(values, json_is_string(value) ? json_string_value(value) : j_dump(c, value));
        }
        if (!add_variable(c, *grid, name, values))
            return false;
    }
    return check_is_not_empty(c, *grid);
}

static void write_value(struct buffer *out, const char *value)
{
    const char *quote = !*value || strpbrk(value, " ,\"") || strstr(value, "..") ? "\"" : "";

    buffer_add(out, quote);
    for (; *value; value++)
        buffer_format(out, "%s%c", *value == '"' ? "\"" : "", *value);
    buffer_add(out, quote);
}

char *grid_to_text(struct ctx *c, json_t *grid)
{
    struct buffer text = buffer_new(c);
    json_t *values, *value;
    const char *name;
    size_t i;

    json_object_foreach (grid, name, values) {
        buffer_add(&text, name);
        json_array_foreach (values, i, value) {
            buffer_add_char(&text, i ? ',' : '=');
            write_value(&text, json_string_value(value));
        }
        buffer_add_char(&text, '\n');
    }
    return text.data;
}
