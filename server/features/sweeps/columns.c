#include "server/features/sweeps/columns.h"

#include "server/features/sweeps/results.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_RESULT_COLUMNS = 2 * MOST_NUMBERS };

json_t *columns_of_results(struct ctx *c, struct sweep_tasks tasks, bool *has_more)
{
    json_t *seen = j_object(c), *names = j_array(c), *number;
    const char *name;

    EACH (task, tasks) {
        json_object_foreach (task->results, name, number) {
            if (!json_object_get(seen, name) && json_array_size(names) < MOST_RESULT_COLUMNS)
                j_push(names, name);
            j_set(seen, name, YES);
        }
    }
    *has_more = json_object_size(seen) > MOST_RESULT_COLUMNS;
    return names;
}

const char *column_key(struct ctx *c, const struct sweep *sweep, const char *name)
{
    if (json_object_get(sweep->grid, name))
        return CONCAT(c, VALUE_KEY, name);
    if (text_has_word("index state run_seconds", name) || text_starts(name, VALUE_KEY) || text_starts(name, RESULT_KEY))
        return name;
    return CONCAT(c, RESULT_KEY, name);
}

struct sorted {
    enum { NUMBER, TEXT, NOT_A_NUMBER, MISSING } kind;
    double number;
    const char *text;
    int sign;
    struct sweep_task task;
};

static struct sorted sorted_as(const json_t *value)
{
    const char *text = json_string_value(value);
    char *end;

    if (!text)
        return (struct sorted){value ? NUMBER : MISSING, json_number_value(value), ""};
    double number = strtod(text, &end);
    if (!*text || *end)
        return (struct sorted){TEXT, 0, text};
    return isnan(number) ? (struct sorted){NOT_A_NUMBER, 0, ""} : (struct sorted){NUMBER, number, ""};
}

static struct sorted sorted_by(const struct sweep_task *task, const char *key)
{
    if (text_starts(key, VALUE_KEY))
        return sorted_as(json_object_get(task->values, key + strlen(VALUE_KEY)));
    if (text_starts(key, RESULT_KEY))
        return sorted_as(json_object_get(task->results, key + strlen(RESULT_KEY)));
    if (text_equal(key, "state"))
        return (struct sorted){TEXT, 0, task->state};
    int64_t number = text_equal(key, "index") ? task->index : task->run_seconds;
    return (struct sorted){number < 0 ? MISSING : NUMBER, (double)number, ""};
}

static int compare(const void *first, const void *second)
{
    const struct sorted *a = first, *b = second;
    int order = a->kind == TEXT ? strverscmp(a->text, b->text) : (a->number > b->number) - (a->number < b->number);

    if (a->kind != b->kind)
        return (int)a->kind - (int)b->kind;
    return order ? order * a->sign : (int)(a->task.index - b->task.index);
}

bool tasks_sort(struct ctx *c, struct sweep_tasks tasks, const char *key, bool is_descending)
{
    struct sorted *all = NEW(c, struct sorted, tasks.count);
    bool is_known = text_equal(key, "run_seconds"), has_results = false, is_over = true;

    for (size_t i = 0; i < tasks.count; i++) {
        all[i] = sorted_by(&tasks.items[i], key);
        all[i].sign = is_descending ? -1 : 1;
        all[i].task = tasks.items[i];
        is_known = is_known || all[i].kind != MISSING;
        has_results = has_results || json_object_size(tasks.items[i].results);
        is_over = is_over && tasks.items[i].is_over;
    }
    /* Until the first task writes its numbers, their names are anyone's guess. */
    if (!is_known && (has_results || is_over || text_starts(key, VALUE_KEY)))
        return fail_field(c, "sort", "No task has a value or a number named %s.", strchr(key, '.') + 1);
    qsort(all, tasks.count, sizeof *all, compare);
    for (size_t i = 0; i < tasks.count; i++)
        tasks.items[i] = all[i].task;
    return true;
}
