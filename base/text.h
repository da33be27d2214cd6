/* Strings and a growing buffer, all in a context's memory. */
#pragma once

#include "base/ctx.h"

#include <stdarg.h>
#include <string.h>

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define SPACES " \t\r\n"

/* Bytes that may hold NULs. */
struct bytes {
    const char *data;
    size_t size;
};

/* Start one with buffer_new. `data` always ends in a NUL, which `size` does not count. */
struct buffer {
    struct ctx *c;
    char *data;
    size_t size, capacity;
};

struct buffer buffer_new(struct ctx *c);
/* Makes room for so many more bytes. */
void buffer_reserve(struct buffer *buffer, size_t size);

static inline void buffer_add_bytes(struct buffer *buffer, const void *data, size_t size)
{
    if (size >= buffer->capacity - buffer->size)
        buffer_reserve(buffer, size);

    char *end = buffer->data + buffer->size;
    buffer->size += size;
    if (size)
        memcpy(end, data, size);
    end[size] = '\0';
}

void buffer_add(struct buffer *buffer, const char *text);
void buffer_add_char(struct buffer *buffer, char character);
void buffer_add_int(struct buffer *buffer, int64_t value);
PRINTF(2) void buffer_format(struct buffer *buffer, const char *format, ...);
void buffer_clear(struct buffer *buffer);
struct bytes buffer_bytes(const struct buffer *buffer);
struct bytes bytes_of(const char *text);

char *text_copy(struct ctx *c, const char *text);
char *text_from(struct ctx *c, const char *data, size_t size);
PRINTF(2) char *text_format(struct ctx *c, const char *format, ...);
__attribute__((format(printf, 2, 0))) char *text_vformat(struct ctx *c, const char *format, va_list args);
/* These take a fraction of text_format's time, for what is made once for each row of a list. */
char *text_of_int(struct ctx *c, int64_t value);
char *text_of_fixed(struct ctx *c, double value, int decimals); /* as "%.*f", with at most 18 */
char *text_of_real(struct ctx *c, double value);                /* as "%.15g" */
#define CONCAT(c, ...) text_concatenate(c, (const char *const[]){__VA_ARGS__, NULL})
char *text_concatenate(struct ctx *c, const char *const *parts);
/* Two small hexadecimal digits for each byte. */
char *text_hex(struct ctx *c, struct bytes data);
/* "1024" reads "1,024". */
const char *text_grouped(struct ctx *c, const char *digits);
const char *text_number(struct ctx *c, int64_t number);
/* "1 GPU", "1,024 GPUs". */
char *text_count(struct ctx *c, int64_t count, const char *noun);
char *text_trim(struct ctx *c, const char *text);
char *text_lower(struct ctx *c, const char *text);
/* Turns CRLF and lone CR into LF. */
char *text_unix_lines(struct ctx *c, const char *text);
/* Every part, empty ones too, then NULL. */
char **text_split(struct ctx *c, const char *text, char separator);

/* These take NULL for a missing string, which equals nothing. */
const char *or_empty(const char *text);
bool text_is_empty(const char *text);
bool text_equal(const char *a, const char *b);
bool text_starts(const char *text, const char *prefix);
bool text_ends(const char *text, const char *suffix);
/* True if the text has 1 to `max` bytes, all from `alphabet`. */
bool text_only(const char *text, const char *alphabet, size_t max);
/* True if `word` is one of the space-separated `words`. */
bool text_has_word(const char *words, const char *word);
/* For hash tables. It is easy to make two texts that have the same. */
uint64_t text_hash(const char *text);
/* Reads a whole string of decimal digits. */
MUST_USE bool text_to_int(const char *text, int64_t *value);

/* True for well-formed UTF-8 without NULs. */
bool text_is_utf8(const char *data, size_t size);
/* Puts U+FFFD in place of each NUL and each byte that is not UTF-8. */
char *text_mend(struct ctx *c, const char *data, size_t size);
/* How many bytes at the end begin a character that is not whole yet. */
size_t text_partial_tail(const char *data, size_t size);
size_t text_characters(const char *text);
/* True if `part` is in the text, whatever their case, in any alphabet. */
bool text_contains_folded(const char *text, const char *part);
/* True if there is a control character other than those in `allowed`, or one that reorders text. */
bool text_has_control(const char *text, const char *allowed);
/* Reads a text file as editors save it: UTF-8, UTF-16 with a byte-order mark, or Windows-1252. */
MUST_USE bool text_decode_file(struct ctx *c, struct bytes file, const char **text);

/* Percent-encoding, as in a query string. */
char *url_encode(struct ctx *c, const char *text);
/* For a whole address: encodes only what is not ASCII. */
char *url_from_iri(struct ctx *c, const char *text);
struct bytes url_decode(struct ctx *c, const char *data, size_t size);
