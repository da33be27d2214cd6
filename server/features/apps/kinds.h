/* The kinds of app: those in web/apps/, and the site's own files, which replace one of the same name. */
#pragma once

#include "base/json.h"

/* An app's label is its kind's name, a hyphen and so many random digits. */
enum { LABEL_DIGITS = 12 };

struct app_kind {
    const char *name; /* the file's, without .sh */
    const char *title, *summary;
    const char *program, *missing; /* what must be on PATH, and what to say when it is not */
    const char *cookie;            /* if set, the secret's SHA-256 is sent in this cookie */
    const char *usage;             /* a command for the owner to copy */
    const char *pip, *conda;       /* the package that has the program */
    bool takes_command, takes_nodes, is_service, says_ready;
    bool checks_secret; /* so it needs no guard */
    bool is_terminal, opens_folder, needs_no_gpu, uses_ray;
    int64_t busy_percent; /* of one CPU */
    const char *directives, *script;
    struct app_kind *next;
};

/* Reads them all, into memory of `c`. A mistake is reported with its file and line. */
MUST_USE bool app_kinds_load(struct ctx *c, const char *folder);
MUST_USE bool app_kind_parse(struct ctx *c, const char *name, const char *text, struct app_kind *kind);
const struct app_kind *app_kinds(void);
/* NULL if there is none. */
const struct app_kind *app_kind_named(const char *name);
json_t *app_kind_describe(struct ctx *c, const struct app_kind *kind);
/* A file of web/apps/ that is no kind, but a part of their scripts. */
const char *app_part(const char *name);
