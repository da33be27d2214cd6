/* A Jupyter notebook, as data for a template. Its HTML and scripts are never shown: only text, Markdown and images. */
#include "server/features/files/handlers.h"

#include "server/core/http/markup.h"
#include "server/features/jobs/jobs.h"

/* Each value and each node of Markdown takes hundreds of bytes. */
enum { MAX_VALUES = 150000, MAX_MARKDOWN_BYTES = 100 * 1000 };

static bool has_few_values(struct bytes text)
{
    size_t count = 0;

    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == ',' || text.data[i] == '[' || text.data[i] == '{';
    return count <= MAX_VALUES;
}

/* A text may be stored whole, or as a list of lines. */
static const char *joined(struct ctx *c, const json_t *value)
{
    struct buffer text = buffer_new(c);
    json_t *line;
    size_t i;

    if (json_is_string(value))
        return json_string_value(value);
    json_array_foreach (value, i, line)
        buffer_add(&text, or_empty(json_string_value(line)));
    return text.data;
}

static json_t *describe_output(struct ctx *c, const json_t *output)
{
    const json_t *data = j_get(output, "data");
    struct buffer trace = buffer_new(c);
    json_t *line;
    size_t i;

    for (const char *const *type = (const char *const[]){"image/png", "image/jpeg", NULL}; *type; type++)
        if (json_object_get(data, *type))
            return OBJECT(c,
                          {"image", J(CONCAT(c, "data:", *type, ";base64,", joined(c, json_object_get(data, *type))))});
    json_array_foreach (j_get(output, "traceback"), i, line)
        buffer_format(&trace, "%s\n", or_empty(json_string_value(line)));

    const char *text =
        trace.size ? trace.data : joined(c, data ? json_object_get(data, "text/plain") : j_get(output, "text"));
    return OBJECT(c, {"printed", J(job_log_for_display(c, *text ? text : "(This output needs Jupyter to be shown.)"))},
                  {"is_error", J((bool)trace.size)});
}

json_t *notebook_cells(struct ctx *c, struct bytes text)
{
    json_t *notebook, *cells = j_array(c), *cell, *output;
    size_t markdown_bytes = 0, i, k;

    if (!has_few_values(text) || !j_parse(c, text, &notebook) || !json_is_array(j_get(notebook, "cells"))) {
        recover(c);
        return NULL;
    }
    json_array_foreach (j_get(notebook, "cells"), i, cell) {
        const char *source = joined(c, j_get(cell, "source"));
        json_t *outputs = j_array(c);

        if (text_equal(j_text(cell, "cell_type"), "markdown")
            && (markdown_bytes += strlen(source)) < MAX_MARKDOWN_BYTES) {
            j_push(cells, OBJECT(c, {"markup", J(markup_read(c, source))}));
            continue;
        }
        json_array_foreach (j_get(cell, "outputs"), k, output)
            j_push(outputs, describe_output(c, output));
        j_push(cells, OBJECT(c, {"source", J(source)}, {"outputs", J(outputs)}));
    }
    return OBJECT(c, {"cells", J(cells)});
}
