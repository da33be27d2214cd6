/* The part of text.h that knows encodings. */
#include "base/text.h"

#include <iconv.h>
#include <locale.h>
#include <pthread.h>
#include <wchar.h>
#include <wctype.h>

static size_t announced_size(unsigned char first)
{
    if (first < 0x80)
        return 1;
    if (first < 0xC2 || first > 0xF4)
        return 0;
    return first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
}

/* The size of the character at `data`; 0 for a NUL or for bytes that are not UTF-8. */
static size_t read_character(const char *data, size_t size, uint32_t *point)
{
    static const uint32_t least[] = {0, 1, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)data;
    size_t length = announced_size(bytes[0]);

    if (!length || length > size)
        return 0;
    *point = length == 1 ? bytes[0] : bytes[0] & (0x7Fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        *point = *point << 6 | (bytes[i] & 0x3Fu);
    }
    return *point < least[length] || *point > 0x10FFFF || (*point >= 0xD800 && *point <= 0xDFFF) ? 0 : length;
}

static size_t valid_prefix(const char *data, size_t size)
{
    size_t done = 0, length;
    uint32_t point;

    while (done < size && (signed char)data[done] > 0)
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
        unsigned char byte = (unsigned char)data[size - tail];

        if ((byte & 0xC0) != 0x80)
            return announced_size(byte) > tail ? tail : 0;
    }
    return 0;
}

size_t text_characters(const char *text)
{
    size_t count = 0;

    for (; *text; text++)
        count += (*text & 0xC0) != 0x80;
    return count;
}

bool text_has_control(const char *text, const char *allowed)
{
    for (size_t size = strlen(text), done = 0, length; done < size; done += length) {
        uint32_t point;

        if (!(length = read_character(text + done, size - done, &point)))
            return true;
        if ((point < 0x20 && !strchr(allowed, (int)point)) || (point >= 0x7F && point <= 0x9F)
            || (point >= 0x2028 && point <= 0x202E) || (point >= 0x2066 && point <= 0x2069))
            return true;
    }
    return false;
}

static const char *guess_encoding(struct bytes file)
{
    if (file.size >= 2 && (!memcmp(file.data, "\xFF\xFE", 2) || (file.data[0] && !file.data[1])))
        return "UTF-16LE";
    if (file.size >= 2 && (!memcmp(file.data, "\xFE\xFF", 2) || (!file.data[0] && file.data[1])))
        return "UTF-16BE";
    return text_is_utf8(file.data, file.size) ? "UTF-8" : "WINDOWS-1252";
}

bool text_decode_file(struct ctx *c, struct bytes file, const char **text)
{
    size_t in_left = file.size, out_left = 3 * file.size;
    char *in = text_from(c, file.data, file.size), *decoded = NEW(c, char, out_left + 1), *out = decoded;
    iconv_t converter = iconv_open("UTF-8", guess_encoding(file));

    if ((intptr_t)converter == -1)
        return fail_errno(c, E_INTERNAL, "iconv_open");
    bool converted = iconv(converter, &in, &in_left, &out, &out_left) != (size_t)-1;
    iconv_close(converter);
    if (!converted || !text_is_utf8(decoded, (size_t)(out - decoded)))
        return fail(c, E_INVALID, "This is not a text file.");
    *text = text_starts(decoded, "\uFEFF") ? decoded + 3 : decoded;
    return true;
}

/* The caller frees it. */
static locale_t unicode_locale;

static void load_locale(void)
{
    unicode_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

static wchar_t *folded(struct ctx *c, const char *text)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    size_t size = strlen(text), length;
    wchar_t *letters = NEW(c, wchar_t, size + 1), *end = letters;
    uint32_t point;

    pthread_once(&once, load_locale);
    for (size_t done = 0; done < size && (length = read_character(text + done, size - done, &point)); done += length)
        *end++ = (wchar_t)(unicode_locale ? towlower_l(point, unicode_locale) : point);
    return letters;
}

static bool is_ascii(const char *text)
{
    while ((signed char)*text > 0)
        text++;
    return !*text;
}

bool text_contains_folded(const char *text, const char *part)
{
    if (is_ascii(part) && is_ascii(text)) /* many times quicker, for a search of all jobs */
        return strcasestr(text, part);
    struct ctx c = {0};
    bool contains = wcsstr(folded(&c, text), folded(&c, part));
    ctx_close(&c);
    return contains;
}
