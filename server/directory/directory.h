/* The site's directory of accounts, as other features see it. */
#pragma once

#include "base/ctx.h"

/* Whether the site lets people sign in with their directory password. */
bool directory_takes_passwords(void);
/* Binds as that user. A wrong or empty password is E_UNAUTHENTICATED, and no answer E_UNAVAILABLE. */
MUST_USE bool directory_check_password(struct ctx *c, const char *username, const char *password);
