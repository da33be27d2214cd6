/* Sends a file, or a folder as a zip. A browser saves either, and runs nothing in it. */
#include "server/features/files/handlers.h"

#include "agent/file_name.h"
#include "base/clock.h"
#include "server/core/http/transfer.h"
#include "server/features/files/channel.h"
#include "server/features/files/headers.h"
#include "server/features/files/paths.h"

const char *image_type_of(struct ctx *c, const char *path)
{
    static const char *const types[][2] = {{".png", "image/png"},   {".jpg", "image/jpeg"},   {".jpeg", "image/jpeg"},
                                           {".gif", "image/gif"},   {".webp", "image/webp"},  {".bmp", "image/bmp"},
                                           {".avif", "image/avif"}, {".svg", "image/svg+xml"}};

    for (size_t i = 0; i < COUNT(types); i++)
        if (text_ends(text_lower(c, path), types[i][0]))
            return types[i][1];
    return NULL;
}

static void mark_as_users_own(struct request *r, const char *filename)
{
    reply_as_attachment(r, file_name_for_page(r->c, filename));
    reply_header(r, "content-security-policy", "sandbox");
    reply_header(r, "cross-origin-resource-policy", "same-origin");
    reply_header(r, "x-accel-buffering", "no");
}

static bool pass_on(struct ctx *c, void *r, struct bytes data)
{
    return reply_write(c, r, data);
}

static bool send_file(struct ctx *c, struct request *r, const char *path)
{
    const char *condition = input_header(r, "if-range"), *type = r->is_api ? NULL : image_type_of(c, path);
    struct channel channel;
    struct range range;
    json_t *facts;

    if (!channel_open_file(c, r, path, &channel, &facts))
        return false;

    int64_t total = j_int(facts, "size_bytes");
    const char *tag = CONCAT(c, "\"", j_text(facts, "version"), "\"");
    const char *modified = clock_format(c, j_int(facts, "modified"), HTTP_DATE);
    bool is_same = !condition || text_equal(condition, tag) || text_equal(condition, modified);
    if (!range_read(c, is_same ? input_header(r, "range") : NULL, total, &range)) {
        reply_header(r, "content-range", text_format(c, "bytes */%" PRId64, total));
        return fail(c, E_INVALID, "The file has only %" PRId64 " bytes.", total) || reply_fail_as(r, 416);
    }
    mark_as_users_own(r, path_name(path));
    reply_header(r, "accept-ranges", "bytes");
    reply_header(r, "etag", tag);
    reply_header(r, "last-modified", modified);
    if (range.is_part)
        reply_header(r, "content-range",
                     text_format(c, "bytes %" PRId64 "-%" PRId64 "/%" PRId64, range.offset,
                                 range.offset + range.size - 1, total));
    return reply_begin(c, r, range.is_part ? 206 : 200, type ? type : "application/octet-stream", range.size)
        && (request_is_head(r) || channel_read_file(c, &channel, range.offset, range.size, (struct sink){pass_on, r}));
}

bool download_file(struct ctx *c, struct request *r)
{
    const char *path;

    if (!input_path(r, "path", REQUIRED, &path))
        return false;
    wait_begin(c);
    return wait_end(c, send_file(c, r, path));
}

static bool send_folder(struct ctx *c, struct request *r, const char *path)
{
    struct channel channel;
    struct bytes opened;

    if (!channel_open(c, r, "files.archive", OBJECT(c, {"path", J(path)}), &channel)
        || !channel_next(c, &channel, &opened))
        return false;
    mark_as_users_own(r, CONCAT(c, path_name(path), ".zip"));
    return reply_begin(c, r, 200, "application/zip", -1)
        && (request_is_head(r) || (channel_drain(c, &channel, (struct sink){pass_on, r}) && reply_end(c, r)));
}

bool download_folder(struct ctx *c, struct request *r)
{
    const char *path;

    if (!input_path(r, "path", OPTIONAL, &path))
        return false;
    wait_begin(c);
    return wait_end(c, send_folder(c, r, path));
}
