#include "slurm/shell.h"

const char *shell_quote(struct ctx *c, const char *text)
{
    if (text_only(text, LOWER UPPER DIGITS "-_./:,@+", SIZE_MAX))
        return text;

    struct buffer word = buffer_new(c);
    buffer_add_char(&word, '\'');
    for (; *text; text++) {
        if (*text == '\'')
            buffer_add(&word, "'\\'");
        buffer_add_char(&word, *text);
    }
    buffer_add_char(&word, '\'');
    return word.data;
}
