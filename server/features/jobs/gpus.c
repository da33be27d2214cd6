#include "server/features/jobs/gpus.h"

#include "agent/client.h"
#include "server/core/http/transfer.h"
#include "server/features/jobs/jobs.h"

#define MARK "gatehouse-gpu,"

enum column { NODE, INDEX, NAME, PERCENT, MEMORY_USED, MEMORY, CELSIUS, WATTS, COLUMN_COUNT };
enum { MAX_LINES = 5000, MAX_PROBLEMS = 10, MIB = 1 << 20 };

/* What a GPU does not measure reads "[N/A]". */
static json_t *number(struct ctx *c, const char *text, int64_t unit)
{
    int64_t value;

    text = text_trim(c, text);
    if (!text_to_int(text_from(c, text, strcspn(text, ".")), &value) || value > INT32_MAX)
        return json_null();
    return j_own(c, json_integer(value * unit));
}

/* NULL if the line is no row of the table. */
static json_t *read_gpu(struct ctx *c, const char *line)
{
    char **cells = text_split(c, line, ',');
    size_t count = 0;

    while (cells[count])
        count++;
    if (count != COLUMN_COUNT || json_is_null(number(c, cells[INDEX], 1)))
        return NULL;
    return OBJECT(c, {"node", J(cells[NODE])}, {"index", J(number(c, cells[INDEX], 1))},
                  {"name", J(text_trim(c, cells[NAME]))}, {"percent", J(number(c, cells[PERCENT], 1))},
                  {"memory_used_bytes", J(number(c, cells[MEMORY_USED], MIB))},
                  {"memory_bytes", J(number(c, cells[MEMORY], MIB))}, {"celsius", J(number(c, cells[CELSIUS], 1))},
                  {"watts", J(number(c, cells[WATTS], 1))});
}

/* Nodes answer in any order. */
static void add_in_order(json_t *gpus, json_t *gpu)
{
    size_t at = json_array_size(gpus);

    while (at && strverscmp(j_text(json_array_get(gpus, at - 1), "node"), j_text(gpu, "node")) > 0)
        at--;
    json_array_insert(gpus, at, gpu);
}

/* A line without the mark is srun's or the login shell's, and matters only if the step failed. */
json_t *gpus_read(struct ctx *c, const char *said, bool has_succeeded, json_t *problems)
{
    json_t *gpus = j_array(c), *gpu;
    char **lines = text_split(c, said, '\n');

    for (size_t i = 0; i < MAX_LINES && lines[i]; i++) {
        const char *line = text_starts(lines[i], MARK) ? lines[i] + strlen(MARK) : NULL;
        if (line && (gpu = read_gpu(c, line)))
            add_in_order(gpus, gpu);
        else if ((line || !has_succeeded) && *lines[i] && json_array_size(problems) < MAX_PROBLEMS)
            j_push(problems, line ? text_format(c, "%.*s: %.300s", (int)strcspn(line, ","), line,
                                                or_empty(strchr(line, ',') ? strchr(line, ',') + 1 : NULL))
                                  : text_format(c, "%.300s", lines[i]));
    }
    return gpus;
}

static bool reply_gpus(struct ctx *c, struct request *r, const char *said, bool has_succeeded)
{
    json_t *problems = j_array(c), *gpus = gpus_read(c, said, has_succeeded, problems);

    return reply_rows(r, table_of_objects(c, gpus), OBJECT(c, {"next", json_null()}, {"problems", J(problems)}));
}

/* A step has the same number of GPUs on each of its nodes, so there is one for each number. */
static bool run_steps(struct ctx *c, const struct job *job, json_t *counts, struct buffer *said, bool *has_succeeded)
{
    *has_succeeded = true;
    while (json_object_size(counts)) {
        int64_t gpus = json_integer_value(json_object_iter_value(json_object_iter(counts)));
        json_t *nodes = j_array(c), *count, *result;
        const char *node;
        void *next;

        json_object_foreach_safe(counts, next, node, count)
        {
            if (json_integer_value(count) == gpus) {
                j_push(nodes, node);
                json_object_del(counts, node);
            }
        }
        if (!agent_stream(c, "job.gpus",
                          OBJECT(c, {"user", J(job->user)}, {"job", J(text_of_int(c, job->details->run_id))},
                                 {"nodes", J(j_join(c, nodes, ","))}, {"gpus", J(gpus)}),
                          sink_into(said), &result))
            return false;
        *has_succeeded = *has_succeeded && j_bool(result, "has_succeeded");
    }
    return true;
}

bool show_gpus(struct ctx *c, struct request *r)
{
    struct buffer said = buffer_new(c);
    bool has_succeeded;
    struct job job;
    json_t *counts;

    if (!job_find(c, path_text(r, "id"), &job) || !job_check_takes_steps(c, &job)
        || !job_gpus_by_node(c, &job, &counts))
        return false;
    j_set(r->view, "job", OBJECT(c, {"id", J(job.label)}, {"name", J(job.name)}));
    wait_begin(c);
    return wait_end(c, run_steps(c, &job, counts, &said, &has_succeeded)) && reply_gpus(c, r, said.data, has_succeeded);
}
