#include "agent/file_name.h"

#include <utf8proc.h>

enum { FIRST_ESCAPE = 0xEF00, DELETE_CHARACTER = 0x7F };

static bool is_control(int32_t point)
{
    return (point > 0 && point < ' ') || point == DELETE_CHARACTER;
}

/* None stands for NUL, a slash or a dot, so decoding never changes the shape of a path. */
static bool is_escape(int32_t point)
{
    int32_t byte = point - FIRST_ESCAPE;

    return is_control(byte) || (byte > DELETE_CHARACTER && byte <= UINT8_MAX);
}

/* Gives the size of the character, or 1 and -1 for a byte that begins none. */
static size_t next_character(const char *text, int32_t *point)
{
    utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)text, (utf8proc_ssize_t)strnlen(text, 4), point);

    return size > 0 ? (size_t)size : 1;
}

static char *escape_where(struct ctx *c, const char *text, bool (*is_picked)(int32_t point))
{
    struct buffer out = buffer_new(c);
    uint8_t escape[4];
    int32_t point;

    for (size_t size; *text; text += size) {
        size = next_character(text, &point);
        if (point >= 0 && !is_picked(point))
            buffer_add_bytes(&out, text, size);
        else
            for (size_t i = 0; i < size; i++)
                buffer_add_bytes(&out, escape, (size_t)utf8proc_encode_char(FIRST_ESCAPE + (uint8_t)text[i], escape));
    }
    return out.data;
}

char *file_name_encode(struct ctx *c, const char *bytes)
{
    return escape_where(c, bytes, is_escape);
}

char *file_name_for_page(struct ctx *c, const char *encoded)
{
    return escape_where(c, encoded, is_control);
}

char *file_name_decode(struct ctx *c, const char *encoded)
{
    struct buffer out = buffer_new(c);
    int32_t point;

    for (size_t size; *encoded; encoded += size) {
        size = next_character(encoded, &point);
        if (is_escape(point))
            buffer_add_char(&out, (char)(point - FIRST_ESCAPE));
        else
            buffer_add_bytes(&out, encoded, size);
    }
    return out.data;
}
