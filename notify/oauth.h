/* Access tokens for SMTP's XOAUTH2, from an OAuth 2.0 token endpoint. */
#pragma once

#include "base/ctx.h"

struct oauth_client {
    const char *token_url; /* "": the server takes a password */
    const char *client_id, *secret_file, *scope;
    const char *refresh_token_file; /* "": the client acts for itself (client credentials) */
};

/* A token is used again until shortly before it expires. Any failure is E_UNAVAILABLE. */
MUST_USE bool oauth_token(struct ctx *c, const struct oauth_client *client, const char **token);
/* For when the mail server has refused it. */
void oauth_forget_token(void);
