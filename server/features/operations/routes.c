/* Running a site: metrics, backups and retention. */
#include "server/features/operations/operations.h"

#include "base/crypto.h"
#include "base/file.h"
#include "server/core/http/visitor.h"

enum { SHORTEST_TOKEN = 16 };

struct operations_config operations_config;

static const char *metrics_token;

static const struct setting settings[] = {
    {"metrics", "token_file", setting_path, &operations_config.metrics_token_file, ""},
    {"retention", "audit", setting_retention, &operations_config.audit_seconds, "forever"},
    {0},
};

static bool read_metrics_token(struct ctx *c)
{
    const char *path = operations_config.metrics_token_file;
    struct bytes file;

    if (!*path)
        return true;
    if (!file_read(c, AT_FDCWD, path, 4096, &file))
        return reword(c, "[metrics] token_file: %s", c->error.message);
    metrics_token = text_trim(c, file.data);
    return strlen(metrics_token) >= SHORTEST_TOKEN
        || fail(c, E_INVALID, "The token in %s must have %d characters or more.", path, SHORTEST_TOKEN);
}

/* The route is outside the API, where no bearer token counts, so it admits callers itself. */
static bool admit_scraper(struct ctx *c, struct request *r)
{
    static const struct route as_for_admins = {GET, .permission = ADMIN};
    const char *header = input_header(r, "authorization");

    r->is_api = true;
    if (metrics_token && secret_equal(header, text_format(c, "Bearer %s", metrics_token)))
        return true;
    return visitor_identify(c, r) && visitor_admit(c, r, &as_for_admins);
}

static bool show_metrics(struct ctx *c, struct request *r)
{
    struct buffer text = buffer_new(c);

    return admit_scraper(c, r) && metrics_write(c, &text)
        && reply_bytes(r, "text/plain; version=0.0.4; charset=utf-8", NULL, buffer_bytes(&text));
}

static bool start(struct ctx *c)
{
    return read_metrics_token(c) && metrics_start(c);
}

static const struct route routes[] = {
    {GET, "/metrics", PUBLIC, show_metrics, .is_page_only = true, .writes = true}, /* a token's last use */
    {0},
};

static const struct command commands[] = {
    {"backup", "FILE", "Saves the database in FILE, while the portal runs.", 1, command_backup, .is_standalone = true},
    {"restore", "FILE", "Puts a backup in the database's place. The portal must be stopped.", 1, command_restore,
     .is_standalone = true},
    {0},
};

const struct feature operations_feature = {.settings = settings,
                                           .routes = routes,
                                           .commands = commands,
                                           .workers = WORKERS(&memory_trimmer, &pruner),
                                           .retention = &audit_retention,
                                           .start = start};
