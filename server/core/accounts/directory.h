/* Passwords in the site's directory of accounts. */
#pragma once

#include "server/core/portal/feature.h"

/* Whether the site lets people sign in with their directory password. */
bool directory_takes_passwords(void);
/* Binds as that user. A wrong or empty password is E_UNAUTHENTICATED, and no answer E_UNAVAILABLE. */
MUST_USE bool directory_check_password(struct ctx *c, const char *username, const char *password);

extern const struct setting directory_settings[];
extern const struct check directory_checks[];
