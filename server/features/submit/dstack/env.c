/* `env` and `commands`, with dstack's ${{ ... }} in them. */
#include "server/features/submit/dstack/parts.h"

#include "slurm/shell.h"

static bool is_name(const char *name)
{
    return text_only(name, LOWER UPPER DIGITS "_", 200) && !strchr(DIGITS, *name);
}

bool dstack_may_be_open(const char *name)
{
    return is_name(name) && !text_starts(name, "SLURM") && !text_starts(name, "DSTACK_");
}

/* Takes the text up to the next ${{ reference }} off `*rest`. `reference` is NULL at the end. */
static bool take_until_reference(struct ctx *c, const struct tree *at, const char **rest, struct buffer *text,
                                 const char **reference)
{
    const char *opening;

    while ((opening = strstr(*rest, "${{")) && opening > *rest && opening[-1] == '$') { /* $${{ is an escape */
        buffer_add_bytes(text, *rest, (size_t)(opening - *rest));
        *rest = opening + 1;
    }
    buffer_add_bytes(text, *rest, opening ? (size_t)(opening - *rest) : strlen(*rest));
    *reference = NULL;
    if (!opening)
        return true;

    const char *closing = strstr(opening, "}}");
    if (!closing)
        return tree_fail(c, at, "${{ is never closed.");
    *reference = text_trim(c, text_from(c, opening + 3, (size_t)(closing - opening - 3)));
    *rest = closing + 2;
    return true;
}

static bool leave_open(struct ctx *c, const struct tree *at, const char *name, struct dstack_task *task)
{
    if (!dstack_may_be_open(name))
        return tree_fail(c, at, "%.60s cannot be left open: it is no variable's name, or the job sets it.", name);
    if (!j_includes(task->open_names, name))
        j_push(task->open_names, name);
    return json_array_size(task->open_names) <= MAX_OPEN_VALUES
        || tree_fail(c, at, "at most %d values can be left open.", MAX_OPEN_VALUES);
}

static bool looks_secret(struct ctx *c, const char *name)
{
    const char *word = strrchr(name, '_') ? strrchr(name, '_') + 1 : name;

    return text_has_word("token key secret password", text_lower(c, word));
}

/* ${NAME} is that variable, and $${NAME} is those very characters. A bare $NAME means nothing. */
static void add_expanding(struct buffer *line, const char *text)
{
    struct ctx *c = line->c;
    struct buffer plain = buffer_new(c);

    while (*text) {
        size_t dollars = strspn(text, "$");
        const char *brace = text + dollars;
        size_t length = dollars && *brace == '{' ? strspn(brace + 1, LOWER UPPER DIGITS "_") : 0;

        if (!length || brace[length + 1] != '}' || strchr(DIGITS, brace[1])) {
            buffer_add_bytes(&plain, text, dollars ? dollars : 1);
            text += dollars ? dollars : 1;
            continue;
        }
        buffer_add_bytes(&plain, text, dollars / 2);
        if (dollars % 2) {
            buffer_format(line, "%s\"$%.*s\"", plain.size ? shell_quote(c, plain.data) : "", (int)length + 2, brace);
            buffer_clear(&plain);
        } else {
            buffer_add_bytes(&plain, brace, length + 2);
        }
        text = brace + length + 2;
    }
    buffer_add(line, plain.size ? shell_quote(c, plain.data) : "");
}

static bool add_export(struct ctx *c, const struct tree *at, const char *name, const char *value,
                       struct dstack_task *task)
{
    struct buffer line = buffer_new(c);
    const char *reference;

    if (*value && !strstr(value, "${") && looks_secret(c, name))
        dstack_warn(c, task, at,
                    "the value of %s goes in the script, which Slurm stores. Give its name alone to be asked for it.",
                    name);
    buffer_format(&line, "%s=", name);
    do {
        struct buffer text = buffer_new(c);

        if (!take_until_reference(c, at, &value, &text, &reference))
            return false;
        add_expanding(&line, text.data);
        if (reference && !text_starts(reference, "secrets."))
            return tree_fail(c, at, "env can refer only to secrets, not to %.60s.", reference);
        if (reference && !leave_open(c, at, strchr(reference, '.') + 1, task))
            return false;
        if (reference)
            buffer_format(&line, "\"${%s}\"", strchr(reference, '.') + 1);
    } while (reference);
    j_push(task->exports, line.data);
    return true;
}

bool dstack_read_env(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    json_t *names = j_object(c);

    if (value->kind == TREE_TEXT)
        return tree_fail(c, value, "env must be a list of NAME=value and NAME, or a map.");
    for (const struct tree *item = value->first; item; item = item->next) {
        const char *equals = strchr(item->text, '=');
        const char *name = item->key ? item->key : text_from(c, item->text, strcspn(item->text, "="));
        const char *given = !item->key ? (equals ? equals + 1 : NULL) : item->kind == TREE_TEXT ? item->text : NULL;

        /* What is no name may be a value that lost its name, so it is not repeated. */
        if (!is_name(name) || item->kind == TREE_LIST || item->kind == TREE_MAP)
            return tree_fail(c, item, "each entry of env must be %s, with letters, digits and _ in the name.",
                             item->key ? "NAME: value" : "NAME=value or NAME");
        if (json_object_get(names, name))
            return tree_fail(c, item, "env gives %s twice.", name);
        j_set(names, name, YES);
        if (!(given ? add_export(c, item, name, given, task) : leave_open(c, item, name, task)))
            return false;
    }
    return true;
}

static bool add_reference(struct ctx *c, const struct tree *at, const char *reference, struct dstack_task *task,
                          struct buffer *command)
{
    if (text_starts(reference, "groups"))
        return dstack_read_address(c, at, reference, task, command);
    if (!text_equal(reference, "run.args"))
        return tree_fail(c, at, "commands cannot refer to %.60s. Name a variable under env, and use that.", reference);
    task->argument_bytes += strlen(task->arguments);
    if (task->argument_bytes > MAX_COMMANDS_BYTES)
        return tree_fail(c, at, "with their arguments, the commands come to more than %d KiB.",
                         MAX_COMMANDS_BYTES >> 10);
    buffer_add(command, task->arguments);
    task->takes_arguments = true;
    return true;
}

bool dstack_read_commands(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    if (value->kind != TREE_LIST)
        return tree_fail(c, value, "%s must be a list, with a dash and a space before each command.", value->key);
    for (const struct tree *item = value->first; item; item = item->next) {
        struct buffer command = buffer_new(c);
        const char *rest = item->text, *reference;

        if (item->kind == TREE_LIST || item->kind == TREE_MAP)
            return tree_fail(c, item, "YAML reads this command as a %s. Put all of it in quotation marks.",
                             item->kind == TREE_MAP ? "map, for its colon or braces" : "list");
        do {
            if (!take_until_reference(c, item, &rest, &command, &reference))
                return false;
            if (reference && !add_reference(c, item, reference, task, &command))
                return false;
        } while (reference);
        if (*text_trim(c, command.data))
            j_push(task->commands, text_trim(c, command.data));
    }
    return true;
}
