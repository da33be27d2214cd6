#include "server/http/assets.h"

#include "base/crypto.h"
#include "base/embedded.h"

#define PREFIX "/static/"

extern const struct embedded_file web_static[];
static const char *version;

void assets_load(struct ctx *c)
{
    struct buffer all = buffer_new(c);

    for (const struct embedded_file *file = web_static; file->name; file++)
        buffer_add(&all, file->content.data);
    version = text_from(c, secret_hash(c, all.data), 10);
}

const char *assets_version(void)
{
    return version;
}

static const char *content_type(const char *name)
{
    if (text_ends(name, ".css"))
        return "text/css; charset=utf-8";
    return text_ends(name, ".js") ? "text/javascript; charset=utf-8" : "image/svg+xml";
}

bool assets_serve(struct exchange *x)
{
    if (!text_starts(x->path, PREFIX) || !text_has_word("GET HEAD", x->method))
        return false;
    for (const struct embedded_file *file = web_static; file->name; file++) {
        if (text_equal(file->name, x->path + strlen(PREFIX))) {
            exchange_add_header(x, "cache-control",
                                text_equal(x->query, version) ? "max-age=31536000, immutable" : "no-cache");
            exchange_reply(x, 200, content_type(file->name), file->content);
            return true;
        }
    }
    return false;
}
