#include "slurm/directives.h"

#include <strings.h>

#define BLANKS " \t\v\f\r"
#define MARKER "#SBATCH"
#define OLD_MARKER "#SLURM"

enum { MAX_WORDS = 1000, MAX_WARNINGS = 20 };

/* Reads one word into `word` and returns where it ended; NULL if a quote is left open. */
static const char *read_word(const char *at, struct buffer *word)
{
    char quote = '\0';

    for (bool is_escaped = false; *at && (quote || !strchr(BLANKS, *at)); at++) {
        if (is_escaped) {
            is_escaped = false;
            buffer_add_char(word, *at);
        } else if (at[0] == '\\' && at[1] == ' ') {
            buffer_add_char(word, *++at);
        } else if (*at == '\\') {
            is_escaped = true;
        } else if (quote ? *at == quote : *at == '"' || *at == '\'') {
            quote = (char)(quote ? '\0' : *at);
        } else if (!quote && *at == '#') {
            return at + strlen(at);
        } else {
            buffer_add_char(word, *at);
        }
    }
    return quote ? NULL : at;
}

static bool split_line(struct ctx *c, const char *at, int line, struct directive_word ***tail, int *count)
{
    while (*(at += strspn(at, BLANKS))) {
        struct buffer word = buffer_new(c);

        if (!(at = read_word(at, &word)))
            return fail(c, E_INVALID, "Line %d: a quotation mark is never closed.", line);
        if (!word.size)
            break;
        if (++*count > MAX_WORDS)
            return fail(c, E_INVALID, "Line %d: the header has more than %d words.", line, MAX_WORDS);
        **tail = NEW(c, struct directive_word, 1);
        ***tail = (struct directive_word){word.data, line, NULL};
        *tail = &(**tail)->next;
    }
    return true;
}

static const char *why_ignored(const char *line, bool in_header)
{
    const char *start = line + strspn(line, BLANKS);

    if (*start != '#' || strncasecmp(start + 1 + strspn(start + 1, BLANKS), "SBATCH", strlen("SBATCH")) != 0
        || !strchr(start, '-'))
        return NULL;
    if (!in_header)
        return text_starts(start, MARKER) ? "it comes after the first command" : NULL;
    return start != line ? "it is indented" : "it does not start with exactly " MARKER;
}

static void warn(struct ctx *c, json_t *warnings, int line, const char *words)
{
    if (json_array_size(warnings) < MAX_WARNINGS)
        j_push(warnings, text_format(c, "Line %d %s", line, words));
}

static bool is_command(const char *line)
{
    return !strchr("#\n", line[strspn(line, BLANKS)]);
}

static size_t marker_length(const char *line)
{
    return text_starts(line, MARKER) ? strlen(MARKER) : text_starts(line, OLD_MARKER) ? strlen(OLD_MARKER) : 0;
}

char *directives_mend(struct ctx *c, const char *script)
{
    const char *at = text_starts(script, "\uFEFF") ? script + 3 : script, *first_end = at + strcspn(at, "\r\n");
    struct buffer mended = buffer_new(c);

    if (*first_end == '\r' && first_end[strspn(first_end, "\r")] != '\n')
        return text_unix_lines(c, at);
    while (*at) {
        size_t returns = strspn(at, "\r");

        if (at[returns] == '\n')
            at += returns;
        else
            for (; returns > 1; returns--)
                buffer_add_char(&mended, *at++);
        buffer_add_char(&mended, *at++);
    }
    return mended.data;
}

bool directives_read(struct ctx *c, const char *script, struct directives *header, json_t *warnings)
{
    char **lines = text_split(c, script, '\n');
    struct directive_word **tail = &header->words;
    bool in_header = true;
    int count = 0;

    *header = (struct directives){0};
    for (int number = 1; lines[number - 1]; number++) {
        const char *line = lines[number - 1], *reason;

        in_header = in_header && !is_command(line);
        if (in_header && marker_length(line)) {
            if (!split_line(c, line + marker_length(line), number, &tail, &count))
                return false;
            if (text_starts(line, OLD_MARKER))
                warn(c, warnings, number, "starts with " OLD_MARKER ", an old spelling. Write " MARKER ".");
            if (text_ends(line, "\\"))
                warn(c, warnings, number, "ends in a backslash, but a directive cannot go on in the next line.");
        } else if (in_header && !header->foreign_line && (text_starts(line, "#PBS ") || text_starts(line, "#BSUB "))) {
            header->foreign_line = number;
            header->foreign_marker = text_from(c, line, strcspn(line, " "));
        } else if ((reason = why_ignored(line, in_header))) {
            warn(c, warnings, number, text_format(c, "has no effect, because %s.", reason));
        }
    }
    return true;
}

char *directives_append(struct ctx *c, const char *script, const char *lines)
{
    const char *end = strchrnul(script, '\n');

    for (const char *at = end; *at && !is_command(at + 1); at = strchrnul(at + 1, '\n'))
        if (marker_length(at + 1))
            end = strchrnul(at + 1, '\n');
    return text_format(c, "%.*s\n%s%s", (int)(end - script), script, lines, *end ? end + 1 : "");
}

char *directives_quote(struct ctx *c, const char *word)
{
    const char *quote = strpbrk(word, BLANKS "#'\"\\") ? "\"" : "";
    struct buffer text = buffer_new(c);

    buffer_add(&text, quote);
    for (; *word; word++)
        buffer_format(&text, "%s%c", strchr("\"\\", *word) ? "\\" : "", *word);
    buffer_add(&text, quote);
    return text.data;
}

char *directives_write(struct ctx *c, const char *option, const char *value)
{
    return CONCAT(c, MARKER " --", option, "=", directives_quote(c, value), "\n");
}
