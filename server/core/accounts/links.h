/* Single-use links for emails. Only a hash of the secret is kept. Opening one shows a page; its button uses it up. */
#pragma once

#include "server/core/http/route.h"

struct link {
    int64_t person_id; /* 0: nobody yet */
    json_t *data;
};

/* `page` is the path that the link opens. It is good for no other. */
MUST_USE bool link_create(struct ctx *c, const char *page, int64_t person_id, json_t *data, int64_t lifetime_seconds,
                          const char **url);
/* Each finds the link by the request's `token` field, or fails with E_NOT_FOUND. */
MUST_USE bool link_read(struct ctx *c, struct request *r, const char *page, struct link *link);
MUST_USE bool link_use(struct ctx *c, struct request *r, const char *page, struct link *link);
MUST_USE bool links_void(struct ctx *c, int64_t person_id);
