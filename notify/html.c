#include "notify/html.h"

char *html_escape(struct ctx *c, const char *text)
{
    struct buffer out = buffer_new(c);

    for (; *text; text++) {
        if (strchr("&<>\"'", *text))
            buffer_format(&out, "&#%d;", *text);
        else
            buffer_add_char(&out, *text);
    }
    return out.data;
}

char *html_document(struct ctx *c, const char *title, const char *content)
{
    const char *heading = html_escape(c, title);

    return text_format(c,
                       "<!doctype html>\n<html lang=\"en\">\n<head><meta charset=\"utf-8\">\n"
                       "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                       "<title>%s</title></head>\n<body>\n"
                       "<div style=\"max-width:640px;font:15px/1.5 system-ui,sans-serif;overflow-wrap:anywhere\">\n"
                       "<h1 style=\"font-size:19px\">%s</h1>\n%s</div>\n</body>\n</html>\n",
                       heading, heading, content);
}

static bool is_on_site(const char *word, const char *site)
{
    return site && text_starts(word, site) && strchr("/", word[strlen(site)]);
}

char *html_letter(struct ctx *c, const char *title, const char *text, const char *own_site)
{
    struct buffer out = buffer_new(c);

    for (char **line = text_split(c, text, '\n'); *line; line++) {
        for (char **word = text_split(c, *line, ' '); *word; word++) {
            const char *escaped = html_escape(c, *word);

            if (is_on_site(*word, own_site))
                buffer_format(&out, "<a href=\"%s\">%s</a>", escaped, escaped);
            else
                buffer_add(&out, escaped);
            buffer_add(&out, word[1] ? " " : "<br>\n");
        }
    }
    return html_document(c, title, text_format(c, "<p>%s</p>\n", out.data));
}
