#include "server/features/sweeps/results.h"

#include <math.h>

enum { MOST_NAME_BYTES = 100 };

static const char *const not_finite[] = {"NaN", "Infinity", "-Infinity"};

static const char *not_finite_at(const char *text)
{
    for (size_t i = 0; i < COUNT(not_finite); i++)
        if (text_starts(text, not_finite[i]))
            return not_finite[i];
    return NULL;
}

/* Python writes these words bare, which JSON does not allow. */
static struct bytes quote_not_finite(struct ctx *c, const char *text)
{
    struct buffer out = buffer_new(c);

    for (bool in_string = false; *text;) {
        const char *word = in_string ? NULL : not_finite_at(text), *quote = word ? "\"" : "";
        size_t size = word ? strlen(word) : in_string && *text == '\\' && text[1] ? 2 : 1;

        in_string ^= *text == '"';
        buffer_add(&out, quote);
        buffer_add_bytes(&out, text, size);
        buffer_add(&out, quote);
        text += size;
    }
    return buffer_bytes(&out);
}

static bool is_number(const json_t *value)
{
    const char *text = json_string_value(value);

    return json_is_number(value) || text_equal(text, not_finite_at(text));
}

/* Every number was read as a real, so that none is too large. */
static json_t *whole_if_possible(struct ctx *c, json_t *value)
{
    double real = json_real_value(value);

    return json_is_real(value) && real == floor(real) && fabs(real) <= 0x1p53 ? j_own(c, J((int64_t)real)) : value;
}

// NOLINTNEXTLINE(misc-no-recursion): each level lengthens the name, which is bounded
static bool add_numbers(struct ctx *c, const char *prefix, json_t *object, json_t *numbers)
{
    const char *key;
    json_t *value;

    json_object_foreach (object, key, value) {
        const char *name = CONCAT(c, prefix, key);

        if (!json_is_object(value) && !is_number(value))
            continue;
        if (!*key || strlen(name) > MOST_NAME_BYTES || text_has_control(key, ""))
            return fail(c, E_INVALID, "A name in it is empty, has a control character or has more than %d bytes.",
                        MOST_NAME_BYTES);
        if (!json_is_object(value))
            j_set(numbers, name, whole_if_possible(c, value));
        else if (!add_numbers(c, CONCAT(c, name, "."), value, numbers))
            return false;
    }
    return true;
}

bool results_read(struct ctx *c, struct bytes file, json_t **numbers)
{
    json_error_t error;
    const char *text;

    if (file.size > MOST_RESULT_BYTES)
        return fail(c, E_INVALID, "It is larger than %d KiB.", MOST_RESULT_BYTES >> 10);
    if (!file.size)
        return fail(c, E_INVALID, "It is empty.");
    if (!text_decode_file(c, file, &text))
        return false;
    struct bytes strict = quote_not_finite(c, text);
    json_t *all = j_own(c, json_loadb(strict.data, strict.size, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, &error));
    if (!all) {
        /* jansson goes on to quote the file, of which a token without the scope `files` may see only the numbers. */
        const char *quote = strstr(error.text, " near ");

        return fail(c, E_INVALID, "It is not JSON, at line %d: %.*s.", error.line,
                    (int)(quote ? (size_t)(quote - error.text) : strlen(error.text)), error.text);
    }
    if (!add_numbers(c, "", all, *numbers = j_object(c)))
        return false;
    if (json_object_size(*numbers) > MOST_NUMBERS)
        return fail(c, E_INVALID, "It has %zu numbers, and may have at most %d.", json_object_size(*numbers),
                    MOST_NUMBERS);
    return json_object_size(*numbers)
        || fail(c, E_INVALID, "It must be an object with numbers, as in {\"loss\": 0.25}.");
}
