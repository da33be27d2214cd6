#include "server/help/markup.h"

#define FENCE "```"

static bool is_safe_link(const char *href)
{
    return !strpbrk(href, " \n\t\\")
        && (text_starts(href, "https://") || text_starts(href, "http://") || text_starts(href, "mailto:")
            || (*href == '/' && href[1] != '/'));
}

static json_t *span(struct ctx *c, const char *kind, const char *words, const char *href)
{
    return OBJECT(c, {"kind", J(kind)}, {"words", J(words)}, {"href", J(href)});
}

/* An address may hold brackets in pairs, so it ends at a ")" that closes none. */
static size_t address_size(const char *text, const char *stops)
{
    size_t size = 0;

    for (int depth = 0; text[size] && !strchr(stops, text[size]) && (depth || text[size] != ')'); size++)
        depth += (text[size] == '(') - (text[size] == ')');
    return size;
}

/* Reads code or a link at the start of the text, and gives how many bytes it took, or 0. */
static size_t read_special(struct ctx *c, const char *at, json_t **special)
{
    if (*at == '`') {
        size_t size = strcspn(at + 1, "`\n");

        if (!size || at[1 + size] != '`')
            return 0;
        *special = span(c, "code", text_from(c, at + 1, size), NULL);
        return size + 2;
    }
    if (*at == '[') {
        size_t size = strcspn(at + 1, "[]");

        if (!size || !text_starts(at + 1 + size, "]("))
            return 0;
        const char *start = at + size + 3, *href = text_from(c, start, address_size(start, "[ \n"));
        if (start[strlen(href)] != ')' || !is_safe_link(href))
            return 0;
        *special = span(c, "link", text_from(c, at + 1, size), href);
        return size + strlen(href) + 4;
    }
    if (!text_starts(at, "https://") && !text_starts(at, "http://"))
        return 0;
    size_t size = address_size(at, " \n\t\\<>\"`");
    while (strchr(".,;:!?", at[size - 1])) /* the sentence's, not the address's */
        size--;
    *special = span(c, "link", text_from(c, at, size), text_from(c, at, size));
    return size;
}

static json_t *with_spans(struct ctx *c, const char *text)
{
    json_t *spans = j_array(c), *special;
    const char *plain = text, *at = text;

    while (*at) {
        size_t size = read_special(c, at, &special);

        if (!size) {
            at++;
            continue;
        }
        if (at > plain)
            j_push(spans, span(c, "plain", text_from(c, plain, (size_t)(at - plain)), NULL));
        j_push(spans, special);
        plain = at += size;
    }
    if (*plain)
        j_push(spans, span(c, "plain", plain, NULL));
    return OBJECT(c, {"spans", J(spans)});
}

static bool is_blank(const char *line)
{
    return !line[strspn(line, SPACES)];
}

static bool is_item(const char *line)
{
    return text_starts(line, "- ") || text_starts(line, "* ");
}

/* The size of "1. " or "1) " at the start of a line, or 0. */
static size_t number_size(const char *line)
{
    size_t digits = strspn(line, DIGITS);

    return digits && digits <= 3 && line[digits] && strchr(".)", line[digits]) && line[digits + 1] == ' ' ? digits + 2
                                                                                                          : 0;
}

static bool is_heading(const char *line)
{
    const char *rest = line + strspn(line, "#");

    return rest > line && *rest == ' ' && !is_blank(rest);
}

/* Takes a line, and those that go on from it. */
static json_t *read_run(struct ctx *c, char ***line, size_t skipped)
{
    struct buffer text = buffer_new(c);

    buffer_add(&text, **line + skipped);
    while (*++*line && !is_blank(**line) && !is_item(**line) && !number_size(**line) && !is_heading(**line)
           && !text_starts(**line, FENCE))
        buffer_format(&text, "\n%s", **line);
    return with_spans(c, text.data);
}

static const char *read_code(struct ctx *c, char ***line)
{
    json_t *lines = j_array(c);

    while (*++*line && !text_starts(**line, FENCE))
        j_push(lines, **line);
    if (**line)
        ++*line;
    return j_join(c, lines, "\n");
}

json_t *markup_read(struct ctx *c, const char *text)
{
    json_t *blocks = j_array(c);

    for (char **line = text_split(c, text, '\n'); *line;) {
        if (is_blank(*line)) {
            line++;
        } else if (is_heading(*line)) {
            j_push(blocks, OBJECT(c, {"heading", J(text_trim(c, *line + strspn(*line, "#")))}));
            line++;
        } else if (text_starts(*line, FENCE)) {
            j_push(blocks, OBJECT(c, {"code", J(read_code(c, &line))}));
        } else if (is_item(*line)) {
            json_t *items = j_array(c);

            while (is_item(*line))
                j_push(items, read_run(c, &line, strlen("- ")));
            j_push(blocks, OBJECT(c, {"list", J(OBJECT(c, {"items", J(items)}))}));
        } else if (number_size(*line)) {
            json_t *items = j_array(c), *first = j_own(c, j_new_text(text_from(c, *line, strspn(*line, DIGITS))));
            while (*line && number_size(*line))
                j_push(items, read_run(c, &line, number_size(*line)));
            j_push(blocks, OBJECT(c, {"steps", J(OBJECT(c, {"items", J(items)}, {"first", J(first)}))}));
        } else {
            j_push(blocks, OBJECT(c, {"paragraph", J(read_run(c, &line, 0))}));
        }
    }
    return blocks;
}
