/* The pages that show a file, and that edit one. */
#include "server/features/files/handlers.h"

#include "agent/file_name.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/sheet.h"
#include "server/core/http/transfer.h"
#include "server/features/files/channel.h"
#include "server/features/files/paths.h"

#include <sys/param.h>

/* The editor's form must fit a request, even with every line end doubled. */
enum { TEXT_BYTES = 500 * 1000, SCRIPT_BYTES = 256 * 1024, SHEET_BYTES = 128 * 1024 };
enum { SHEET_ROWS = 500, SHEET_COLUMNS = 50 };

struct file {
    const char *path;
    json_t *facts;
    struct bytes start;
    bool is_whole;
};

static bool read_start(struct ctx *c, struct request *r, struct file *file, int64_t max_bytes)
{
    struct buffer start = buffer_new(c);
    struct channel channel;

    if (!channel_open_file(c, r, file->path, &channel, &file->facts))
        return false;

    int64_t total = j_int(file->facts, "size_bytes");
    int64_t size = MIN(total, max_bytes);
    buffer_reserve(&start, (size_t)size);
    if (!channel_read_file(c, &channel, 0, size, sink_into(&start)))
        return false;
    file->start = buffer_bytes(&start);
    file->is_whole = size == total;
    return true;
}

/* Text that a text box gives back unchanged: UTF-8, with one kind of line end. */
static bool can_edit(const struct file *file)
{
    const char *text = file->start.data;
    size_t returns = 0, feeds = 0, pairs = 0;

    if (!file->is_whole || !text_is_utf8(text, file->start.size))
        return false;
    for (const char *at = text; (at = strpbrk(at, "\r\n")); at++) {
        ++*(*at == '\r' ? &returns : &feeds);
        pairs += text_starts(at, "\r\n");
    }
    return !returns || (returns == pairs && feeds == pairs);
}

/* NULL if it is no text. A log may be cut inside a character, or hold a stray byte. */
static const char *text_of(struct ctx *c, const struct file *file, size_t max_bytes)
{
    struct bytes start = {file->start.data, MIN(file->start.size, max_bytes)};
    const char *text;

    if (!file->is_whole || start.size < file->start.size)
        start.size -= text_partial_tail(start.data, start.size);
    if (text_decode_file(c, start, &text))
        return text;
    recover(c);
    return memchr(start.data, '\0', start.size) ? NULL : text_mend(c, start.data, start.size);
}

static char separator_of(const char *text)
{
    size_t counts[3] = {0};
    static const char separators[] = ",\t;";

    for (; *text && *text != '\n'; text++)
        if (strchr(separators, *text))
            counts[strchr(separators, *text) - separators]++;
    return separators[counts[1] > counts[0] ? 1 + (counts[2] > counts[1]) : counts[2] > counts[0] ? 2 : 0];
}

static json_t *sheet_of(struct ctx *c, const struct file *file, const char *text)
{
    bool is_cut = !file->is_whole || file->start.size > SHEET_BYTES;
    json_t *rows = j_array(c), *row;
    size_t open_row, i;
    json_t *all = sheet_split(c, text_unix_lines(c, text), separator_of(text), &open_row);

    if (is_cut && !open_row) /* in the middle of that row */
        json_array_remove(all, json_array_size(all) - 1);
    json_array_foreach (all, i, row) {
        is_cut = is_cut || json_array_size(row) > SHEET_COLUMNS || json_array_size(rows) > SHEET_ROWS;
        while (json_array_size(row) > SHEET_COLUMNS)
            json_array_remove(row, json_array_size(row) - 1);
        if (json_array_size(row) && json_array_size(rows) <= SHEET_ROWS)
            j_push(rows, OBJECT(c, {"cells", J(row)}));
    }
    if (!json_array_size(rows))
        return NULL;

    json_t *sheet =
        OBJECT(c, {"head", J(json_array_get(rows, 0))}, {"rows", J(rows)}, {"is_cut", J((bool)(is_cut || open_row))});
    json_array_remove(rows, 0);
    return sheet;
}

static bool is_script(struct ctx *c, const struct file *file, const char *text)
{
    const char *folder = file_parent(c, file->path);

    return file->is_whole && file->start.size <= SCRIPT_BYTES && text_equal(folder, file_name_decode(c, folder))
        && !text_has_control(folder, "") && (text_starts(text, "#!") || text_ends(file->path, ".dstack.yml"));
}

static bool describe(struct ctx *c, struct request *r, struct file *file)
{
    const char *name = text_lower(c, file->path), *text;
    bool is_raw = input_flag(r, "raw"), is_image = !is_raw && image_type_of(c, name);
    json_t *shown = NULL;

    if (!read_start(c, r, file, is_image ? 0 : TEXT_BYTES))
        return false;
    j_set(file->facts, "modified_at", clock_rfc3339(c, j_int(file->facts, "modified")));
    j_set(file->facts, "can_edit", (bool)(j_bool(file->facts, "can_write") && can_edit(file)));
    j_set(file->facts, "is_image", is_image);
    if (is_image)
        return true;
    if (!is_raw && text_ends(name, ".ipynb") && !notebook_read(c, r, file->path, &shown))
        return false;
    if (shown) {
        reply_allow(r, DATA_IMAGES);
        j_set(file->facts, "notebook", shown);
    } else if (!is_raw && (text_ends(name, ".csv") || text_ends(name, ".tsv")) && (text = text_of(c, file, SHEET_BYTES))
               && (shown = sheet_of(c, file, text))) {
        j_set(file->facts, "sheet", shown);
    } else if ((text = text_of(c, file, TEXT_BYTES))) {
        j_set(file->facts, "plain",
              OBJECT(c, {"text", J(text)}, {"is_cut", J((bool)!file->is_whole)},
                     {"is_script", J(is_script(c, file, text))}));
    }
    return true;
}

bool show_file(struct ctx *c, struct request *r)
{
    struct file file = {0};

    if (!input_path(r, "path", REQUIRED, &file.path) || !path_show(c, r, file.path))
        return false;
    wait_begin(c);
    return wait_end(c, describe(c, r, &file)) && reply_value(r, file.facts);
}

/* A form that was refused is shown again as it was sent, without asking the file system that may have refused it. */
bool show_file_editor(struct ctx *c, struct request *r)
{
    struct file file = {0};

    if (!input_path(r, "path", REQUIRED, &file.path) || !path_show(c, r, file.path))
        return false;
    if (input_body(r).size) {
        j_set(r->view, "text", text_mend(c, input_bytes(r, "text").data, input_bytes(r, "text").size));
        j_set(r->view, "version", input_bytes(r, "version").data);
        j_set(r->view, "is_crlf", input_flag(r, "crlf"));
        return show_page(c, r);
    }
    wait_begin(c);
    if (!wait_end(c, read_start(c, r, &file, TEXT_BYTES)))
        return false;
    if (!can_edit(&file))
        return fail(c, E_CONFLICT,
                    "The editor could not save this file as it is. It takes UTF-8 text of up to 500 kB, with one kind "
                    "of line end.");
    j_set(r->view, "text", file.start.data);
    j_set(r->view, "version", j_text(file.facts, "version"));
    j_set(r->view, "is_crlf", (bool)strchr(file.start.data, '\r'));
    return show_page(c, r);
}
