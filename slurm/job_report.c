#include "slurm/job_report.h"

#include "base/process.h"
#include "slurm/commands.h"

#include <sys/param.h>

enum { MOST_STEPS = 200, SEPARATOR = '\x1f' };

static const char *const factor_names[] = {"Age", "Fair-share", "Job size", "Partition", "QOS", "Association", "Site"};
enum { FIRST_FACTOR = 2, NICE = FIRST_FACTOR + COUNT(factor_names), TRES, FACTOR_COLUMNS };
enum { STEP_COLUMNS = 8 };

/* NULL unless the line has so many. */
static char **cells_of(struct ctx *c, const char *line, char separator, size_t count)
{
    char **cells = text_split(c, line, separator);
    size_t found = 0;

    while (cells[found])
        found++;
    return found == count ? cells : NULL;
}

static void add_part(struct ctx *c, json_t *parts, const char *name, int64_t points)
{
    if (points)
        j_push(parts, OBJECT(c, {"name", J(name)}, {"points", J(points)}));
}

static json_t *read_factors(struct ctx *c, const char *printed)
{
    json_t *factors = j_array(c);

    for (char **line = text_split(c, printed, '\n'); *line; line++) {
        char **cells = cells_of(c, *line, '|', FACTOR_COLUMNS);
        json_t *parts = j_array(c);

        if (!cells)
            continue;
        for (size_t i = 0; i < COUNT(factor_names); i++)
            add_part(c, parts, factor_names[i], strtoll(cells[FIRST_FACTOR + i], NULL, 10));
        add_part(c, parts, "Nice", -MAX(strtoll(cells[NICE], NULL, 10), -INT64_MAX));
        for (char **tres = text_split(c, text_trim(c, cells[TRES]), ','); *tres; tres++)
            if (strchr(*tres, '='))
                add_part(c, parts, text_from(c, *tres, strcspn(*tres, "=")), strtoll(strchr(*tres, '=') + 1, NULL, 10));
        j_push(factors, OBJECT(c, {"partition", J(text_trim(c, cells[0]))},
                               {"priority", J((int64_t)strtoll(cells[1], NULL, 10))}, {"parts", J(parts)}));
    }
    return factors;
}

static json_t *read_steps(struct ctx *c, const char *printed)
{
    json_t *steps = j_array(c);

    for (char **line = text_split(c, printed, '\n'); *line && json_array_size(steps) < MOST_STEPS; line++) {
        char **cells = cells_of(c, *line, SEPARATOR, STEP_COLUMNS);

        if (cells && strchr(cells[0], '.'))
            j_push(steps, OBJECT(c, {"id", J(strchr(cells[0], '.') + 1)}, {"name", J(cells[1])},
                                 {"state", J(text_from(c, cells[2], strcspn(cells[2], " ")))},
                                 {"run_seconds", J((int64_t)strtoll(cells[3], NULL, 10))}, {"exit_code", J(cells[4])},
                                 {"node_count", J((int64_t)strtoll(cells[5], NULL, 10))},
                                 {"tasks", J((int64_t)strtoll(cells[6], NULL, 10))}, {"peak_memory", J(cells[7])}));
    }
    return steps;
}

/* A line of names and one of values become a line for each value. */
static const char *read_fields(struct ctx *c, const char *printed)
{
    size_t head = strcspn(printed, "\n");
    char **names = text_split(c, text_from(c, printed, head), SEPARATOR);
    struct buffer text = buffer_new(c);

    for (char **value = text_split(c, text_trim(c, printed + head), SEPARATOR); *names && *value; names++, value++)
        if (**value)
            buffer_format(&text, "%s=%s\n", *names, *value);
    return text.data;
}

static bool run_sacct(struct ctx *c, const struct slurm *slurm, const char *label, const char *user, const char *format,
                      const char *option, const char **printed)
{
    return slurm_run(c, slurm,
                     ARGV("sacct", "--parsable2", text_format(c, "--delimiter=%c", SEPARATOR),
                          CONCAT(c, "--clusters=", slurm->cluster), CONCAT(c, "--jobs=", label),
                          CONCAT(c, "--user=", user), CONCAT(c, "--format=", format), option),
                     printed);
}

bool slurm_job_report(struct ctx *c, const struct slurm *slurm, const char *label, const char *user, json_t **report)
{
    const char *steps, *raw = NULL, *factors = "";

    if (!run_sacct(c, slurm, label, user, "JobID,JobName,State,ElapsedRaw,ExitCode,NNodes,NTasks,MaxRSS", "--noheader",
                   &steps))
        return false;
    /* The controller drops a job minutes after its end, and may since have given its id to another. */
    if (!slurm_run(c, slurm, ARGV("scontrol", "--details", "show", "job", label), &raw)
        || !strstr(raw, CONCAT(c, " UserId=", user, "("))) {
        recover(c);
        if (!run_sacct(c, slurm, label, user, "ALL", "--allocations", &raw))
            return false;
        raw = read_fields(c, raw);
    } else if (strstr(raw, " JobState=PENDING ")
               && !slurm_run(c, slurm,
                             ARGV("sprio", "--noheader",
                                  CONCAT(c, "--jobs=", text_from(c, label, strspn(label, DIGITS))),
                                  "--format=%r|%Y|%A|%F|%J|%P|%Q|%B|%S|%N|%T"),
                             &factors)) {
        recover(c); /* a held job has none, nor has any without priority/multifactor */
        factors = "";
    }
    *report = OBJECT(c, {"factors", J(read_factors(c, factors))}, {"steps", J(read_steps(c, steps))},
                     {"raw", J(text_trim(c, raw))});
    return true;
}
