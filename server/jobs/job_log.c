#include "server/jobs/job_log.h"

#include "agent/client.h"

static bool read_part(struct ctx *c, const json_t *file, int64_t offset, int64_t limit, struct buffer *data,
                      json_t **place)
{
    json_t *arguments = OBJECT(c, {"user", J(j_text(file, "user"))}, {"path", J(j_text(file, "path"))},
                               {"offset", J(offset)}, {"limit", J(limit)});

    return agent_stream(c, "file.read", arguments, sink_into(data), place);
}

bool job_log_file(struct ctx *c, const struct job *job, bool standard_error, json_t **file)
{
    *file = OBJECT(c, {"user", J(job->user)}, {"path", J(standard_error ? job->error_path : job->output_path)});
    return job->is_mine || fail(c, E_FORBIDDEN, "Only %s can read this job's log.", job->user);
}

bool job_log_bytes(struct ctx *c, const json_t *file, int64_t offset, struct bytes *part)
{
    struct buffer data = buffer_new(c);
    bool ok = read_part(c, file, offset, LOG_MAX_READ_BYTES, &data, NULL);

    *part = buffer_bytes(&data);
    return ok;
}

bool job_log_read(struct ctx *c, const struct job *job, bool standard_error, int64_t offset, json_t **chunk)
{
    struct buffer data = buffer_new(c);
    json_t *file, *place = NULL;

    if (!job_log_file(c, job, standard_error, &file))
        return false;
    /* Before it starts, a file with that name is an earlier job's. */
    if (j_text(job->value, "started_at") && !read_part(c, file, offset, LOG_CHUNK_BYTES, &data, &place)
        && !recover_from(c, E_NOT_FOUND))
        return false;

    /* A character that is cut at the end comes whole with the next chunk. A tail skips one cut at its start. */
    int64_t start = j_int(place, "offset"), size_bytes = j_int(place, "size");
    bool is_last = job->is_over && start + (int64_t)data.size >= size_bytes;
    size_t size = data.size - (is_last ? 0 : text_partial_tail(data.data, data.size)), skipped = 0;
    while (offset < 0 && start && skipped < 3 && skipped < size && (data.data[skipped] & 0xC0) == 0x80)
        skipped++;
    *chunk = OBJECT(c, {"text", J(text_mend(c, data.data + skipped, size - skipped))},
                    {"offset", J(start + (int64_t)skipped)}, {"next_offset", J(start + (int64_t)size)},
                    {"size_bytes", J(size_bytes)}, {"path", J(j_text(file, "path"))});
    return true;
}

/* The length of the escape sequence that begins here: colour or movement, a title or link, or a character set. */
static size_t escape_size(const char *text)
{
    size_t size = 1;

    if (text[1] == '[')
        size = 2 + strspn(text + 2, DIGITS ";?:<=> ");
    else if (text[1] == ']')
        size = 2 + strcspn(text + 2, "\a\033\n");
    else if (text[1] == '(' || text[1] == ')')
        size = 2;
    return size + (text[size] >= ' ' && text[size] <= '~');
}

char *job_log_for_display(struct ctx *c, const char *text)
{
    char *shown = NEW(c, char, strlen(text) + 1), *out = shown, *line = shown;
    bool has_returned = false; /* to the start of the line, which the next character then replaces */

    for (; *text; text += *text == '\033' ? escape_size(text) : 1) {
        if (*text == '\r') {
            has_returned = true;
        } else if (*text == '\b') {
            while (out > line && (*--out & 0xC0) == 0x80)
                continue;
        } else if ((unsigned char)*text >= ' ' || *text == '\t' || *text == '\n') {
            out = has_returned && *text != '\n' ? line : out;
            has_returned = false;
            *out++ = *text;
            line = *text == '\n' ? out : line;
        }
    }
    *out = '\0';
    return shown;
}
