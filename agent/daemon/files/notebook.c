/* The verb that gives a page of a Jupyter notebook. A notebook takes many times its size to read, so that is done here,
 * one at a time for each user, and the portal gets a bounded list of parts: Markdown, code, printed text and images. */
#include "agent/daemon/detached.h"
#include "agent/daemon/files/place.h"
#include "agent/daemon/verbs.h"

#include <sys/param.h>

enum { MAX_FILE_BYTES = 50 * 1000 * 1000, MAX_VALUES = 1000000, NOTEBOOK_LOCK = 0 };
/* What a part costs the portal: text grows when it is escaped, and Markdown far more. */
enum { PAGE_COST = 2 * 1000 * 1000, PART_COST = 1000, TEXT_COST = 4, MARKDOWN_COST = 40 };

struct page {
    json_t *parts;
    int64_t from, seen, cost, next;
};

static bool has_few_values(struct bytes text)
{
    size_t count = 0;

    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == ',' || text.data[i] == '[' || text.data[i] == '{';
    return count <= MAX_VALUES;
}

/* A text may be stored whole, or as a list of lines. */
static const char *joined(struct ctx *c, const json_t *value, const char *separator)
{
    struct buffer text = buffer_new(c);
    json_t *line;
    size_t i;

    if (json_is_string(value))
        return json_string_value(value);
    json_array_foreach (value, i, line)
        buffer_format(&text, "%s%s", or_empty(json_string_value(line)), separator);
    return text.data;
}

static void add(struct ctx *c, struct page *page, const char *kind, const char *text, int64_t cost_per_byte)
{
    size_t size = strlen(text), most = (size_t)(PAGE_COST / cost_per_byte);

    if (!size || page->seen++ < page->from || page->next)
        return;
    page->cost += PART_COST + (int64_t)MIN(size, most) * cost_per_byte;
    if (page->cost > PAGE_COST && json_array_size(page->parts))
        page->next = page->seen - 1;
    else if (size > most && text_equal(kind, "image"))
        j_push(page->parts, OBJECT(c, {"printed", J("(This image is too large to show here.)")}));
    else
        j_push(page->parts,
               OBJECT(c, {kind, J(size > most ? CONCAT(c, text_mend(c, text, most), "\n(cut short)") : text)}));
}

static void add_output(struct ctx *c, struct page *page, const json_t *output)
{
    const json_t *data = j_get(output, "data"), *trace = j_get(output, "traceback");

    for (const char *const *type = (const char *const[]){"image/png", "image/jpeg", NULL}; *type; type++) {
        const char *image = joined(c, json_object_get(data, *type), "");
        if (*image && text_only(image, LOWER UPPER DIGITS "+/=" SPACES, SIZE_MAX)) {
            add(c, page, "image", CONCAT(c, "data:", *type, ";base64,", image), 1);
            return;
        }
    }

    const char *text = trace ? joined(c, trace, "\n")
                             : joined(c, data ? json_object_get(data, "text/plain") : j_get(output, "text"), "");
    add(c, page, "printed", *text || !data ? text : "(This output needs Jupyter to be shown.)", TEXT_COST);
}

static bool send_page(struct ctx *c, struct call *call)
{
    struct page page = {j_array(c), j_int(call->arguments, "from")};
    json_t *notebook, *cell, *output;
    struct bytes text;
    struct found found;
    const char *path;
    size_t i, k;
    int fd;

    if (!call_path(c, call, "path", &path) || !find_path(c, path, &found) || !open_found(c, &found, S_IFREG, &fd))
        return false;
    if (!detached_lock(NOTEBOOK_LOCK))
        return fail(c, E_THROTTLED, "Another notebook of yours is still being read. Try again.");
    if (!detached_settle_in(c, call) || found.status.st_size > MAX_FILE_BYTES
        || !file_read_fd(c, fd, MAX_FILE_BYTES, &text) || !has_few_values(text) || !j_parse(c, text, &notebook)
        || !json_is_array(j_get(notebook, "cells")))
        return fail(c, E_MALFORMED, "This is no notebook, or too large a one.");
    json_array_foreach (j_get(notebook, "cells"), i, cell) {
        bool is_markdown = text_equal(j_text(cell, "cell_type"), "markdown");
        add(c, &page, is_markdown ? "markdown" : "source", joined(c, j_get(cell, "source"), ""),
            is_markdown ? MARKDOWN_COST : TEXT_COST);
        json_array_foreach (j_get(cell, "outputs"), k, output)
            add_output(c, &page, output);
    }
    return detached_send(c, call, bytes_of(j_dump(c, OBJECT(c, {"parts", J(page.parts)}, {"next", J(page.next)}))));
}

bool verb_files_notebook(struct ctx *c, struct call *call)
{
    return run_detached(c, call, NULL, send_page);
}
