#include "server/features/sweeps/tasks.h"

#include "base/clock.h"
#include "db/db.h"
#include "server/features/jobs/jobs.h"
#include "server/features/sweeps/grid.h"
#include "server/features/sweeps/results.h"
#include "server/features/sweeps/tails.h"
#include "slurm/job.h"

enum { LOG_TAIL_BYTES = 1024, SECONDS_TO_APPEAR = 600 };

/* A row of the mirror: one task, or the record of several that have not started. */
struct run {
    const char *label, *state, *indexes;
    int64_t exit_code, run_seconds;
    bool is_over;
};

struct runs {
    ITEMS(struct run);
};

static const struct db_field run_fields[] = {FIELD(struct run, label),
                                             FIELD(struct run, state),
                                             FIELD(struct run, indexes),
                                             FIELD(struct run, exit_code),
                                             FIELD(struct run, run_seconds),
                                             FIELD(struct run, is_over),
                                             {0}};

/* What holds of a task of which the mirror has no record. Slurm keeps none of one that was cancelled before its start.
 */
static struct sweep_task unrecorded_task(const struct sweep *sweep)
{
    struct sweep_task task = {.state = "UNKNOWN", .exit_code = -1, .run_seconds = -1};

    if (sweep->array) {
        task.is_over = sweep->array->is_over;
        task.state = task.is_over ? "CANCELLED" : task.state;
    } else if (clock_now() - sweep->created_at < SECONDS_TO_APPEAR) {
        task.state = "PENDING";
    } else {
        task.is_over = task.may_have_run = true;
    }
    return task;
}

static void take_state(struct sweep_task *task, const struct run *run)
{
    task->state = run->state;
    task->is_over = run->is_over && !text_has_word("REQUEUED RESIZING", run->state);
    task->has_page = true;
}

static void apply_run(struct sweep_tasks tasks, const struct run *run)
{
    const char *underscore = strchr(run->label, '_');
    int64_t index;

    if (!underscore) {
        EACH (task, tasks)
            if (slurm_has_task(run->indexes, task->index))
                take_state(task, run);
    } else if (text_to_int(underscore + 1, &index) && (size_t)index < tasks.count) {
        struct sweep_task *task = &tasks.items[index];

        take_state(task, run);
        task->exit_code = run->exit_code;
        task->run_seconds = run->run_seconds;
        task->may_have_run = true;
    }
}

bool tasks_list(struct ctx *c, const struct sweep *sweep, struct sweep_tasks *tasks)
{
    struct runs runs = {0};

    if (sweep->array
        && !db_structs(c,
                       "SELECT label, state, is_over, exit_code, run_seconds, (SELECT tasks FROM mirror.job"
                       " WHERE id = row_id) AS indexes FROM job_summary WHERE array_row = ? AND NOT is_replaced"
                       " ORDER BY instr(label, '_') > 0, submitted_at",
                       IN(sweep->array->array_row), run_fields, &runs))
        return false;
    tasks->count = (size_t)grid_task_count(sweep->grid);
    tasks->items = NEW(c, struct sweep_task, tasks->count);
    EACH (task, *tasks) {
        *task = unrecorded_task(sweep);
        task->index = task - tasks->items;
        task->label = text_format(c, "%" PRId64 "_%" PRId64, sweep->job_id, task->index);
        task->values = grid_values(c, sweep->grid, task->index);
        task->results = j_object(c);
        task->problems = j_array(c);
    }
    EACH (run, runs)
        apply_run(*tasks, run);
    return true;
}

/* Only the numbers outlive the step: a parsed file can take a hundred times its size. */
static bool keep_numbers(struct ctx *c, struct bytes file, json_t *kept)
{
    struct ctx step = ctx_child(c);
    json_t *numbers;

    return ctx_return(c, &step, results_read(&step, file, &numbers) && json_object_update(kept, numbers) == 0);
}

/* A task that has not ended may be writing the file just now. */
static void take_results(struct ctx *c, struct sweep_task *task, const struct tail *file)
{
    if (file->problem)
        j_push(task->problems, file->problem);
    if (!file->data.data || keep_numbers(c, file->data, task->results))
        return;
    const char *cause = recover(c).message;
    if (task->is_over)
        j_push(task->problems, text_format(c, "%" PRId64 ".json was not read. %s", task->index, cause));
}

bool tasks_read_results(struct ctx *c, const struct sweep *sweep, struct sweep_tasks tasks)
{
    struct tail *files = NEW(c, struct tail, tasks.count);

    for (size_t i = 0; i < tasks.count; i++)
        if (tasks.items[i].may_have_run)
            files[i].path = text_format(c, "%s/%" PRId64 ".json", sweep->result_folder, tasks.items[i].index);
    if (!tails_read(c, files, tasks.count, MOST_RESULT_BYTES + 1))
        return false;
    for (size_t i = 0; i < tasks.count; i++)
        take_results(c, &tasks.items[i], &files[i]);
    return true;
}

/* Sets the paths of a task's output and, if that is another file, its standard error. */
static bool find_logs(struct ctx *c, const struct sweep_task *task, struct tail *logs)
{
    struct job job;

    if (!job_find(c, task->label, &job))
        return recover_from(c, E_NOT_FOUND);
    for (int stream = 0; stream < 2; stream++) {
        json_t *file;

        if (!job_log_file(c, &job, stream, &file)) {
            logs[stream].problem = c->error.message;
            return recover_from(c, E_CONFLICT); /* a later job has overwritten it */
        }
        const char *path = j_text(file, "path");
        if (j_get(file, "since") && !text_equal(path, "/dev/null") && !text_equal(path, logs[0].path))
            logs[stream].path = path;
    }
    return true;
}

/* NULL if there is none. */
static const char *last_line_of(struct ctx *c, struct bytes tail)
{
    if (!tail.data)
        return NULL;
    while (tail.size && (*tail.data & 0xC0) == 0x80) /* the rest of a character that was cut */
        tail = (struct bytes){tail.data + 1, tail.size - 1};
    const char *text = text_mend(c, tail.data, tail.size - text_partial_tail(tail.data, tail.size));
    text = text_trim(c, job_log_for_display(c, text));
    return !*text ? NULL : strrchr(text, '\n') ? text_trim(c, strrchr(text, '\n')) : text;
}

static void take_last_line(struct ctx *c, struct sweep_task *task, const struct tail *logs)
{
    const char *output = last_line_of(c, logs[0].data), *error = last_line_of(c, logs[1].data);
    bool has_gone_wrong = task->is_over && !text_equal(task->state, "COMPLETED");

    task->last_line = !output || (error && has_gone_wrong) ? error : output;
    if (logs[0].problem || logs[1].problem)
        j_push(task->problems, logs[0].problem ? logs[0].problem : logs[1].problem);
}

bool tasks_read_last_lines(struct ctx *c, struct sweep_tasks tasks)
{
    struct tail *logs = NEW(c, struct tail, 2 * tasks.count);

    for (size_t i = 0; i < tasks.count; i++)
        if (tasks.items[i].has_page && tasks.items[i].may_have_run && !find_logs(c, &tasks.items[i], logs + 2 * i))
            return false;
    if (!tails_read(c, logs, 2 * tasks.count, LOG_TAIL_BYTES))
        return false;
    for (size_t i = 0; i < tasks.count; i++)
        take_last_line(c, &tasks.items[i], logs + 2 * i);
    return true;
}
