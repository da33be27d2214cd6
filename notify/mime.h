/* An email as it goes over the wire. */
#pragma once

#include "base/text.h"

#include <curl/curl.h>

/* The addresses must be valid. Subject, name and body may be any UTF-8 text. */
struct email {
    const char *sender, *sender_name, *recipient, *subject, *body, *unique_id;
    const char *html;            /* optional: the body again, as HTML */
    const char *unsubscribe_url; /* optional */
    int64_t created_at;
};

/* In ASCII. libcurl writes the body's own headers, but leaves the encoding of a name and a subject to us. */
struct curl_slist *mime_headers(struct ctx *c, const struct email *email);
/* For CURLOPT_MIMEPOST. The caller frees it. */
curl_mime *mime_body(struct ctx *c, CURL *curl, const struct email *email);
