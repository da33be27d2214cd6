/* The one door through which a browser is signed in, whatever proved who it is. */
#pragma once

#include "server/core/http/route.h"

struct arrival {
    int64_t person_id;
    const char *method; /* password, directory, sso */
    int64_t proved_at;  /* when they last gave a credential */
    const char *next;   /* the page to go on to */
};

/* Replies: it signs the browser in, or sends it on to give a code. A suspended or closed person is E_FORBIDDEN. */
MUST_USE bool sign_in_admit(struct ctx *c, struct request *r, const struct arrival *arrival);

/* The field "next" if it is a path of this site, so that no link to the sign-in page can send someone elsewhere. */
const char *sign_in_next_page(struct request *r);

/* Fails, saying how to mend it, unless the key opens every stored secret. */
MUST_USE bool seal_check(struct ctx *c);
