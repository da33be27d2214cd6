/* An email as it goes over the wire. */
#pragma once

#include "base/text.h"

/* The addresses must be valid. Subject, name and body may be any UTF-8 text. */
struct email {
    const char *sender, *sender_name, *recipient, *subject, *body, *unique_id;
    const char *html;            /* optional: the body again, as HTML */
    const char *unsubscribe_url; /* optional */
    int64_t created_at;
};

/* Headers and body in ASCII, with CRLF line ends. */
struct bytes mime_format(struct ctx *c, const struct email *email);
