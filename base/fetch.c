#include "base/fetch.h"

#include <curl/curl.h>
#include <stdlib.h>

enum { MAX_BUFFERED_BYTES = 16 << 20, CONNECT_SECONDS = 5 };

struct transfer {
    struct ctx *c;
    struct sink sink;
    size_t room;
};

static bool append(struct ctx *c, void *state, struct bytes data)
{
    struct buffer *buffer = state;

    if (buffer->size + data.size > MAX_BUFFERED_BYTES)
        return fail(c, E_UNAVAILABLE, "The reply is larger than %d MiB.", MAX_BUFFERED_BYTES >> 20);
    buffer_add_bytes(buffer, data.data, data.size);
    return true;
}

struct sink sink_into(struct buffer *buffer)
{
    return (struct sink){append, buffer};
}

static size_t receive(char *data, size_t size, size_t count, void *user)
{
    struct transfer *transfer = user;

    if (size * count > transfer->room)
        return fail(transfer->c, E_UNAVAILABLE, "Its reply is too large.");
    transfer->room -= size * count;
    return transfer->sink.write(transfer->c, transfer->sink.state, (struct bytes){data, size * count}) ? size * count
                                                                                                       : 0;
}

void *fetch_handle(struct ctx *c)
{
    CURL *curl = curl_easy_init();

    if (!curl)
        abort();
    arena_defer(&c->arena, curl_easy_cleanup, curl);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    return curl;
}

/* The option that takes names is newer than the oldest libcurl that Gatehouse runs with. */
void fetch_only_http(void *curl)
{
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
}

bool fetch(struct ctx *c, const struct fetch *request, int *status)
{
    CURL *curl = fetch_handle(c);
    struct transfer transfer = {c, request->sink, request->max_bytes ? request->max_bytes : SIZE_MAX};
    struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
    long code = 0, sent_bytes = 0;

    for (const char *const *header = request->headers; header && *header; header++)
        headers = curl_slist_append(headers, *header);
    curl_easy_setopt(curl, CURLOPT_URL, request->url);
    fetch_only_http(curl);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, request->unix_socket);
    curl_easy_setopt(curl, CURLOPT_PROXY, request->direct ? "" : NULL);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)request->timeout_seconds);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
    if (request->body)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body);

    CURLcode result = curl_easy_perform(curl);
    curl_slist_free_all(headers);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);
    curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &sent_bytes);
    if (request->retry_after_seconds)
        curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, request->retry_after_seconds);
    *status = (int)code;
    return result == CURLE_OK
        || fail(c, sent_bytes && request->method ? E_UNCERTAIN : E_UNAVAILABLE, "%s.", curl_easy_strerror(result));
}
