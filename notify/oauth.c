#include "notify/oauth.h"

#include "base/clock.h"
#include "base/fetch.h"
#include "base/file.h"
#include "base/json.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { TIMEOUT_SECONDS = 15, MARGIN_SECONDS = 60, MAX_BYTES = 64 * 1024 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *kept_token;
static int64_t expires_ms;

static bool add_secret(struct ctx *c, struct buffer *form, const char *field, const char *path)
{
    struct bytes file;

    if (!*path)
        return true;
    if (!file_read(c, AT_FDCWD, path, MAX_BYTES, &file))
        return fail(c, E_UNAVAILABLE, "The mail's %s cannot be read. %s", field, recover(c).message);
    buffer_format(form, "&%s=%s", field, url_encode(c, text_trim(c, file.data)));
    return true;
}

static bool ask(struct ctx *c, const struct oauth_client *client, json_t **reply)
{
    struct buffer form = buffer_new(c), text = buffer_new(c);
    int status;

    buffer_format(&form, "grant_type=%s&client_id=%s",
                  *client->refresh_token_file ? "refresh_token" : "client_credentials",
                  url_encode(c, client->client_id));
    if (*client->scope)
        buffer_format(&form, "&scope=%s", url_encode(c, client->scope));
    if (!add_secret(c, &form, "client_secret", client->secret_file)
        || !add_secret(c, &form, "refresh_token", client->refresh_token_file))
        return false;
    if (!fetch(c,
               &(struct fetch){"POST", client->token_url, .body = form.data, .timeout_seconds = TIMEOUT_SECONDS,
                               .max_bytes = MAX_BYTES, .direct = text_starts(client->token_url, "http://"),
                               .sink = sink_into(&text)},
               &status)
        || !j_parse(c, buffer_bytes(&text), reply))
        return fail(c, E_UNAVAILABLE, "%s gives no token for mail: %s", client->token_url, recover(c).message);
    if (status != 200 || text_is_empty(j_text(*reply, "access_token")))
        return fail(c, E_UNAVAILABLE, "%s refuses a token for mail: %.40s. %.300s", client->token_url,
                    or_empty(j_text(*reply, "error")), or_empty(j_text(*reply, "error_description")));
    return true;
}

bool oauth_token(struct ctx *c, const struct oauth_client *client, const char **token)
{
    json_t *reply;

    pthread_mutex_lock(&lock);
    *token = clock_monotonic_ms() < expires_ms ? text_copy(c, kept_token) : NULL;
    pthread_mutex_unlock(&lock);
    if (*token)
        return true;
    if (!ask(c, client, &reply))
        return false;
    *token = j_text(reply, "access_token");

    int64_t seconds = j_int(reply, "expires_in");
    pthread_mutex_lock(&lock);
    free(kept_token);
    kept_token = strdup(*token);
    expires_ms =
        kept_token && seconds > 0 && seconds < DAY ? clock_monotonic_ms() + (seconds - MARGIN_SECONDS) * 1000 : 0;
    pthread_mutex_unlock(&lock);
    return true;
}

void oauth_forget_token(void)
{
    pthread_mutex_lock(&lock);
    expires_ms = 0;
    pthread_mutex_unlock(&lock);
}
