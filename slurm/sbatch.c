/* Turns the words of a script's header into options. */
#include "slurm/sbatch.h"

#include "slurm/directives.h"
#include "slurm/sbatch_options.h"
#include "slurm/spank.h"

#include <regex.h>

#define NO_BREAK_SPACE "\u00A0"

enum { MAX_WARNINGS = 40, MAX_MATCHED_BYTES = 8000, MAX_COMPONENTS = 128 };

const char *sbatch_cite(struct ctx *c, const struct sbatch_job *job, const char *option)
{
    int64_t line = j_int(job->lines, option);

    return line ? text_format(c, "Line %" PRId64 ": --%s", line, option) : text_format(c, "--%s", option);
}

void sbatch_warn(struct ctx *c, struct sbatch_job *job, const char *option, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    if (json_array_size(job->warnings) < MAX_WARNINGS)
        j_push(job->warnings, text_format(c, "%s %s", sbatch_cite(c, job, option), text_vformat(c, format, args)));
    va_end(args);
}

static bool matches(struct ctx *c, const char *pattern, const char *text)
{
    regex_t regex;

    if (strlen(text) > MAX_MATCHED_BYTES
        || regcomp(&regex, text_format(c, "^(%s)$", pattern), REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
        return false;
    bool is_match = regexec(&regex, text, 0, NULL, 0) == 0;
    regfree(&regex);
    return is_match;
}

static bool has_variable(const char *value)
{
    const char *dollar = strchr(value, '$');

    return dollar && dollar[1] && strchr(LOWER UPPER "{(_", dollar[1]);
}

/* sbatch accepts each of these, but not as its writer meant it. */
static void warn_of_literal_text(struct ctx *c, struct sbatch_job *job, const char *name, const char *value)
{
    if (has_variable(value))
        sbatch_warn(c, job, name, "is taken as written: no shell reads #SBATCH lines, so $ stands for nothing.%s",
                    text_has_word("output error", name) ? " Use %u for your username and %j for the job's id." : "");
    else if (*value == '~' && text_has_word("output error input chdir", name))
        sbatch_warn(c, job, name, "is taken as written: here ~ is a folder called ~, not your home.");
    else if (strstr(value, "\u201C") || text_starts(value, "\u2018"))
        sbatch_warn(c, job, name, "keeps its curly quotation marks as part of the value. Type plain ones.");
    else if (text_starts(value, "--"))
        sbatch_warn(c, job, name, "has no value of its own, so it takes %.60s as one.", value);
    else if (*value == '=')
        sbatch_warn(c, job, name, "takes the = as part of its value. A short option needs a space there.");
}

static bool apply(struct ctx *c, const struct sbatch_option *option, const char *value, struct sbatch_job *job)
{
    if (option->refusal)
        return fail(c, E_INVALID, "--%s is not supported here: %s. Remove it, or send this script with sbatch.",
                    option->name, option->refusal);
    if (!value && option->argument == NEEDS_VALUE)
        return fail(c, E_INVALID, "--%s needs a value.", option->name);
    if (value && option->argument == NO_VALUE)
        return fail(c, E_INVALID, "--%s takes no value.", option->name);
    if (value && option->pattern && !matches(c, option->pattern, value))
        ctx_set_error(c, E_INVALID, NULL, "a value such as %s", option->example);
    if (c->error.code || !option->read(c, option, value, job))
        return reword(c, "--%s needs %s, not \"%.60s\".%s", option->name, c->error.message, or_empty(value),
                      *or_empty(value) == '='
                          ? " Write it with a space or with =, not both, and a short option without =."
                      : has_variable(or_empty(value)) ? " No shell reads #SBATCH lines, so $ stands for nothing."
                                                      : "");
    if (value)
        warn_of_literal_text(c, job, option->name, value);
    return true;
}

bool sbatch_add_option(struct ctx *c, struct sbatch_job *job, const char *name, const char *value)
{
    const struct sbatch_option *option;

    if (!sbatch_find_option(c, name, &option))
        return false;
    for (; job; job = job->next)
        if (!apply(c, option, value, job))
            return false;
    return true;
}

/* Takes the next word as the value if the option needs one, and leaves *word at the last word used. */
static bool apply_at(struct ctx *c, const struct sbatch_option *option, const char *value,
                     const struct directive_word **word, struct sbatch_job *job)
{
    j_set(job->lines, option->name, (*word)->line);
    if (!value && option->argument == NEEDS_VALUE && (*word)->next)
        value = (*word = (*word)->next)->text;
    return apply(c, option, value, job);
}

static bool starts_own_option(const char *name)
{
    for (const struct sbatch_option *option = sbatch_options; option->name; option++)
        if (text_starts(option->name, name))
            return true;
    return false;
}

static bool apply_long(struct ctx *c, const struct directive_word **word, struct sbatch_job *job)
{
    const char *text = (*word)->text + 2, *name = text_from(c, text, strcspn(text, "="));
    const char *value = strchr(text, '=') ? strchr(text, '=') + 1 : NULL;
    const struct spank_option *of_plugin = spank_find(name, !starts_own_option(name));
    const struct sbatch_option *option;

    if (!of_plugin)
        return sbatch_find_option(c, name, &option) && apply_at(c, option, value, word, job);
    j_set(job->lines, of_plugin->name, (*word)->line);
    if (!value && of_plugin->argument == SPANK_NEEDS_VALUE && (*word)->next)
        value = (*word = (*word)->next)->text;
    return spank_apply(c, of_plugin, value, job);
}

/* Letters that take no value may share a dash: -HN2. */
static bool apply_short(struct ctx *c, const struct directive_word **word, struct sbatch_job *job)
{
    for (const char *letter = (*word)->text + 1; *letter; letter++) {
        const struct sbatch_option *option = sbatch_options;

        while (option->name && option->letter != *letter)
            option++;
        if (!option->name)
            return fail(c, E_INVALID, "sbatch has no option %.60s.", (*word)->text);
        if (option->argument != NO_VALUE)
            return apply_at(c, option, letter[1] ? letter + 1 : NULL, word, job);
        if (!apply_at(c, option, NULL, word, job))
            return false;
    }
    return true;
}

/* True if the text is an option's whole name, with or without =value. */
static bool is_long_name(const char *text)
{
    for (const struct sbatch_option *option = sbatch_options; option->name; option++)
        if (text_starts(text, option->name) && strchr("=", text[strlen(option->name)]))
            return true;
    return false;
}

/* The text after its dashes, if one of them is a word processor's. */
static const char *after_false_dashes(const char *text)
{
    const char *at = text + strspn(text, "-");

    if (!text_starts(at, "\u2013") && !text_starts(at, "\u2014") && !text_starts(at, "\u2212")
        && !text_starts(at, "\u2010") && !text_starts(at, "\u2011"))
        return NULL;
    while (*at == '-' || (*at & 0x80))
        at++;
    return at;
}

static bool is_separator(struct ctx *c, const char *text)
{
    return text_has_word("hetjob packjob", text_lower(c, text));
}

static bool refuse_stray_word(struct ctx *c, const char *text)
{
    if (is_separator(c, text))
        return fail(c, E_INVALID, "%s must be the first word of its line.", text);
    if (is_long_name(text))
        return fail(c, E_INVALID, "\"%.60s\" is not an option. Did you mean --%.60s?", text, text);
    return fail(c, E_INVALID,
                "\"%.60s\" is not an option. Join a value to its option with =, and quote one that has spaces.", text);
}

static bool apply_word(struct ctx *c, const struct directive_word **word, struct sbatch_job *job)
{
    const char *text = (*word)->text, *name = after_false_dashes(text), *space = strstr(text, NO_BREAK_SPACE);

    if (name)
        return fail(c, E_INVALID, "%.60s starts with a word processor's dash. Write %s%.60s.", text,
                    strspn(name, LOWER UPPER) > 1 ? "--" : "-", name);
    if (space && space < text + strcspn(text, "="))
        return fail(c, E_INVALID, "there is a no-break space in \"%.60s\". Type a plain space.", text);
    if (text[0] != '-' || !text[1])
        return refuse_stray_word(c, text);
    if (text[1] == '-')
        return apply_long(c, word, job);
    if (!is_long_name(text + 1))
        return apply_short(c, word, job);
    /* sbatch reads -output=x as -o utput=x. */
    if (!apply_short(c, word, job))
        return reword(c, "%.60s needs two dashes. Write -%.60s.", text, text);
    j_push(job->warnings, text_format(c, "Line %d: %.60s is read as -%c with the value \"%.60s\". Did you mean -%.60s?",
                                      (*word)->line, text, text[1], text + 2, text));
    return true;
}

/* What sbatch forgets between the components of a heterogeneous job, with what is worked out from it here. The rest,
 * such as the account and the time limit, carries on. */
#define OF_ONE_COMPONENT                                                                                                \
    "bb constraint contiguous core-spec cores-per-socket cpu-freq cpus-per-gpu cpus-per-task distribution exclusive "   \
    "extra-node-info gpu-bind gpu-freq gpus gpus-per-node gpus-per-socket gpus-per-task gres gres-flags hint licenses " \
    "mail-type mail-user mem-bind mem-per-cpu mem-per-gpu mincpus network nodelist nodes ntasks ntasks-per-core "       \
    "ntasks-per-gpu ntasks-per-node ntasks-per-socket overcommit oversubscribe partition resv-ports segment "           \
    "sockets-per-node spread-job switches thread-spec threads-per-core tmp tres-bind tres-per-task use-min-nodes "      \
    "most-nodes node-sizes switch-seconds task-cpus task-gpus"

static struct sbatch_job *add_component(struct ctx *c, struct sbatch_job *last)
{
    struct sbatch_job *next = last->next = NEW(c, struct sbatch_job, 1);
    json_t *value;
    const char *name;

    *next = (struct sbatch_job){last->script, j_object(c), j_object(c), last->warnings, last->spank};
    json_object_foreach (last->options, name, value) {
        if (!text_has_word(OF_ONE_COMPONENT, name)) {
            j_set(next->options, name, value);
            j_set(next->lines, name, j_int(last->lines, name));
        }
    }
    return next;
}

static bool apply_words(struct ctx *c, const struct directive_word *word, struct sbatch_job *first)
{
    struct sbatch_job *job = first;

    for (int last_line = 0, count = 1; word; last_line = word->line, word = word->next) {
        int line = word->line;

        if (line != last_line && is_separator(c, word->text)) {
            if (++count > MAX_COMPONENTS)
                return fail(c, E_INVALID, "Line %d: a job can have at most %d components.", line, MAX_COMPONENTS);
            job = add_component(c, job);
        } else if (!apply_word(c, &word, job)) {
            return reword(c, "Line %d: %s", line, text_mend(c, c->error.message, strlen(c->error.message)));
        }
        first->unconfirmed = job->unconfirmed ? job->unconfirmed : first->unconfirmed;
    }
    return true;
}

bool sbatch_read(struct ctx *c, const char *script, struct sbatch_job *job)
{
    struct directives header;

    script = directives_mend(c, script);
    *job = (struct sbatch_job){script, j_object(c), j_object(c), j_array(c), j_object(c)};
    if (!*text_trim(c, script))
        return fail(c, E_INVALID, "The script is empty.");
    if (!text_starts(script, "#!"))
        return fail(c, E_INVALID, "Line 1 must name the interpreter, such as #!/bin/bash.");
    if (!directives_read(c, script, &header, job->warnings) || !apply_words(c, header.words, job))
        return false;
    if (header.foreign_line && !j_bool(job->options, "ignore-pbs"))
        return fail(c, E_INVALID,
                    "Line %d: %s lines are not supported here. Write it as an #SBATCH line, or add --ignore-pbs.",
                    header.foreign_line, header.foreign_marker);
    for (struct sbatch_job *component = job; component; component = component->next) {
        if (job->next && j_get(component->options, "array"))
            return fail(c, E_INVALID, "%s cannot be used in a heterogeneous job.", sbatch_cite(c, component, "array"));
        if (!sbatch_check_together(c, component))
            return false;
    }
    return true;
}
