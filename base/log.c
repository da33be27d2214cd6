#include "base/log.h"

#include "base/clock.h"
#include "base/text.h"

#include <stdio.h>

static bool is_quiet;

void log_only_errors(void)
{
    is_quiet = true;
}

void log_line(const char *level, const char *format, ...)
{
    if (is_quiet && !text_equal(level, "error"))
        return;

    struct ctx c = {0};
    struct buffer line = buffer_new(&c);
    va_list args;

    va_start(args, format);
    const char *message = text_vformat(&c, format, args);
    va_end(args);

    buffer_format(&line, "%s %s ", clock_rfc3339(&c, clock_now()), level);
    for (; *message; message++) {
        if ((unsigned char)*message < 0x20 || *message == 0x7F)
            buffer_format(&line, "\\x%02x", *message);
        else
            buffer_add_char(&line, *message);
    }
    buffer_add_char(&line, '\n');
    (void)fputs(line.data, stderr);
    ctx_close(&c);
}
