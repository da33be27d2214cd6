#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct buffer buffer_new(struct ctx *c)
{
    return (struct buffer){.c = c, .data = NEW(c, char, 64), .capacity = 64};
}

void buffer_reserve(struct buffer *buffer, size_t size)
{
    if (size < buffer->capacity - buffer->size)
        return;
    buffer->capacity = 2 * buffer->capacity + size;
    buffer->data = memcpy(arena_take(&buffer->c->arena, buffer->capacity), buffer->data, buffer->size + 1);
}

void buffer_add(struct buffer *buffer, const char *text)
{
    buffer_add_bytes(buffer, text, strlen(text));
}

void buffer_add_char(struct buffer *buffer, char character)
{
    buffer_add_bytes(buffer, &character, 1);
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    buffer_add(buffer, text_vformat(buffer->c, format, args));
    va_end(args);
}

void buffer_clear(struct buffer *buffer)
{
    buffer->size = 0;
    buffer->data[0] = '\0';
}

struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){buffer->data, buffer->size};
}

struct bytes bytes_of(const char *text)
{
    return (struct bytes){text, strlen(text)};
}

char *text_copy(struct ctx *c, const char *text)
{
    return text_from(c, text, strlen(text));
}

char *text_from(struct ctx *c, const char *data, size_t size)
{
    char *text = arena_take(&c->arena, size + 1);

    text[size] = '\0';
    return size ? memcpy(text, data, size) : text;
}

char *text_vformat(struct ctx *c, const char *format, va_list args)
{
    char start[256];
    va_list again;

    va_copy(again, args);
    int size = vsnprintf(start, sizeof start, format, args);
    if (size < 0)
        abort();
    char *text = NEW(c, char, (size_t)size + 1);
    if ((size_t)size < sizeof start)
        memcpy(text, start, (size_t)size);
    else
        (void)vsnprintf(text, (size_t)size + 1, format, again);
    va_end(again);
    return text;
}

enum { INT_BYTES = sizeof "-9223372036854775808" };

/* Writes it at the end of `room`. */
static struct bytes write_int(char room[INT_BYTES], int64_t value)
{
    char *end = room + INT_BYTES, *at = end;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;

    do
        *--at = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        *--at = '-';
    return (struct bytes){at, (size_t)(end - at)};
}

void buffer_add_int(struct buffer *buffer, int64_t value)
{
    char room[INT_BYTES];
    struct bytes digits = write_int(room, value);

    buffer_add_bytes(buffer, digits.data, digits.size);
}

char *text_of_int(struct ctx *c, int64_t value)
{
    char room[INT_BYTES];
    struct bytes digits = write_int(room, value);

    return text_from(c, digits.data, digits.size);
}

static const int64_t powers_of_ten[] = {1,
                                        10,
                                        100,
                                        1000,
                                        10000,
                                        100000,
                                        1000000,
                                        10000000,
                                        100000000,
                                        1000000000,
                                        10000000000,
                                        100000000000,
                                        1000000000000,
                                        10000000000000,
                                        100000000000000,
                                        1000000000000000,
                                        10000000000000000,
                                        100000000000000000,
                                        1000000000000000000};

char *text_of_fixed(struct ctx *c, double value, int decimals)
{
    long double scaled = fabsl(value) * powers_of_ten[decimals];

    if (!(scaled < 1e18L))
        return text_format(c, "%.*f", decimals, value);
    int64_t digits = llrintl(scaled), unit = powers_of_ten[decimals];
    char *fraction = text_of_int(c, digits % unit + unit);
    *fraction = decimals ? '.' : '\0';
    return CONCAT(c, signbit(value) ? "-" : "", text_of_int(c, digits / unit), fraction);
}

char *text_of_real(struct ctx *c, double value)
{
    enum { SHOWN_DIGITS = 15, MOST_DECIMALS = 18 };
    int decimals = MOST_DECIMALS;

    if (!(fabs(value) < 1e14) || (value != 0 && fabs(value) < 1e-4))
        return text_format(c, "%.15g", value);
    if (fabs(value) < 1e9 && round(value * 100) / 100 == value)
        decimals = 2;
    while (decimals > 1 && fabsl(value) * powers_of_ten[decimals] >= powers_of_ten[SHOWN_DIGITS])
        decimals--;
    char *text = text_of_fixed(c, value, decimals), *end = text + strlen(text);
    while (end[-1] == '0')
        end--;
    end[-(end[-1] == '.')] = '\0';
    return text;
}

/* Parts are mostly a few bytes, for which strlen and memcpy are slower than one pass over them. */
char *text_concatenate(struct ctx *c, const char *const *parts)
{
    char start[128];
    size_t size = 0;

    for (const char *const *part = parts; *part; part++) {
        const char *at = *part;
        while (*at && size < sizeof start)
            start[size++] = *at++;
        size += *at ? strlen(at) : 0;
    }
    if (size <= sizeof start)
        return text_from(c, start, size);
    char *whole = arena_take(&c->arena, size + 1);
    for (char *end = whole; *parts; parts++)
        end = stpcpy(end, *parts);
    return whole;
}

char *text_format(struct ctx *c, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = text_vformat(c, format, args);
    va_end(args);
    return text;
}

char *text_trim(struct ctx *c, const char *text)
{
    text += strspn(text, SPACES);
    size_t size = strlen(text);
    while (size && strchr(SPACES, text[size - 1]))
        size--;
    return text_from(c, text, size);
}

char *text_lower(struct ctx *c, const char *text)
{
    char *lower = text_copy(c, text);

    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return lower;
}

char *text_unix_lines(struct ctx *c, const char *text)
{
    char *result = NEW(c, char, strlen(text) + 1), *out = result;

    for (; *text; text++) {
        if (*text != '\r')
            *out++ = *text;
        else if (text[1] != '\n')
            *out++ = '\n';
    }
    return result;
}

char **text_split(struct ctx *c, const char *text, char separator)
{
    size_t count = 1;

    for (const char *at = text; *at; at++)
        count += *at == separator;
    char **parts = NEW(c, char *, count + 1), *rest = text_copy(c, text);
    for (size_t i = 0; i < count; i++)
        parts[i] = strsep(&rest, (char[]){separator, '\0'});
    return parts;
}

const char *or_empty(const char *text)
{
    return text ? text : "";
}

bool text_is_empty(const char *text)
{
    return !text || !*text;
}

bool text_equal(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

bool text_starts(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends(const char *text, const char *suffix)
{
    size_t size = strlen(or_empty(text)), suffix_size = strlen(suffix);

    return text && size >= suffix_size && memcmp(text + size - suffix_size, suffix, suffix_size) == 0;
}

bool text_only(const char *text, const char *alphabet, size_t max)
{
    return !text_is_empty(text) && strlen(text) <= max && text[strspn(text, alphabet)] == '\0';
}

bool text_has_word(const char *words, const char *word)
{
    for (const char *at = or_empty(words); word && *at; at += *at == ' ') {
        size_t size = strcspn(at, " ");

        if (size && size == strlen(word) && memcmp(at, word, size) == 0)
            return true;
        at += size;
    }
    return false;
}

uint64_t text_hash(const char *text)
{
    uint64_t hash = UINT64_C(14695981039346656037); /* FNV-1a */

    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(1099511628211);
    return hash ^ hash >> 32;
}

bool text_to_int(const char *text, int64_t *value)
{
    if (!text_only(text, DIGITS, 19))
        return false;
    errno = 0;
    *value = strtoll(text, NULL, 10);
    return errno == 0;
}

char *url_encode(struct ctx *c, const char *text)
{
    struct buffer encoded = buffer_new(c);

    for (; *text; text++) {
        if (strchr(LOWER UPPER DIGITS "-._~", *text))
            buffer_add_char(&encoded, *text);
        else
            buffer_format(&encoded, "%%%02X", (unsigned char)*text);
    }
    return encoded.data;
}

char *url_from_iri(struct ctx *c, const char *text)
{
    struct buffer encoded = buffer_new(c);

    for (; *text; text++)
        if (*text & 0x80)
            buffer_format(&encoded, "%%%02X", (unsigned char)*text);
        else
            buffer_add_char(&encoded, *text);
    return encoded.data;
}

struct bytes url_decode(struct ctx *c, const char *data, size_t size)
{
    char *decoded = NEW(c, char, size + 1), *out = decoded;

    for (size_t i = 0; i < size; i++) {
        if (data[i] == '%' && i + 2 < size && isxdigit((unsigned char)data[i + 1])
            && isxdigit((unsigned char)data[i + 2])) {
            *out++ = (char)strtol((char[]){data[i + 1], data[i + 2], '\0'}, NULL, 16);
            i += 2;
        } else {
            *out++ = (char)(data[i] == '+' ? ' ' : data[i]);
        }
    }
    return (struct bytes){decoded, (size_t)(out - decoded)};
}

char *text_hex(struct ctx *c, struct bytes data)
{
    static const char digits[] = DIGITS "abcdef";
    struct buffer hex = buffer_new(c);

    for (size_t i = 0; i < data.size; i++)
        buffer_add_bytes(&hex, (char[]){digits[(unsigned char)data.data[i] >> 4], digits[data.data[i] & 15]}, 2);
    return hex.data;
}

const char *text_grouped(struct ctx *c, const char *digits)
{
    size_t left = strlen(digits);

    if (left <= 3)
        return digits;
    char *text = NEW(c, char, left + left / 3 + 1), *end = text;
    for (; left--; digits++) {
        *end++ = *digits;
        if (*digits != '-' && left && left % 3 == 0)
            *end++ = ',';
    }
    return text;
}

const char *text_number(struct ctx *c, int64_t number)
{
    return text_grouped(c, text_of_int(c, number));
}

char *text_count(struct ctx *c, int64_t count, const char *noun)
{
    return CONCAT(c, text_number(c, count), " ", noun, count == 1 ? "" : "s");
}
