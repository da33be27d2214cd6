#include "server/core/http/assets.h"

#include "base/crypto.h"
#include "server/core/http/dispatch.h"

extern const struct embedded_file web_static[];
static const char *version;

/* Each is every file of web/static/ with its ending, joined in the order of their names. */
static struct {
    const char *path, *content_type;
    struct bytes content;
} assets[] = {
    {"/static/style.css", "text/css; charset=utf-8"},
    {"/static/page.js", "text/javascript; charset=utf-8"},
    {"/static/icon.svg", "image/svg+xml"},
};

static struct bytes join_files(struct ctx *c, const char *ending)
{
    struct buffer all = buffer_new(c);

    for (const struct embedded_file *file = web_static; file->name; file++)
        if (text_ends(file->name, ending))
            buffer_add(&all, file->content.data);
    return buffer_bytes(&all);
}

void assets_load(struct ctx *c)
{
    for (size_t i = 0; i < COUNT(assets); i++)
        assets[i].content = join_files(c, strchr(assets[i].path, '.'));
    version = text_from(c, secret_hash(c, join_files(c, "").data), 10);
}

const char *assets_version(void)
{
    return version;
}

bool assets_serve(struct exchange *x)
{
    for (size_t i = 0; i < COUNT(assets); i++) {
        if (text_equal(assets[i].path, x->path) && text_has_word("GET HEAD", x->method)) {
            exchange_add_header(x, "cache-control",
                                text_equal(x->query, version) ? "max-age=31536000, immutable" : "no-cache");
            exchange_reply(x, 200, assets[i].content_type, assets[i].content);
            dispatch_log(&x->memory, x, 0);
            return true;
        }
    }
    return false;
}
