#include "slurm/rest.h"

#include "base/config.h"
#include "base/crypto.h"
#include "base/log.h"
#include "slurm/site_config.h"

#include <sys/param.h>
#include <time.h>

/* With its controller down, slurmrestd answers after 10 seconds. */
enum { CALL_SECONDS = 15, KEPT_HEAD_BYTES = 16 * 1024, LAST_VERSION_TRIED = 60 };

enum slurm_error {
    SLURM_UNSPECIFIED = -1,
    SLURM_AUTHENTICATION_FAILED = 1007,
    SLURM_CONTROLLER_UNREACHABLE = 1800,
    SLURM_NO_CHANGE = 1900,
    SLURM_ACCESS_DENIED = 2002,
    SLURM_NOT_THE_OWNER = 2010,
    SLURM_NO_SUCH_JOB = 2017,
    SLURM_ALREADY_DONE = 2021,
    SLURM_DATABASE_UNREACHABLE = 7000,
    SLURM_NO_ROWS = 9003,
};

#define ON_SOCKET "unix:"

bool setting_slurm_url(struct ctx *c, const char *value, void *target)
{
    if (text_starts(value, ON_SOCKET "/"))
        return setting_text(c, value, target);
    return setting_url(c, value, target)
        || reword(c, "%s, or with " ON_SOCKET " and a socket's path", c->error.message);
}

char *slurm_sign_token(struct ctx *c, struct bytes key, const char *user, int64_t lifetime_seconds)
{
    int64_t now = time(NULL); /* Slurm's clock is the real one */
    json_t *claims = OBJECT(c, {"iat", J(now)}, {"exp", J(now + lifetime_seconds)}, {"sun", J(user)});
    char *content =
        text_format(c, "%s.%s", base64_encode(c, bytes_of("{\"alg\":\"HS256\",\"typ\":\"JWT\"}"), BASE64_URL),
                    base64_encode(c, bytes_of(j_dump(c, claims)), BASE64_URL));

    return text_format(c, "%s.%s", content,
                       base64_encode(c, crypto_hmac_sha256(c, key, bytes_of(content)), BASE64_URL));
}

int64_t slurm_number(const json_t *object, const char *path)
{
    json_t *value = j_get(object, path);

    if (json_is_object(value))
        value = j_bool(value, "set") && !j_bool(value, "infinite") ? j_get(value, "number") : NULL;
    return json_integer_value(value);
}

bool slurm_fail(struct ctx *c, int64_t number, const char *words)
{
    switch (number) {
    case SLURM_NO_SUCH_JOB:
        return fail(c, E_NOT_FOUND, "Slurm does not know this job.");
    case SLURM_NO_ROWS:
        return fail(c, E_NOT_FOUND, "Slurm has no such record.");
    case SLURM_UNSPECIFIED:
        return fail(c, E_UNCERTAIN, "Slurm's controller does not answer, or does not accept the portal's token.");
    case SLURM_ALREADY_DONE:
        return fail(c, E_CONFLICT, "This job has already ended.");
    case SLURM_ACCESS_DENIED:
    case SLURM_NOT_THE_OWNER:
        return fail(c, E_FORBIDDEN, "Slurm refused: %s.", words);
    case SLURM_AUTHENTICATION_FAILED:
        return fail(c, E_UNAVAILABLE, "Slurm does not accept the portal's token. Its key or its clock may be wrong.");
    case SLURM_CONTROLLER_UNREACHABLE:
        return fail(c, E_UNAVAILABLE, "Slurm's controller does not answer.");
    case SLURM_DATABASE_UNREACHABLE:
        return fail(c, E_UNAVAILABLE, "Slurm's accounting database does not answer.");
    default:
        /* Below 2000 and from 5000 are failures to communicate, which can come after the controller has acted. */
        if (number < 2000 || (number >= 5000 && number < 6000))
            return fail(c, E_UNCERTAIN, "Slurm failed: %s.", words);
        return fail(c, E_INVALID, "Slurm refused: %s.", words);
    }
}

/* v0.0.40 and v0.0.41 write a bare Infinity, which is not JSON. It becomes null. */
static json_t *parse(struct ctx *c, struct bytes body)
{
    json_t *value = j_own(c, json_loadb(body.data, body.size, 0, NULL));
    bool in_string = false;

    if (value)
        return value;
    char *text = text_mend(c, body.data, body.size);
    for (char *at = text; *at; at++) {
        if (in_string && *at == '\\' && at[1])
            at++;
        else if (*at == '"')
            in_string = !in_string;
        else if (!in_string && text_starts(at, "Infinity"))
            memmove(at, "null    ", strlen("Infinity")); /* NOLINT(bugprone-not-null-terminated-result): mid-string */
    }
    return j_own(c, json_loads(text, 0, NULL));
}

/* v0.0.38 names it differently from one route to the next. */
static int64_t error_number(const json_t *error)
{
    return j_int(error, "error_number") | j_int(error, "error_code") | j_int(error, "errno");
}

/* The HTTP status differs between releases and is often 200 on failure, so the error numbers decide. */
static bool read_reply(struct ctx *c, int status, struct bytes body, json_t **reply)
{
    json_t *error;
    size_t i;

    *reply = status == 304 ? j_object(c) : parse(c, body);
    if (!*reply && status == 404)
        return fail(c, E_MALFORMED, "slurmrestd does not speak this version of its API.");
    if ((!*reply && status == 401) || status == 511)
        return slurm_fail(c, SLURM_AUTHENTICATION_FAILED, "");
    if (!*reply)
        return fail(c, status == 400 ? E_INVALID : E_UNCERTAIN, "slurmrestd answered %d: %.200s", status, body.data);
    json_array_foreach (j_get(*reply, "errors"), i, error) {
        int64_t number = error_number(error);
        const char *words = j_text(error, "error") ? j_text(error, "error") : or_empty(j_text(error, "description"));

        if (status == 400)
            return fail(c, E_INVALID, "Slurm refused: %s.", words);
        if (number != SLURM_NO_CHANGE && !(number == SLURM_NO_ROWS && status == 200))
            return slurm_fail(c, number, words);
    }
    /* It comes with an empty list, which must never be taken for an empty queue. */
    json_array_foreach (j_get(*reply, "warnings"), i, error)
        if (text_starts(j_text(error, "description"), "No job changes"))
            return fail(c, E_UNAVAILABLE, "Slurm says that nothing has changed, and gives no list.");
    return status < 400 || fail(c, E_UNCERTAIN, "slurmrestd answered %d.", status);
}

static bool send_request(struct ctx *c, const struct slurm *slurm, const char *path, struct fetch request, int *status)
{
    size_t area = strcspn(path, "/");
    const char *headers[] = {text_format(c, "X-SLURM-USER-TOKEN: %s", slurm->token),
                             text_format(c, "X-SLURM-USER-NAME: %s", slurm->user), /* for 22.05 */
                             request.body ? "Content-Type: application/json" : NULL, NULL};

    request.unix_socket = text_starts(slurm->url, ON_SOCKET) ? slurm->url + strlen(ON_SOCKET) : NULL;
    request.url = text_format(c, "%s/%.*s/v0.0.%d%s", request.unix_socket ? "http://localhost" : slurm->url, (int)area,
                              path, slurm->version, path + area);
    request.headers = headers;
    request.direct = true;
    return fetch(c, &request, status) || reword(c, "No answer from slurmrestd: %s", c->error.message);
}

bool slurm_call(struct ctx *c, const struct slurm *slurm, const char *method, const char *path, const json_t *body,
                json_t **reply)
{
    struct buffer received = buffer_new(c);
    struct fetch request = {.method = text_equal(method, "GET") ? NULL : method,
                            .body = body ? j_dump(c, body) : NULL,
                            .timeout_seconds = CALL_SECONDS,
                            .sink = sink_into(&received)};
    json_t *unused;
    int status;

    reply = reply ? reply : &unused;
    *reply = NULL;
    return send_request(c, slurm, path, request, &status) && read_reply(c, status, buffer_bytes(&received), reply);
}

struct tee {
    struct sink sink;
    struct buffer head;
    bool is_whole;
};

static bool keep_head(struct ctx *c, void *state, struct bytes data)
{
    struct tee *tee = state;
    size_t kept = MIN(data.size, KEPT_HEAD_BYTES - tee->head.size);

    buffer_add_bytes(&tee->head, data.data, kept);
    tee->is_whole = tee->is_whole && kept == data.size;
    return tee->sink.write(c, tee->sink.state, data);
}

bool slurm_stream(struct ctx *c, const struct slurm *slurm, const char *path, int timeout_seconds, struct sink sink)
{
    struct tee tee = {sink, buffer_new(c), true};
    json_t *reply;
    int status;

    /* A reply that reports an error is short. */
    return send_request(c, slurm, path, (struct fetch){.timeout_seconds = timeout_seconds, .sink = {keep_head, &tee}},
                        &status)
        && ((status == 200 && !tee.is_whole) || read_reply(c, status, buffer_bytes(&tee.head), &reply));
}

/* Any answer in JSON shows that the server has the version, even one saying that the controller is down. */
static bool speaks(struct ctx *c, struct slurm *slurm, int version, bool *does)
{
    json_t *reply;

    slurm->version = version;
    *does = slurm_call(c, slurm, "GET", "slurm/ping", NULL, &reply) || reply;
    if (!*does && c->error.code != E_MALFORMED)
        return false;
    recover(c);
    return true;
}

bool slurm_negotiate(struct ctx *c, struct slurm *slurm)
{
    bool is_found = false;

    for (int version = SLURM_NEWEST_VERSION; !is_found && version >= SLURM_LEGACY_VERSION; version--)
        if ((version >= SLURM_OLDEST_VERSION || version == SLURM_LEGACY_VERSION)
            && !speaks(c, slurm, version, &is_found))
            return false;
    for (int version = SLURM_NEWEST_VERSION + 1; !is_found && version <= LAST_VERSION_TRIED; version++)
        if (!speaks(c, slurm, version, &is_found))
            return false;
    if (is_found && slurm->version > SLURM_NEWEST_VERSION)
        log_warning("slurmrestd speaks v0.0.%d, which is newer than this Gatehouse. It is read as v0.0.%d.",
                    slurm->version, SLURM_NEWEST_VERSION);
    return is_found
        || fail(c, E_UNAVAILABLE, "slurmrestd at %s speaks no version of its API that Gatehouse knows.", slurm->url);
}

static bool is_early(const char *release)
{
    return text_starts(release, "23.11.") && strtol(release + strlen("23.11."), NULL, 10) < 5;
}

/* v0.0.38 does not say, so there the controller is asked. */
bool slurm_find_cluster(struct ctx *c, struct slurm *slurm)
{
    json_t *reply, *settings;

    if (slurm->version >= SLURM_OLDEST_VERSION) {
        if (!slurm_call(c, slurm, "GET", "slurm/ping", NULL, &reply) && !reply)
            return false;
        recover(c);
        slurm->is_early = is_early(or_empty(j_text(reply, "meta.slurm.release")));
        if (!text_is_empty(slurm->cluster = j_text(reply, "meta.slurm.cluster")))
            return true;
    }
    if (!slurm_read_config(c, slurm, SLURM_CONTROLLER, &settings))
        return reword(c, "Slurm's controller does not tell the cluster's name: %s", c->error.message);
    slurm->cluster = j_text(settings, "ClusterName");
    return !text_is_empty(slurm->cluster) || fail(c, E_UNAVAILABLE, "Slurm's settings hold no ClusterName.");
}
