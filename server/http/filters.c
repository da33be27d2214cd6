#include "server/http/filters.h"

#include "base/clock.h"
#include "base/size.h"

static json_t *string(struct ctx *c, const char *text)
{
    return j_own(c, j_new_text(text));
}

const char *filter_text(struct ctx *c, const json_t *value)
{
    if (json_is_integer(value))
        return text_of_int(c, json_integer_value(value));
    if (json_is_real(value))
        return text_format(c, "%.15g", json_real_value(value));
    if (json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    return or_empty(json_string_value(value));
}

/* {{#state|is:pending failed}}: whether the value is one of the words. */
static json_t *is(struct ctx *c, json_t *value, const char *words)
{
    return json_boolean(text_has_word(words, filter_text(c, value)));
}

/* {{#exit_code|set}}: whether there is a value, even 0. */
static json_t *set(struct ctx *c, json_t *value, const char *argument)
{
    return json_boolean(value && !json_is_null(value));
}

/* {{#items|any}}: whether a list has items, without going through them. */
static json_t *any(struct ctx *c, json_t *value, const char *argument)
{
    return json_boolean(json_array_size(value));
}

static json_t *join(struct ctx *c, json_t *value, const char *argument)
{
    return string(c, j_join(c, value, ", "));
}

static json_t *url(struct ctx *c, json_t *value, const char *argument)
{
    return string(c, url_encode(c, filter_text(c, value)));
}

/* "OUT_OF_MEMORY" reads "Out of memory". */
static json_t *words(struct ctx *c, json_t *value, const char *argument)
{
    char *text = text_lower(c, filter_text(c, value));

    for (char *at = text; (at = strchr(at, '_'));)
        *at = ' ';
    if (*text >= 'a' && *text <= 'z')
        *text -= 'a' - 'A';
    return string(c, text);
}

/* {{gpus|count:GPU}} reads "1 GPU" or "1,024 GPUs". */
static json_t *count(struct ctx *c, json_t *value, const char *noun)
{
    struct buffer text = buffer_new(c);

    for (const char *digit = filter_text(c, value); *digit; digit++) {
        buffer_add_char(&text, *digit);
        if (*digit != '-' && digit[1] && strlen(digit + 1) % 3 == 0)
            buffer_add_char(&text, ',');
    }
    return string(c, *noun ? CONCAT(c, text.data, " ", noun, json_integer_value(value) == 1 ? "" : "s") : text.data);
}

/* Files and storage, in powers of 1,000. */
static json_t *size(struct ctx *c, json_t *value, const char *argument)
{
    return string(c, size_format(c, json_integer_value(value)));
}

/* Memory, in powers of 1,024, as Slurm counts it. */
static json_t *memory(struct ctx *c, json_t *value, const char *argument)
{
    return string(c, size_format_binary(c, json_integer_value(value)));
}

static json_t *duration(struct ctx *c, json_t *value, const char *argument)
{
    return json_is_integer(value) ? string(c, clock_duration(c, json_integer_value(value))) : NULL;
}

/* In UTC. The page's script turns it into the reader's zone. */
static json_t *time_of(struct ctx *c, json_t *value, const char *argument)
{
    static const char *const months[] = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                         "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
    const char *given = filter_text(c, value);
    int64_t time, month;

    if (strlen(given) != strlen("YYYY-MM-DDTHH:MM:SSZ") || !text_ends(given, "Z")) {
        if (!clock_parse(given, &time))
            return NULL;
        given = clock_rfc3339(c, time);
    }
    char *text = text_copy(c, given);
    text[4] = text[7] = text[10] = text[16] = '\0';
    if (!text_to_int(text + 5, &month) || month < 1 || month > 12)
        return NULL;
    return string(c,
                  CONCAT(c, text + 8 + (text[8] == '0'), " ", months[month - 1], " ", text, ", ", text + 11, " UTC"));
}

const struct filter *filter_named(const char *name)
{
    static const struct filter filters[] = {
        {"any", any}, {"count", count}, {"duration", duration}, {"is", is},   {"join", join},   {"memory", memory},
        {"set", set}, {"size", size},   {"time", time_of},      {"url", url}, {"words", words},
    };

    for (size_t i = 0; i < COUNT(filters); i++)
        if (text_equal(filters[i].name, name))
            return &filters[i];
    return NULL;
}
