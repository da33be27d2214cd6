#include "server/jobs/job_log.h"

#include "agent/client.h"

bool job_log_read(struct ctx *c, const struct job *job, bool standard_error, int64_t offset, json_t **chunk)
{
    const char *path = standard_error ? job->error_path : job->output_path;
    struct buffer data = buffer_new(c);
    json_t *place = NULL;

    if (!job->is_mine)
        return fail(c, E_FORBIDDEN, "Only %s can read this job's log.", job->user);
    /* Before it starts, a file with that name is an earlier job's. */
    if (j_text(job->value, "started_at")
        && !agent_stream(
            c, "file.read",
            OBJECT(c, {"user", J(job->user)}, {"path", J(path)}, {"offset", J(offset)}, {"limit", J(LOG_CHUNK_BYTES)}),
            sink_into(&data), &place)
        && !recover_from(c, E_NOT_FOUND))
        return false;

    /* A character that is cut at the end comes whole with the next chunk. */
    int64_t start = j_int(place, "offset"), size_bytes = j_int(place, "size");
    bool is_last = job->is_over && start + (int64_t)data.size >= size_bytes;
    size_t size = data.size - (is_last ? 0 : text_partial_tail(data.data, data.size));
    *chunk = OBJECT(c, {"text", J(text_mend(c, data.data, size))}, {"offset", J(start)},
                    {"next_offset", J(start + (int64_t)size)}, {"size_bytes", J(size_bytes)}, {"path", J(path)});
    return true;
}

char *job_log_for_display(struct ctx *c, const char *text)
{
    char *shown = NEW(c, char, strlen(text) + 1), *out = shown, *line = shown;

    for (; *text; text++) {
        if (text_starts(text, "\033[")) {
            text += 2 + strspn(text + 2, DIGITS ";?:");
            if (!*text)
                break;
        } else if (*text == '\r') {
            out = text[1] && !strchr("\r\n", text[1]) ? line : out;
        } else if ((unsigned char)*text >= ' ' || *text == '\t' || *text == '\n') {
            *out++ = *text;
            line = *text == '\n' ? out : line;
        }
    }
    *out = '\0';
    return shown;
}
