/* Writes a file that came whole in one request: from a program, a form or the editor. */
#include "server/features/files/handlers.h"

#include "base/file.h"
#include "server/features/files/channel.h"
#include "server/features/files/paths.h"

static bool write_whole(struct ctx *c, struct request *r, const char *path, struct bytes content, bool replaces,
                        const char *version)
{
    json_t *result;

    return files_send(c, r, "files.write",
                      OBJECT(c, {"path", J(path)}, {"part", J(new_part_id(c))}, {"length", J(content.size)},
                             {"replaces", J(replaces)}, {"version", J(version)}),
                      &content, &result);
}

static bool write_given(struct ctx *c, struct request *r, const char *path, const char *version)
{
    struct bytes content = input_bytes(r, "file");

    return write_whole(c, r, path, content, input_flag(r, "replace") || *version, version)
        && reply_created(r, OBJECT(c, {"path", J(path)}, {"size_bytes", J(content.size)}),
                         path_link(c, "/files", file_parent(c, path)), "The file is uploaded.");
}

bool write_file(struct ctx *c, struct request *r)
{
    const char *path, *version;

    if (!input_path(r, "path", REQUIRED, &path) || !input_line(r, "version", OPTIONAL, 100, &version))
        return false;
    if (input_body(r).size && !input_has(r, "file"))
        return fail_field(c, "file", "Send the file's bytes as the body, with the type application/octet-stream.");
    version += *version == '"'; /* as an ETag has it */
    return write_given(c, r, path, text_from(c, version, strcspn(version, "\"")));
}

bool upload_from_form(struct ctx *c, struct request *r)
{
    const char *name = input_filename(r, "file"), *path;

    return input_path(r, "path", REQUIRED, &path) && (*name || fail_field(c, "file", "Choose a file."))
        && path_join(c, path, name, "file", &path) && write_given(c, r, path, "");
}

bool make_file(struct ctx *c, struct request *r)
{
    const char *path;

    return input_new_path(r, "path", &path) && write_whole(c, r, path, bytes_of(""), false, "")
        && reply_done(r, path_link(c, "/files/edit", path), NULL);
}

/* A browser sends every line end as CRLF, so the form says which the file had. */
bool save_edit(struct ctx *c, struct request *r)
{
    const char *path, *version = input_bytes(r, "version").data;
    struct bytes text = input_bytes(r, "text");
    bool is_forced = input_flag(r, "replace");

    if (!input_path(r, "path", REQUIRED, &path))
        return false;
    if (!text_is_utf8(text.data, text.size))
        return fail_field(c, "text", "The text must be UTF-8, without NUL bytes.");
    if (!input_flag(r, "crlf"))
        text = bytes_of(text_unix_lines(c, text.data));
    if (write_whole(c, r, path, text, is_forced || *version, is_forced ? "" : version))
        return reply_done(r, path_link(c, "/files/view", path), "Saved.");
    j_set(r->view, "has_conflict", (bool)(c->error.code == E_CONFLICT));
    return false;
}
