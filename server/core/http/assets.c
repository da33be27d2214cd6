#include "server/core/http/assets.h"

#include "base/crypto.h"
#include "server/core/http/brand.h"
#include "server/core/http/dispatch.h"

#define CSS "text/css; charset=utf-8"
#define JAVASCRIPT "text/javascript; charset=utf-8"

/* A bundle is a browser library with our code for it, which only some pages load. */
extern const struct embedded_file web_static[], web_bundles[];
static const char *version;

/* Each is every file of web/static/ with its ending, joined in the order of their names. */
static struct {
    const char *path, *content_type;
    struct bytes content;
} assets[] = {
    {"/static/style.css", CSS},
    {"/static/page.js", JAVASCRIPT},
    {"/static/icon.svg", "image/svg+xml"},
};

static struct bytes join_files(struct ctx *c, const char *ending)
{
    struct buffer all = buffer_new(c);

    for (const struct embedded_file *file = web_static; file->name; file++)
        if (text_ends(file->name, ending))
            buffer_add(&all, file->content.data);
    if (text_equal(ending, ".css"))
        buffer_add(&all, brand_style(c));
    return buffer_bytes(&all);
}

void assets_load(struct ctx *c)
{
    for (size_t i = 0; i < COUNT(assets); i++)
        assets[i].content = join_files(c, strchr(assets[i].path, '.'));
    struct buffer hashes = buffer_new(c);
    for (const struct embedded_file *file = web_bundles; file->name; file++)
        buffer_add(&hashes, secret_hash(c, file->content.data));
    buffer_add(&hashes, CONCAT(c, brand_style(c), text_hex(c, brand.logo.content)));
    version = text_from(c, secret_hash(c, CONCAT(c, hashes.data, join_files(c, "").data)), 10);
}

const char *assets_version(void)
{
    return version;
}

const char *assets_logo(void)
{
    return brand.logo.content_type ? "/static/logo" : "/static/icon.svg";
}

static bool serve(struct exchange *x, const char *content_type, struct bytes content)
{
    exchange_add_header(x, "cache-control", text_equal(x->query, version) ? "max-age=31536000, immutable" : "no-cache");
    exchange_reply(x, 200, content_type, bytes_of(""));
    x->reply_body = content; /* which needs no copy */
    dispatch_log(&x->memory, x, 0);
    return true;
}

bool assets_serve(struct exchange *x)
{
    if (!text_starts(x->path, "/static/") || !text_has_word("GET HEAD", x->method))
        return false;
    if (brand.logo.content_type && text_equal(x->path, assets_logo()))
        return serve(x, brand.logo.content_type, brand.logo.content);
    for (size_t i = 0; i < COUNT(assets); i++)
        if (text_equal(assets[i].path, x->path))
            return serve(x, assets[i].content_type, assets[i].content);
    for (const struct embedded_file *file = web_bundles; file->name; file++)
        if (text_equal(file->name, x->path + strlen("/static/")))
            return serve(x, text_ends(file->name, ".css") ? CSS : JAVASCRIPT, file->content);
    return false;
}
