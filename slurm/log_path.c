#include "slurm/log_path.h"

#include "base/hostlist.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

/* What these become depends on the release, or for %N on the host's own name. */
#define UNCERTAIN_LETTERS "NbrS"

/* NULL if the letter stands for nothing that is known. */
static const char *value_of(struct ctx *c, const struct slurm_job *job, char letter, int width)
{
    switch (letter) {
    case 'j':
    case 'J':
        return text_format(c, "%0*" PRId64, width, job->id);
    case 'A':
        return text_format(c, "%0*" PRId64, width, job->is_array ? job->base_id : job->id);
    case 'a':
        return text_format(c, "%0*" PRId64, width, job->task < 0 ? NO_TASK : job->task);
    case 'n':
    case 't':
        return text_format(c, "%0*d", width, 0);
    case 'N':
        return json_string_value(json_array_get(hostlist_expand(c, job->nodes), 0));
    case 's':
        return "batch";
    case 'u':
        return job->user;
    case 'x':
        return job->name;
    case '%':
        return "%";
    default:
        return NULL;
    }
}

struct names {
    struct buffer path, glob;
    bool is_uncertain;
};

static void add_literal(struct names *names, const char *text)
{
    buffer_add(&names->path, text);
    for (; *text; text++) {
        if (strchr("*?[\\", *text))
            buffer_add_char(&names->glob, '\\');
        buffer_add_char(&names->glob, *text);
    }
}

/* Gives how many bytes of the pattern it took. */
static size_t add_symbol(struct ctx *c, const struct slurm_job *job, const char *at, struct names *names)
{
    size_t digits = strspn(at + 1, DIGITS);
    char letter = at[1 + digits];
    const char *value = value_of(c, job, letter, digits ? (int)MIN(strtol(at + 1, NULL, 10), 10) : 0);

    if (letter && strchr(UNCERTAIN_LETTERS, letter)) {
        buffer_add(&names->path, value ? value : text_from(c, at, digits + 2));
        buffer_add_char(&names->glob, '*');
        names->is_uncertain = true;
        return digits + 2;
    }
    add_literal(names, value ? value : "%");
    return value ? digits + 2 : 1;
}

/* slurmctld fills the symbols in even where the node does not. So in the file's name, each value that a symbol could
 * have given may really be that symbol. */
static const char *glob_of_unfilled(struct ctx *c, const struct slurm_job *job, const char *path)
{
    struct names names = {buffer_new(c), buffer_new(c)};
    const char *at = strrchr(path, '/');

    add_literal(&names, text_from(c, path, (size_t)(at - path)));
    while (*at) {
        size_t filled = 0;

        for (const char *letter = "jAaux"; *letter; letter++) {
            const char *value = value_of(c, job, *letter, 0);

            if (value && text_starts(at, value))
                filled = MAX(filled, strlen(value));
        }
        if (filled)
            buffer_add(&names.glob, "%*");
        else
            add_literal(&names, (char[]){*at, '\0'});
        at += MAX(filled, 1);
    }
    return names.glob.data;
}

/* One backslash anywhere turns every symbol off, and is dropped. */
static void expand(struct ctx *c, const struct slurm_job *job, const char *pattern, const char **path,
                   const char **glob)
{
    struct names names = {buffer_new(c), buffer_new(c)};
    bool has_symbols = !strchr(pattern, '\\');

    if (*pattern != '/')
        add_literal(&names, CONCAT(c, job->folder, "/"));
    for (const char *at = pattern; *at;) {
        if (*at == '%' && has_symbols) {
            at += add_symbol(c, job, at, &names);
            continue;
        }
        at += *at == '\\';
        if (*at)
            add_literal(&names, (char[]){*at++, '\0'});
    }
    *path = names.path.data;
    *glob = !has_symbols ? glob_of_unfilled(c, job, *path) : names.is_uncertain ? names.glob.data : "";
}

void log_paths_read(struct ctx *c, struct slurm_job *job, const char *output, const char *error)
{
    if (!*output)
        output = job->is_array ? "slurm-%A_%a.out" : "slurm-%j.out";
    expand(c, job, output, &job->output_path, &job->output_glob);
    expand(c, job, *error ? error : output, &job->error_path, &job->error_glob);
}
