/* Hands one email to an SMTP server. */
#pragma once

#include "notify/mime.h"
#include "notify/oauth.h"

struct smtp_server {
    const char *url; /* smtp:// must offer STARTTLS, unless it is on loopback or plain text is allowed */
    const char *username, *password_file;
    const char *ca_file; /* "": the system's certificates */
    bool allow_plain_text;
    struct oauth_client oauth;
};

/* A refusal of this message or recipient for good (5xx) is E_INVALID. All else is E_UNAVAILABLE. */
MUST_USE bool smtp_send(struct ctx *c, const struct smtp_server *server, const struct email *email);
/* Connects and signs in as smtp_send does, and sends no mail. */
MUST_USE bool smtp_check(struct ctx *c, const struct smtp_server *server);
