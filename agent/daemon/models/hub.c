/* Asks the Hub about a repository. The agent does it, so that the portal never holds the site's token. */
#include "agent/daemon/models/models.h"

#include <curl/curl.h>
#include <stdlib.h>

enum { TIMEOUT_SECONDS = 20, MAX_REDIRECTS = 3, MAX_PAGES = 100, TRUSTED_SIBLINGS = 1000 };

static size_t receive(char *data, size_t size, size_t count, void *body)
{
    struct buffer *buffer = body;

    return sink_into(buffer).write(buffer->c, buffer, (struct bytes){data, size * count}) ? size * count : 0;
}

/* `head` holds that of each redirect too, and only the last counts. */
static const char *header(struct ctx *c, const char *head, const char *name)
{
    const char *value = "", *start = CONCAT(c, name, ":");

    for (char **line = text_split(c, head, '\n'); *line; line++) {
        if (text_starts(*line, "HTTP/"))
            value = "";
        else if (strncasecmp(*line, start, strlen(start)) == 0)
            value = text_trim(c, *line + strlen(start));
    }
    return value;
}

static bool check_status(struct ctx *c, CURL *curl, const char *head, struct repo repo)
{
    const char *code = header(c, head, "X-Error-Code");
    long status = 0;

    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    if (text_equal(code, "RevisionNotFound"))
        return fail(c, E_NOT_FOUND, "%s has no such revision.", repo.name);
    if (text_equal(code, "GatedRepo"))
        return fail(c, E_CONFLICT, "%s is gated, and the site's Hub account has not been let in.", repo.name);
    if (status == 401 && strstr(header(c, head, "X-Error-Message"), "Invalid credentials"))
        return fail(c, E_UNAVAILABLE, REFUSED_TOKEN, models_config.token_file);
    /* The Hub answers alike for what is missing and for what is hidden. */
    if (status == 401 || status == 403 || status == 404)
        return fail(c, E_NOT_FOUND, "The %s %s does not exist on the Hub, or this site may not see it.", repo.type,
                    repo.name);
    if (status == 429)
        return fail(c, E_UNAVAILABLE, "The Hub is rate-limiting this site. Try again in a few minutes.");
    return status == 200 || fail(c, E_UNAVAILABLE, "The Hub answered with status %ld.", status);
}

/* The address of a list's next page, or NULL. Only the Hub itself may be sent the token. */
static const char *next_page(struct ctx *c, const char *head)
{
    const char *link = header(c, head, "Link");

    return strstr(link, "rel=\"next\"") && text_starts(link, text_format(c, "<%s/", models_config.endpoint))
             ? text_from(c, link + 1, strcspn(link + 1, ">"))
             : NULL;
}

/* Moves *url on to the next page. The Hub redirects a name in another letter case, or a former name, to the exact
 * one; libcurl drops the token if a redirect leaves the host. */
static bool get(struct ctx *c, const struct hub_work *work, const char **url, json_t **value)
{
    CURL *curl = fetch_handle(c);
    struct buffer head = buffer_new(c), body = buffer_new(c);
    struct curl_slist *headers =
        work->token ? curl_slist_append(NULL, text_format(c, "Authorization: Bearer %s", work->token)) : NULL;

    curl_easy_setopt(curl, CURLOPT_URL, *url);
    fetch_only_http(curl);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, &head);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)MAX_REDIRECTS);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)TIMEOUT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
    CURLcode result = curl_easy_perform(curl);
    curl_slist_free_all(headers);
    if (result != CURLE_OK)
        return fail(c, E_UNAVAILABLE, "The Hub cannot be reached: %s.", curl_easy_strerror(result));
    *url = next_page(c, head.data);
    return check_status(c, curl, head.data, work->repo)
        && (j_parse(c, buffer_bytes(&body), value)
            || (recover(c).code && fail(c, E_UNAVAILABLE, "The Hub's answer is not JSON.")));
}

/* A repository's description cannot be trusted to list more than 1,000 files, and a mirror may leave their sizes out.
 */
static bool list_tree(struct ctx *c, const struct hub_work *work, json_t *info)
{
    struct repo exact = {work->repo.type, j_text(info, "id")};
    json_t *files = j_array(c), *page, *entry;
    size_t i;

    const char *url = text_format(c, "%s/api/%ss/%s/tree/%s?recursive=true", models_config.endpoint, exact.type,
                                  exact.name, j_text(info, "sha"));
    for (int pages = 0; url; pages++) {
        if (pages == MAX_PAGES)
            return fail(c, E_CONFLICT, "%s has too many files to list.", exact.name);
        if (!get(c, work, &url, &page))
            return false;
        json_array_foreach (page, i, entry)
            if (text_equal(j_text(entry, "type"), "file"))
                j_push(files, OBJECT(c, {"rfilename", J(j_text(entry, "path"))}, {"size", J(j_int(entry, "size"))},
                                     {"blobId", J(j_text(entry, j_text(entry, "lfs.oid") ? "lfs.oid" : "oid"))}));
    }
    j_set(info, "siblings", files);
    return true;
}

bool hub_look_up(struct ctx *c, struct call *call, void *state)
{
    const struct hub_work *work = state;
    bool with_sizes = j_bool(call->arguments, "with_sizes");
    const char *url =
        text_format(c, "%s/api/%ss/%s/revision/%s%s", models_config.endpoint, work->repo.type, work->repo.name,
                    url_encode(c, j_text(call->arguments, "revision")), with_sizes ? "?blobs=true" : "");
    json_t *info, *variable;
    size_t i;

    json_array_foreach (work->variables, i, variable)
        putenv(text_copy(c, json_string_value(variable))); /* libcurl reads the proxy from there */
    if (!get(c, work, &url, &info))
        return false;
    if (!repo_is_valid(c, (struct repo){work->repo.type, j_text(info, "id")}) || !repo_is_commit(j_text(info, "sha")))
        return fail(c, E_UNAVAILABLE, "The Hub's answer lacks a proper name or commit.");
    const json_t *files = j_get(info, "siblings");
    bool is_whole = json_array_size(files) < TRUSTED_SIBLINGS && j_get(json_array_get(files, 0), "size");
    return (!with_sizes || is_whole || list_tree(c, work, info))
        && call_sink(call).write(c, call, bytes_of(j_dump(c, info)));
}
