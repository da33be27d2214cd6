/* A sweep's table: as a page, in the API, and as a file. */
#include "server/features/sweeps/handlers.h"

#include "base/clock.h"
#include "base/spreadsheet.h"
#include "server/core/mirror/mirror.h"
#include "server/features/jobs/jobs.h"
#include "server/features/submit/submit.h"
#include "server/features/sweeps/columns.h"

#include <sys/param.h>

enum { PAGE_TASKS = 100 };

struct listing {
    struct sweep sweep;
    struct sweep_tasks all, shown;
    const char *sort_key;
    bool is_descending;
    json_t *result_names, *warnings;
};

static bool input_listing(struct request *r, struct listing *listing)
{
    struct ctx *c = r->c;
    const char *sort;
    int64_t id;

    *listing = (struct listing){.warnings = j_array(c)};
    if (!path_int(r, "id", &id) || !sweep_find(c, id, &listing->sweep) || !input_line(r, "sort", OPTIONAL, 200, &sort))
        return false;
    listing->is_descending = *sort == '-';
    listing->sort_key = *sort ? column_key(c, &listing->sweep, sort + listing->is_descending) : "index";
    return tasks_list(c, &listing->sweep, &listing->all);
}

/* It reads only the files of the tasks that are shown, unless the order depends on the others. */
static bool read_listing(struct ctx *c, struct listing *listing, size_t first, size_t count)
{
    bool is_by_result = text_starts(listing->sort_key, RESULT_KEY), has_more;

    listing->shown = (struct sweep_tasks){listing->all.items + first, MIN(count, listing->all.count - first)};
    bool ok = (!is_by_result || tasks_read_results(c, &listing->sweep, listing->all))
           && tasks_sort(c, listing->all, listing->sort_key, listing->is_descending)
           && (is_by_result || tasks_read_results(c, &listing->sweep, listing->shown))
           && tasks_read_last_lines(c, listing->shown);
    listing->result_names = columns_of_results(c, is_by_result ? listing->all : listing->shown, &has_more);
    if (has_more)
        j_push(listing->warnings, text_format(c, "Only the first %zu names of numbers have columns. The JSON has all.",
                                              json_array_size(listing->result_names)));
    return ok;
}

static json_t *unless_negative(struct ctx *c, int64_t number)
{
    return number < 0 ? json_null() : j_own(c, J(number));
}

static json_t *task_to_json(struct ctx *c, const struct sweep_task *task)
{
    return OBJECT(c, {"index", J(task->index)}, {"id", J(task->label)}, {"values", J(task->values)},
                  {"state", J(task->state)}, {"exit_code", J(unless_negative(c, task->exit_code))},
                  {"run_seconds", J(unless_negative(c, task->run_seconds))}, {"results", J(task->results)},
                  {"last_line", J(task->last_line)}, {"problems", J(task->problems)});
}

static json_t *listing_to_json(struct ctx *c, const struct listing *listing)
{
    const struct sweep *sweep = &listing->sweep;
    json_t *items = j_array(c);
    bool is_over = true;

    EACH (task, listing->all)
        is_over = is_over && task->is_over;
    EACH (task, listing->shown)
        j_push(items, task_to_json(c, task));
    return OBJECT(c, {"id", J(text_of_int(c, sweep->job_id))}, {"name", J(sweep->name)},
                  {"created_at", J(clock_rfc3339(c, sweep->created_at))}, {"grid", J(sweep->grid)},
                  {"task_count", J((int64_t)listing->all.count)}, {"is_over", J(is_over)},
                  {"result_folder", J(sweep->result_folder)}, {"result_names", J(listing->result_names)},
                  {"warnings", J(listing->warnings)}, {"items", J(items)}, {"next", json_null()});
}

/* A heading, whose link sorts by it, or turns the order round. */
static json_t *heading(struct ctx *c, const struct listing *listing, const char *key, const char *label)
{
    bool is_sorted = text_equal(key, listing->sort_key);
    const char *order = !is_sorted ? NULL : listing->is_descending ? "descending" : "ascending";

    return OBJECT(c, {"label", J(label)}, {"order", J(order)}, {"is_number", J(text_starts(key, RESULT_KEY))},
                  {"sort", J(CONCAT(c, is_sorted && !listing->is_descending ? "-" : "", key))});
}

static json_t *headings(struct ctx *c, const struct listing *listing)
{
    json_t *all = j_array(c), *each;
    const char *name;
    size_t i;

    j_push(all, heading(c, listing, "index", "Task"));
    json_object_foreach (listing->sweep.grid, name, each)
        j_push(all, heading(c, listing, CONCAT(c, VALUE_KEY, name), name));
    j_push(all, heading(c, listing, "state", "State"));
    json_array_foreach (listing->result_names, i, each)
        j_push(all, heading(c, listing, CONCAT(c, RESULT_KEY, json_string_value(each)), json_string_value(each)));
    j_push(all, heading(c, listing, "run_seconds", "Run time"));
    return all;
}

static const char *short_number(struct ctx *c, const json_t *number)
{
    if (json_is_real(number))
        return text_format(c, "%.6g", json_real_value(number));
    return json_is_integer(number) ? j_dump(c, number) : or_empty(json_string_value(number));
}

/* Templates cannot go through an object, nor look a name up. */
static void add_cells(struct ctx *c, const struct listing *listing, const struct sweep_task *task, json_t *item)
{
    json_t *values = j_array(c), *numbers = j_array(c), *each;
    const char *name;
    size_t i;

    json_object_foreach (task->values, name, each)
        j_push(values, each);
    json_array_foreach (listing->result_names, i, each)
        j_push(numbers, short_number(c, json_object_get(task->results, json_string_value(each))));
    json_object_update(
        item, OBJECT(c, {"value_cells", J(values)}, {"number_cells", J(numbers)}, {"has_page", J(task->has_page)}));
}

static bool show_array(struct ctx *c, struct request *r, const struct sweep *sweep)
{
    json_t *array, *warnings;

    if (!sweep->array)
        return true;
    if (!job_to_json(c, sweep->array, &array) || !jobs_warnings(c, sweep->array->label, &warnings))
        return false;
    j_set(array, "warnings", warnings);
    j_set(r->view, "array", array);
    return true;
}

/* Files that cannot be read now should not hide the tasks' states. */
static bool show_table_page(struct ctx *c, struct request *r, struct listing *listing)
{
    int64_t page = 1, page_count = ((int64_t)listing->all.count + PAGE_TASKS - 1) / PAGE_TASKS;

    if (!input_int(r, "page", &page) || !mirror_show_contact(c, r) || !show_array(c, r, &listing->sweep))
        return false;
    page = MAX(MIN(page, page_count), 1);
    if (!read_listing(c, listing, (size_t)(page - 1) * PAGE_TASKS, PAGE_TASKS)) {
        if (c->error.code == E_INTERNAL)
            return false;
        j_push(listing->warnings, recover(c).message);
    }
    json_t *value = listing_to_json(c, listing);
    for (size_t i = 0; i < listing->shown.count; i++)
        add_cells(c, listing, &listing->shown.items[i], json_array_get(j_get(value, "items"), i));
    json_object_update(r->view, OBJECT(c, {"headings", J(headings(c, listing))}, {"page", J(page)},
                                       {"page_count", J(page_count > 1 ? page_count : 0)}, {"previous", J(page - 1)},
                                       {"following", J(page < page_count ? page + 1 : 0)}));
    return reply_value(r, value);
}

bool show_sweep(struct ctx *c, struct request *r)
{
    struct listing listing;

    if (!input_listing(r, &listing))
        return false;
    if (!r->is_api)
        return show_table_page(c, r, &listing);
    return read_listing(c, &listing, 0, SIZE_MAX) && reply_value(r, listing_to_json(c, &listing));
}

/* The prefixes keep a variable, a number and a fixed column of one name apart. */
static json_t *csv_header(struct ctx *c, const struct listing *listing)
{
    json_t *names = j_split(c, "index id", ' '), *each;
    const char *name;
    size_t i;

    json_object_foreach (listing->sweep.grid, name, each)
        j_push(names, CONCAT(c, VALUE_KEY, name));
    json_array_extend(names, j_split(c, "state exit_code run_seconds", ' '));
    json_array_foreach (listing->result_names, i, each)
        j_push(names, CONCAT(c, RESULT_KEY, json_string_value(each)));
    json_array_extend(names, j_split(c, "last_line problems", ' '));
    return names;
}

static json_t *csv_cell(const struct sweep_task *task, const json_t *fields, const char *key)
{
    if (text_starts(key, VALUE_KEY))
        return json_object_get(task->values, key + strlen(VALUE_KEY));
    return text_starts(key, RESULT_KEY) ? json_object_get(task->results, key + strlen(RESULT_KEY))
                                        : json_object_get(fields, key);
}

static struct bytes listing_to_csv(struct ctx *c, const struct listing *listing)
{
    json_t *keys = csv_header(c, listing), *key;
    struct buffer out = buffer_new(c);
    size_t i;

    buffer_add(&out, SPREADSHEET_START);
    spreadsheet_add_line(&out, keys);
    EACH (task, listing->shown) {
        json_t *fields = task_to_json(c, task), *cells = j_array(c);

        j_set(fields, "problems", j_join(c, task->problems, " "));
        json_array_foreach (keys, i, key)
            j_push(cells, csv_cell(task, fields, json_string_value(key)));
        spreadsheet_add_line(&out, cells);
    }
    return buffer_bytes(&out);
}

bool export_sweep_csv(struct ctx *c, struct request *r)
{
    struct listing listing;

    return input_listing(r, &listing) && read_listing(c, &listing, 0, SIZE_MAX)
        && reply_bytes(r, SPREADSHEET_TYPE, text_format(c, "sweep-%" PRId64 ".csv", listing.sweep.job_id),
                       listing_to_csv(c, &listing));
}

bool export_sweep_json(struct ctx *c, struct request *r)
{
    struct listing listing;

    return input_listing(r, &listing) && read_listing(c, &listing, 0, SIZE_MAX)
        && reply_bytes(r, "application/json", text_format(c, "sweep-%" PRId64 ".json", listing.sweep.job_id),
                       bytes_of(CONCAT(c, j_dump(c, listing_to_json(c, &listing)), "\n")));
}
