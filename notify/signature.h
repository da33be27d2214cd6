/* How gatehouse-mail proves itself to the portal: each body is signed with a secret that both can read. */
#pragma once

#include "base/text.h"

#define MAILPROG_PATH "/hooks/slurm-mail"
#define SIGNATURE_HEADER "x-gatehouse-signature"

/* HMAC-SHA256 in base64. A secret that is unreadable or too short is E_UNAVAILABLE. */
MUST_USE bool signature_of(struct ctx *c, const char *secret_file, struct bytes body, const char **signature);
