/* A Jupyter notebook, as data for a template. Its HTML and scripts are never shown: only text, Markdown and images. */
#include "server/features/files/handlers.h"

#include "server/core/http/markup.h"
#include "server/features/files/channel.h"
#include "server/features/jobs/jobs.h"

bool notebook_read(struct ctx *c, struct request *r, const char *path, json_t **notebook)
{
    struct buffer text = buffer_new(c);
    struct channel channel;
    int64_t from = 0;
    json_t *part;
    size_t i;

    *notebook = NULL;
    if (!input_int(r, "from", &from)
        || !channel_open(c, r, "files.notebook", OBJECT(c, {"path", J(path)}, {"from", J(from)}), &channel)
        || !channel_drain(c, &channel, sink_into(&text)))
        return recover_from(c, E_MALFORMED);
    if (!j_parse(c, buffer_bytes(&text), notebook))
        return false;
    json_array_foreach (j_get(*notebook, "parts"), i, part) {
        if (j_text(part, "markdown"))
            j_set(part, "markup", markup_read(c, j_text(part, "markdown")));
        if (j_text(part, "printed"))
            j_set(part, "printed", job_log_for_display(c, j_text(part, "printed")));
    }
    return true;
}
