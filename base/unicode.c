/* The part of text.h that knows encodings. */
#include "base/text.h"

#include <iconv.h>
#include <magic.h>
#include <utf8proc.h>

#define NOT_TEXT                                                                                                       \
    "This is not a text file: it has control characters, or is in none of UTF-8, Windows-1252 and UTF-16 with a "      \
    "byte-order mark."

/* The size of the character at `data`; 0 for a NUL or for bytes that are not UTF-8. */
static size_t read_character(const char *data, size_t size, int32_t *point)
{
    utf8proc_ssize_t length = utf8proc_iterate((const uint8_t *)data, (utf8proc_ssize_t)size, point);

    return length > 0 && *point ? (size_t)length : 0;
}

static size_t valid_prefix(const char *data, size_t size)
{
    size_t done = 0, length;
    int32_t point;

    while (done < size && (signed char)data[done] > 0) /* most text is ASCII */
        done++;
    while (done < size && (length = read_character(data + done, size - done, &point)))
        done += length;
    return done;
}

bool text_is_utf8(const char *data, size_t size)
{
    return valid_prefix(data, size) == size;
}

char *text_mend(struct ctx *c, const char *data, size_t size)
{
    if (text_is_utf8(data, size))
        return text_from(c, data, size);

    struct buffer mended = buffer_new(c);
    for (size_t done = 0; done < size; done++) {
        size_t valid = valid_prefix(data + done, size - done);

        buffer_add_bytes(&mended, data + done, valid);
        done += valid;
        if (done < size)
            buffer_add(&mended, "\uFFFD");
    }
    return mended.data;
}

size_t text_partial_tail(const char *data, size_t size)
{
    for (size_t tail = 1; tail <= 3 && tail <= size; tail++) {
        size_t announced = (size_t)utf8proc_utf8class[(uint8_t)data[size - tail]]; /* 0 inside a character */

        if (announced)
            return announced > tail ? tail : 0;
    }
    return 0;
}

size_t text_characters(const char *text)
{
    size_t count = 0;

    for (; *text; text++)
        count += utf8proc_utf8class[(uint8_t)*text] != 0;
    return count;
}

bool text_has_control(const char *text, const char *allowed)
{
    for (size_t size = strlen(text), done = 0, length; done < size; done += length) {
        int32_t point;

        if (!(length = read_character(text + done, size - done, &point)))
            return true;
        if (utf8proc_category(point) == UTF8PROC_CATEGORY_CC && !(point < ' ' && strchr(allowed, point)))
            return true;
        if ((point >= 0x2028 && point <= 0x202E)
            || (point >= 0x2066 && point <= 0x2069)) /* these break or reorder lines */
            return true;
    }
    return false;
}

static void close_magic(void *magic)
{
    magic_close(magic);
}

/* libmagic names the encoding. As in browsers, its names for single bytes all mean Windows-1252. NULL: it is no text.
 */
static const char *encoding_of(struct ctx *c, struct bytes file)
{
    magic_t magic = magic_open(MAGIC_MIME_ENCODING);

    if (!magic)
        abort();
    arena_defer(&c->arena, close_magic, magic);
    magic_load(magic, "/dev/null"); /* it needs no database for this */
    magic_setparam(magic, MAGIC_PARAM_ENCODING_MAX, &file.size);

    const char *name = magic_buffer(magic, file.data, file.size);
    if (text_has_word("us-ascii iso-8859-1 unknown-8bit", name))
        return "windows-1252";
    return text_has_word("utf-8 utf-16le utf-16be utf-32le utf-32be", name) ? name : NULL;
}

bool text_decode_file(struct ctx *c, struct bytes file, const char **text)
{
    const char *encoding = file.size < 2 ? "utf-8" : encoding_of(c, file); /* libmagic judges nothing shorter */
    size_t in_left = file.size, out_left = 3 * file.size;
    char *in = text_from(c, file.data, file.size), *decoded = NEW(c, char, out_left + 1), *out = decoded;

    if (!encoding)
        return fail(c, E_INVALID, NOT_TEXT);

    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return fail_errno(c, E_INTERNAL, "iconv_open");
    bool converted = iconv(converter, &in, &in_left, &out, &out_left) != (size_t)-1;
    iconv_close(converter);
    if (!converted || !text_is_utf8(decoded, (size_t)(out - decoded)))
        return fail(c, E_INVALID, NOT_TEXT);
    *text = text_starts(decoded, "\uFEFF") ? decoded + 3 : decoded;
    return true;
}

static bool is_ascii(const char *text)
{
    while ((signed char)*text > 0)
        text++;
    return !*text;
}

/* The caller frees it. NULL if the text is not UTF-8. */
static char *folded(const char *text)
{
    uint8_t *result = NULL;

    utf8proc_map((const uint8_t *)text, 0, &result,
                 UTF8PROC_NULLTERM | UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD);
    return (char *)result;
}

bool text_contains_folded(const char *text, const char *part)
{
    if (is_ascii(part) && is_ascii(text)) /* many times quicker, for a search of all jobs */
        return strcasestr(text, part);

    char *folded_text = folded(text), *folded_part = folded(part);
    bool contains = folded_text && folded_part && strstr(folded_text, folded_part);
    free(folded_text);
    free(folded_part);
    return contains;
}
