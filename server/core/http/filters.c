#include "server/core/http/filters.h"

#include "base/clock.h"
#include "base/size.h"

#include <math.h>

/* {{#state|is:pending failed}}: whether the value is one of the words. */
static struct cell is(struct ctx *c, struct cell value, const char *words)
{
    return cell_flag(text_has_word(words, cell_written(c, value)));
}

/* {{#exit_code|set}}: whether there is a value, even 0. */
static struct cell set(struct ctx *c, struct cell value, const char *argument)
{
    return cell_flag(value.type != CELL_ABSENT && value.type != CELL_NULL);
}

/* {{#items|any}}: whether a list has items, without going through them. */
static struct cell any(struct ctx *c, struct cell value, const char *argument)
{
    return cell_flag(value.type == CELL_TABLE ? value.table->row_count : json_array_size(cell_as_json(value)));
}

static struct cell join(struct ctx *c, struct cell value, const char *argument)
{
    return cell_text(j_join(c, cell_as_json(value), ", "));
}

static struct cell url(struct ctx *c, struct cell value, const char *argument)
{
    return cell_text(url_encode(c, cell_written(c, value)));
}

/* "OUT_OF_MEMORY" reads "Out of memory". */
static struct cell words(struct ctx *c, struct cell value, const char *argument)
{
    char *text = text_lower(c, cell_written(c, value));

    for (char *at = text; (at = strchr(at, '_'));)
        *at = ' ';
    if (*text >= 'a' && *text <= 'z')
        *text -= 'a' - 'A';
    return cell_text(text);
}

/* {{gpus|count:GPU}} reads "1 GPU" or "1,024 GPUs". */
static struct cell count(struct ctx *c, struct cell value, const char *noun)
{
    const char *digits = text_grouped(c, cell_written(c, value));

    return cell_text(*noun ? CONCAT(c, digits, " ", noun, cell_as_int(value) == 1 ? "" : "s") : digits);
}

/* {{hours|decimals}} reads "1,204.50". */
static struct cell decimals(struct ctx *c, struct cell value, const char *argument)
{
    int64_t hundredths = value.type == CELL_REAL ? llround(value.real * 100) : cell_as_int(value) * 100;

    return cell_text(text_format(c, "%s.%02" PRId64, count(c, cell_int(hundredths / 100), "").text, hundredths % 100));
}

/* Files and storage, in powers of 1,000. */
static struct cell size(struct ctx *c, struct cell value, const char *argument)
{
    return cell_text(size_format(c, cell_as_int(value)));
}

/* Memory, in powers of 1,024, as Slurm counts it. */
static struct cell memory(struct ctx *c, struct cell value, const char *argument)
{
    return cell_text(size_format_binary(c, cell_as_int(value)));
}

static struct cell duration(struct ctx *c, struct cell value, const char *argument)
{
    return cell_text(value.type == CELL_INTEGER ? clock_duration(c, value.integer) : NULL);
}

/* In UTC. The page's script turns it into the reader's zone. */
static struct cell time_of(struct ctx *c, struct cell value, const char *argument)
{
    static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec", pattern[] = "DD Mmm YYYY, HH:MM UTC";
    const char *given = cell_written(c, value);
    int64_t time;

    if (strlen(given) != strlen("YYYY-MM-DDTHH:MM:SSZ") || given[19] != 'Z') {
        if (!clock_parse(given, &time))
            return cell_text(NULL);
        given = clock_rfc3339(c, time);
    }
    int month = 10 * (given[5] - '0') + given[6] - '0';
    if (month < 1 || month > 12)
        return cell_text(NULL);
    char *text = text_from(c, pattern, sizeof pattern - 1);
    memcpy(text, given + 8, 2);
    memcpy(text + 3, months + 3 * (size_t)(month - 1), 3);
    memcpy(text + 7, given, 4);
    memcpy(text + 13, given + 11, 5);
    return cell_text(text + (*text == '0'));
}

/* An end that was given as a date is the last second of that day in UTC. It reads as that date, wherever the reader
 * is; any other time gives nothing. */
static struct cell last_day(struct ctx *c, struct cell value, const char *argument)
{
    const char *text = text_ends(cell_written(c, value), "T23:59:59Z") ? time_of(c, value, "").text : NULL;

    return cell_text(text ? text_from(c, text, strcspn(text, ",")) : NULL);
}

const struct filter *filter_named(const char *name)
{
    static const struct filter filters[] = {
        {"any", any},      {"decimals", decimals}, {"count", count},   {"duration", duration}, {"is", is},
        {"join", join},    {"last_day", last_day}, {"memory", memory}, {"set", set},           {"size", size},
        {"time", time_of}, {"url", url},           {"words", words},
    };

    for (size_t i = 0; i < COUNT(filters); i++)
        if (text_equal(filters[i].name, name))
            return &filters[i];
    return NULL;
}
