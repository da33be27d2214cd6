#include "server/features/jobs/jobs.h"

#include "agent/client.h"
#include "db/db.h"
#include "server/features/jobs/sharing.h"

static bool read_part(struct ctx *c, const json_t *file, int64_t offset, int64_t limit, struct buffer *data,
                      json_t **place)
{
    json_t *arguments = j_own(c, json_deep_copy(file));

    j_set(arguments, "offset", offset);
    j_set(arguments, "limit", limit);
    return agent_stream_files(c, "file.read", arguments, sink_into(data), place);
}

static bool check_is_not_overwritten(struct ctx *c, int64_t row_id, const char *path)
{
    const char *label;

    if (!db_one(c,
                "WITH later AS NOT MATERIALIZED (SELECT other.* FROM mirror.job, mirror.job other"
                " WHERE job.id = :row_id AND other.job_id <> job.job_id AND other.part <= 0"
                " AND other.username = job.username AND other.started_at >= job.started_at"
                " AND (other.started_at > job.started_at OR other.job_id > job.job_id)) SELECT label FROM later"
                " WHERE output_path = :path AND NOT instr(output_path, base_id) UNION ALL SELECT label"
                " FROM later WHERE error_path = :path AND NOT instr(error_path, base_id)"
                " AND error_path <> output_path LIMIT 1",
                IN(row_id, path), OUT(&label)))
        return recover_from(c, E_NOT_FOUND);
    return fail(c, E_CONFLICT,
                "A later job, %s, has overwritten this log or added to it. With %%j in --output, each job has its own.",
                label);
}

bool job_log_file(struct ctx *c, const struct job *job, bool standard_error, json_t **file)
{
    const char *first_node = json_string_value(json_array_get(job->details->nodes, 0));
    struct job_sharing sharing;
    struct job_logs logs;

    if (!job_sharing(c, job, &sharing))
        return false;
    if (!sharing.may_read_log)
        return fail(c, E_FORBIDDEN, "Only %s can read this job's log.", job->user);
    if (!job_find_logs(c, job, &logs))
        return false;

    const char *path = standard_error ? logs.error_path : logs.output_path;
    *file = OBJECT(c, {"user", J(job->user)}, {"path", J(path)});
    if (!logs.row_id)
        return true;
    if (!text_equal(path, "/dev/null") && !check_is_not_overwritten(c, logs.row_id, path))
        return false;
    /* The agent finds what the path does not tell by the glob. A file system's clock may be a little behind. */
    return db_row(c,
                  "SELECT username AS user, :path AS path, iif(:standard_error, error_glob, output_glob) AS glob,"
                  " started_at - 5 AS since, (SELECT node_json ->> 'hostname' FROM mirror.node"
                  " WHERE name = :first_node AND (error_glob <> '' OR output_glob <> '')) AS host FROM mirror.job"
                  " WHERE id = :row_id",
                  IN(path, standard_error, first_node, logs.row_id), file);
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
    if (j_get(file, "since") && !read_part(c, file, offset, LOG_CHUNK_BYTES, &data, &place)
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
                    {"size_bytes", J(size_bytes)}, {"path", J(j_text(j_text(place, "path") ? place : file, "path"))});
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
