#include "slurm/directives.h"

#include <strings.h>

#define BLANKS " \t\v\f\r"
#define MARKER "#SBATCH"

enum { MAX_WORDS = 1000, MAX_WARNINGS = 20 };

/* Reads one word into `word` and returns where it ended; NULL if a quote is left open. */
static const char *read_word(const char *at, struct buffer *word)
{
    char quote = '\0';

    for (bool is_escaped = false; *at && (quote || !strchr(BLANKS, *at)); at++) {
        if (is_escaped) {
            is_escaped = false;
            buffer_add_char(word, *at);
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

bool directives_read(struct ctx *c, const char *script, struct directive_word **words, json_t *warnings)
{
    char **lines = text_split(c, script, '\n');
    struct directive_word **tail = words;
    bool in_header = true;
    int count = 0;

    *words = NULL;
    for (int number = 1; lines[number - 1]; number++) {
        const char *line = lines[number - 1], *start = line + strspn(line, BLANKS), *reason;

        in_header = in_header && (*start == '#' || !*start);
        if (in_header && text_starts(line, MARKER)) {
            if (!split_line(c, line + strlen(MARKER), number, &tail, &count))
                return false;
        } else if (in_header
                   && (text_starts(line, "#PBS ") || text_starts(line, "#SLURM ") || text_starts(line, "#BSUB "))) {
            return fail(c, E_INVALID, "Line %d: %.*s lines are not supported here. Write it as an " MARKER " line.",
                        number, (int)strcspn(line, " "), line);
        } else if ((reason = why_ignored(line, in_header)) && json_array_size(warnings) < MAX_WARNINGS) {
            j_push(warnings, text_format(c, "Line %d has no effect, because %s.", number, reason));
        }
    }
    return true;
}
