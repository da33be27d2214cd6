/* Finds an option by name, and guesses what a wrong name was meant to be. */
#include "slurm/sbatch_options.h"

#include <sys/param.h>

enum { MAX_NAME = 40 };

/* The fewest insertions, deletions, changes and swaps of neighbours that turn one name into the other. */
static size_t distance(const char *a, const char *b)
{
    size_t rows = MIN(strlen(a), MAX_NAME), columns = MIN(strlen(b), MAX_NAME), d[MAX_NAME + 1][MAX_NAME + 1] = {0};

    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (!i || !j) {
                d[i][j] = i + j;
                continue;
            }
            d[i][j] = MIN(MIN(d[i - 1][j], d[i][j - 1]) + 1, d[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                d[i][j] = MIN(d[i][j], d[i - 2][j - 2] + 1);
        }
    }
    return d[rows][columns];
}

static const char *likely_name(struct ctx *c, const char *typed)
{
    static const char *const habits[][2] = {{"memory", "mem"},      {"name", "job-name"},   {"walltime", "time"},
                                            {"time-limit", "time"}, {"workdir", "chdir"},   {"cwd", "chdir"},
                                            {"queue", "partition"}, {"email", "mail-user"}, {"stdout", "output"},
                                            {"stderr", "error"},    {"ngpus", "gpus"},      {"cpus", "cpus-per-task"}};
    char *name = text_lower(c, typed);
    size_t least = strlen(name) > 5 ? 3 : 2;
    const char *best = NULL;

    for (char *at = name; (at = strchr(at, '_'));)
        *at = '-';
    for (size_t i = 0; i < COUNT(habits); i++)
        if (text_equal(name, habits[i][0]))
            return habits[i][1];
    for (const struct sbatch_option *option = sbatch_options; option->name; option++) {
        if (distance(name, option->name) < least) {
            least = distance(name, option->name);
            best = option->name;
        }
    }
    return best;
}

static bool refuse_name(struct ctx *c, const char *name, const json_t *candidates)
{
    const char *likely = likely_name(c, name);
    const char *advice = likely ? text_format(c, " Did you mean --%s?", likely) : "";

    if (json_array_size(candidates))
        return fail(c, E_INVALID, "--%s could mean --%s.%s", name, j_join(c, candidates, " or --"), advice);
    return fail(c, E_INVALID, "sbatch has no option --%s.%s", text_mend(c, name, MIN(strlen(name), 60)),
                likely ? advice : " If a plugin of this cluster adds it, ask an admin to tell the portal.");
}

bool sbatch_find_option(struct ctx *c, const char *name, const struct sbatch_option **found)
{
    json_t *candidates = j_array(c);

    *found = NULL;
    for (const struct sbatch_option *option = sbatch_options; option->name && *name; option++) {
        if (!text_starts(option->name, name))
            continue;
        *found = option;
        if (text_equal(option->name, name)) {
            json_array_clear(candidates);
            break;
        }
        j_push(candidates, option->name);
    }
    if (!*found || json_array_size(candidates) > 1)
        return refuse_name(c, name, candidates);
    if ((*found)->same_as) {
        name = (*found)->same_as;
        for (*found = sbatch_options; !text_equal((*found)->name, name);)
            ++*found;
    }
    return true;
}
