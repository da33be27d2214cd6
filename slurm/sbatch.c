#include "slurm/sbatch.h"

#include "slurm/directives.h"
#include "slurm/sbatch_options.h"

static bool find_long(struct ctx *c, const char *name, const struct sbatch_option **found)
{
    json_t *candidates = j_array(c);

    *found = NULL;
    for (const struct sbatch_option *option = sbatch_options; option->name && *name; option++) {
        if (!text_starts(option->name, name))
            continue;
        *found = option;
        if (text_equal(option->name, name))
            return true;
        j_push(candidates, option->name);
    }
    if (json_array_size(candidates) > 1)
        return fail(c, E_INVALID, "--%s could mean --%s.", name, j_join(c, candidates, " or --"));
    return *found || fail(c, E_INVALID, "sbatch has no option --%.60s.", name);
}

static bool find_short(struct ctx *c, const char *text, const struct sbatch_option **found)
{
    for (*found = sbatch_options; (*found)->name; ++*found)
        if ((*found)->letter == text[1])
            return true;
    return fail(c, E_INVALID, "sbatch has no option %.60s.", text);
}

static bool refuse_stray_word(struct ctx *c, const char *text)
{
    if (text_starts(text, "\u2013") || text_starts(text, "\u2014"))
        return fail(c, E_INVALID, "%.60s starts with a word processor's dash. Write --%.60s.", text,
                    text + 3 + (text[3] == '-'));
    if (text_has_word("hetjob packjob", text))
        return fail(c, E_INVALID, "%s is not supported here. Send this script with sbatch.", text);
    if (text_starts(text, "\u00A0"))
        return fail(c, E_INVALID, "there is a no-break space before %.60s. Type a plain space.", text + 2);
    return fail(c, E_INVALID, "\"%.60s\" is not an option. A value with spaces needs quotation marks.", text);
}

/* Reads the option at *word with its value, and leaves *word at the last word used. */
static bool apply_option(struct ctx *c, const struct directive_word **word, struct description *into, json_t *given)
{
    const char *text = (*word)->text, *value;
    const struct sbatch_option *option;

    if (text[0] != '-' || !text[1])
        return refuse_stray_word(c, text);
    if (text[1] == '-') {
        value = strchr(text, '=') ? strchr(text, '=') + 1 : NULL;
        if (!find_long(c, text_from(c, text + 2, strcspn(text + 2, "=")), &option))
            return false;
    } else {
        value = text[2] ? text + 2 : NULL;
        if (!find_short(c, text, &option))
            return false;
    }
    if (!option->apply)
        return fail(c, E_INVALID, "--%s is not supported here. Remove it, or send this script with sbatch.",
                    option->name);
    if (!value && !(*word)->next)
        return fail(c, E_INVALID, "--%s needs a value.", option->name);
    if (!value)
        value = (*word = (*word)->next)->text;
    if (!option->apply(c, option, value, into))
        return reword(c, "--%s %s, not \"%.60s\".", option->name, c->error.message, value);
    if (option->variable)
        j_set(into->variables, option->variable, value);
    j_set(given, option->name, YES);
    return true;
}

static bool refuse_pair(struct ctx *c, const json_t *given, const char *one, const char *other)
{
    return !j_bool(given, one) || !j_bool(given, other)
        || fail(c, E_INVALID, "--%s and --%s cannot be used together.", one, other);
}

static bool apply_options(struct ctx *c, const struct directive_word *word, struct description *into)
{
    json_t *given = j_object(c);

    for (; word; word = word->next) {
        int line = word->line;

        if (!apply_option(c, &word, into, given) || !refuse_pair(c, given, "mem", "mem-per-cpu")
            || !refuse_pair(c, given, "gres", "gpus-per-node"))
            return reword(c, "Line %d: %s", line, c->error.message);
    }
    return true;
}

static json_t *environment(struct ctx *c, json_t *variables, const char *home)
{
    json_t *list = j_array(c), *value;
    const char *name;

    /* Nothing is inherited over REST. This has the node read the user's login environment. */
    j_push(list, "SLURM_GET_USER_ENV=1");
    j_set(variables, "SLURM_SUBMIT_DIR", home);
    json_object_foreach (variables, name, value)
        j_push(list, text_format(c, "%s=%s", name, json_string_value(value)));
    return list;
}

bool sbatch_describe(struct ctx *c, const char *script, const char *home, struct sbatch_job *job)
{
    struct description into = {OBJECT(c, {"name", J("job")}, {"current_working_directory", J(home)}), j_object(c)};
    struct directive_word *words;

    script = text_unix_lines(c, text_starts(script, "\uFEFF") ? script + 3 : script);
    *job = (struct sbatch_job){into.job, j_array(c), NULL};
    if (!*text_trim(c, script))
        return fail(c, E_INVALID, "The script is empty.");
    if (!text_starts(script, "#!"))
        return fail(c, E_INVALID, "Line 1 must name the interpreter, such as #!/bin/bash.");
    if (!directives_read(c, script, &words, job->warnings) || !apply_options(c, words, &into))
        return false;

    const char *folder = j_text(into.job, "current_working_directory");
    if (*folder != '/')
        j_set(into.job, "current_working_directory", text_format(c, "%s/%s", home, folder));
    j_set(into.job, "environment", environment(c, into.variables, home));
    j_set(into.job, "script", script);
    job->account = j_text(into.job, "account") ? text_lower(c, j_text(into.job, "account")) : NULL;
    return true;
}

void sbatch_set_account(struct sbatch_job *job, const char *account)
{
    j_set(job->description, "account", account);
}
