#include "server/features/node_checks/readers.h"

#include <stdlib.h>
#include <sys/param.h>

enum { MAX_TABLES = 20, MAX_SIZES = 200, MAX_GPUS = 64, MAX_WORDS = 32, MAX_SECTIONS = 1000 };

struct words {
    const char *at[MAX_WORDS];
    size_t count;
};

/* Cuts the line up in place. */
static struct words words_of(char *line)
{
    struct words words = {0};
    char *rest;

    for (char *word = strtok_r(line, " \t|#", &rest); word && words.count < MAX_WORDS;
         word = strtok_r(NULL, " \t|#", &rest))
        words.at[words.count++] = word;
    return words;
}

static char *plain_spaces(struct ctx *c, const char *text)
{
    char *copy = text_unix_lines(c, text);

    for (char *at = copy; (at = strstr(at, "\u00A0"));)
        at[0] = at[1] = ' ';
    return copy;
}

static bool to_number(const char *word, double *number)
{
    char *end;

    if (!text_only(word, DIGITS ".e+-", 20))
        return false;
    *number = strtod(word, &end);
    return !*end && *number >= 0 && *number < 1e15;
}

struct table {
    json_t *sizes;
    double sum, peak, wrong;
    int count;
};

/* size count type [redop] [root], then twice: time algbw busbw wrong, each perhaps with four figures of spread.
 * Old releases have no root, and in place of `wrong` the largest rounding error. */
static bool add_row(struct ctx *c, const struct words *words, size_t first, struct table *table)
{
    const char *const *word = words->at + first;
    size_t count = words->count - first, at = 3;
    double bus[2], wrong = 0, figure;
    int64_t size, elements;

    if (count < 11 || !text_to_int(word[0], &size) || !text_to_int(word[1], &elements) || !strchr(LOWER, *word[2]))
        return false;
    at += strchr(LOWER, *word[at]) != NULL;
    at += text_only(word[at], DIGITS "-", 6) && (text_equal(word[at], "-1") || (count - at) % 2);

    size_t width = count - at >= 16 ? 8 : 4;
    for (int half = 0; half < 2; half++, at += width) {
        if (at + 4 > count || !to_number(word[at], &figure) || !to_number(word[at + 2], &bus[half]))
            return false;
        wrong += !strstr(word[at + 3], "e-") && to_number(word[at + 3], &figure) ? figure : 0;
    }
    table->sum += bus[0] + bus[1];
    table->count += 2;
    table->wrong += wrong;
    table->peak = MAX(table->peak, MAX(bus[0], bus[1]));
    if (json_array_size(table->sizes) < MAX_SIZES)
        j_push(table->sizes, OBJECT(c, {"size_bytes", J(size)}, {"bus_gbps", J(MAX(bus[0], bus[1]))}));
    return true;
}

static void end_table(struct ctx *c, struct table *table, const double *average, json_t *tables)
{
    if (!table->count)
        return;
    j_push(tables,
           OBJECT(c, {"peak_gbps", J(table->peak)}, {"average_gbps", J(average ? *average : table->sum / table->count)},
                  {"wrong_values", J((int64_t)MIN(table->wrong, 1e15))}, {"is_whole", J((bool)average)},
                  {"sizes", J(table->sizes)}));
    *table = (struct table){j_array(c)};
}

static bool figure_after(char *line, const char *label, double *figure)
{
    char *found = strstr(line, label), *colon = found ? strchr(found, ':') : NULL;

    return colon && to_number(or_empty(words_of(colon + 1).at[0]), figure);
}

json_t *nccl_read(struct ctx *c, const char *text)
{
    struct table table = {j_array(c)};
    json_t *tables = j_array(c);
    char *rest = plain_spaces(c, text);
    double figure;

    for (char *line; (line = strsep(&rest, "\n")) && json_array_size(tables) < MAX_TABLES;) {
        if (figure_after(line, "Avg bus bandwidth", &figure)) {
            end_table(c, &table, &figure, tables);
        } else if (figure_after(line, "Out of bounds values", &figure)) {
            table.wrong = table.count ? MAX(table.wrong, figure) : 0;
        } else if (strstr(line, "busbw")) {
            end_table(c, &table, NULL, tables);
        } else {
            struct words words = words_of(line);

            /* srun --label puts "0:" in front. */
            add_row(c, &words, words.count && text_ends(words.at[0], ":"), &table);
        }
    }
    end_table(c, &table, NULL, tables);
    return tables;
}

static json_t *figure_or_null(const char *text, int shift)
{
    int64_t value;

    return strlen(text) <= 12 && text_to_int(text, &value) ? json_integer(value << shift) : json_null();
}

json_t *nvidia_smi_read(struct ctx *c, const char *text)
{
    json_t *gpus = j_array(c);

    for (char **line = text_split(c, text, '\n'); *line && json_array_size(gpus) < MAX_GPUS; line++) {
        char **fields = text_split(c, *line, ',');
        size_t count = 0;
        int64_t index;

        for (; fields[count]; count++)
            fields[count] = text_trim(c, fields[count]);
        if (count == 6 && text_to_int(fields[0], &index))
            j_push(gpus, OBJECT(c, {"index", J(index)}, {"name", J(fields[1])}, {"driver", J(fields[2])},
                                {"memory_bytes", figure_or_null(fields[3], 20)},
                                {"celsius", figure_or_null(fields[4], 0)}, {"ecc_errors", figure_or_null(fields[5], 0)},
                                {"has_error", J((bool)(strstr(*line, "ERR!") || strstr(*line, "Error]")
                                                       || strstr(*line, "[GPU ")))}));
    }
    return gpus;
}

int64_t rping_read(const char *text)
{
    int64_t count = 0;

    for (; (text = strstr(text, "ping data: rdma-ping-")); text++)
        count++;
    return count;
}

json_t *check_log_read(struct ctx *c, const char *log, bool *is_whole)
{
    json_t *sections = j_array(c);
    const char *text = text_format(c, "\n%s", log), *at = strstr(text, "\n=== ");

    *is_whole = strstr(text, "\n=== end\n");
    while (at && json_array_size(sections) < MAX_SECTIONS) {
        const char *body = strchrnul(at + 1, '\n'), *next = strstr(body, "\n=== ");
        struct words words = words_of(text_from(c, at + 1, (size_t)(body - at - 1)));
        int64_t status;

        if (words.count == 4 && text_to_int(words.at[3], &status))
            j_push(
                sections,
                OBJECT(c, {"test", J(words.at[1])}, {"nodes", J(j_split(c, words.at[2], ','))}, {"status", J(status)},
                       {"output", J(text_trim(c, text_from(c, body, next ? (size_t)(next - body) : strlen(body))))}));
        at = next;
    }
    return sections;
}
