/* A feature is a folder that defines one of these, and a line in features.c. Every member is optional. */
#pragma once

#include "base/config.h"
#include "base/worker.h"
#include "db/task.h"
#include "server/http/route.h"

struct command {
    const char *name;      /* one or two words */
    const char *arguments; /* for the help */
    const char *summary;
    int argument_count; /* -1: any */
    bool (*run)(struct ctx *c, char **arguments);
    bool is_standalone; /* runs without the config and the database */
};

/* Something that `gatehouse doctor` looks at. */
struct check {
    const char *title;
    bool (*run)(struct ctx *c); /* its error says how to mend it */
};

/* Tables end with {0}, and lists of pointers with NULL. */
struct feature {
    const struct setting *settings;
    const struct route *routes;
    const struct command *commands;
    const struct check *checks;
    const struct task_kind *const *tasks;
    const struct request_kind *const *request_kinds;
    struct worker *const *workers; /* each gets a thread and a database connection */
    bool (*start)(struct ctx *c);  /* before serving; what it allocates in `c` lasts as long as the portal */
};

#define TASKS(...) ((const struct task_kind *const[]){__VA_ARGS__, NULL})
#define REQUEST_KINDS(...) ((const struct request_kind *const[]){__VA_ARGS__, NULL})
#define WORKERS(...) ((struct worker *const[]){__VA_ARGS__, NULL})

extern const struct feature *const features[];
