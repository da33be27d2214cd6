/* What a feature, or a part of the core, gives the portal. server/features.c lists them. Every member is optional. */
#pragma once

#include "base/config.h"
#include "base/worker.h"
#include "db/task.h"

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

/* Rows that a site need not keep for ever. */
struct retention {
    const int64_t *kept_seconds; /* 0: for ever */
    /* Deletes at most RETENTION_BATCH rows from before that time, and says whether it found any. */
    bool (*prune)(struct ctx *c, int64_t before, bool *has_pruned);
};
enum { RETENTION_BATCH = 500 };

enum person_change {
    STATE_CHANGED,      /* suspended, resumed or closed; also after a restore */
    ACCOUNT_CLOSED,     /* follows STATE_CHANGED */
    RIGHTS_CHANGED,     /* made or unmade an admin */
    PASSWORD_REPLACED,  /* they had one before */
    CREDENTIALS_VOIDED, /* a stranger may have set them: remove every way in */
};

/* The last two come from a task, outside any transaction. */
enum member_change {
    MEMBER_ADDED,
    MEMBER_REMOVED,
    ROLE_CHANGED,
    ASSOCIATION_MADE, /* Slurm now has it */
    ASSOCIATION_BUSY, /* a removed member's cannot go yet, because it has jobs */
};

struct job;
struct request;
struct request_kind;
struct route;
struct scope;

/* Tables end with {0}, and lists of pointers with NULL. */
struct feature {
    const struct setting *settings;
    const struct route *routes;
    const struct command *commands;
    const struct check *checks;
    const struct task_kind *const *tasks;
    const struct request_kind *const *request_kinds;
    struct worker *const *workers; /* each gets a thread and a database connection */
    const struct scope *const *scopes;
    const struct retention *retention;
    bool (*start)(struct ctx *c); /* before serving; what it allocates in `c` lasts as long as the portal */
    void (*stop)(struct ctx *c);  /* after every worker has stopped */

    /* Subscriptions. Each is called in the transaction that makes the change, and undoes it by failing. */
    bool (*person_changed)(struct ctx *c, int64_t person_id, enum person_change change);
    bool (*member_changed)(struct ctx *c, int64_t team_id, int64_t person_id, enum member_change change);
    bool (*message_failed)(struct ctx *c, int64_t message_id, const char *cause);
    /* An admin has saved a group's limits. `had_drifted` becomes true if they were known to differ from the portal's.
     */
    bool (*limits_saved)(struct ctx *c, const char *group, bool *had_drifted);
    /* The mirror has seen a job appear, start or end. It runs on a poller's thread, so it should only wake a worker. */
    void (*jobs_changed)(void);

    /* Panels. Each adds to `value`, or to r->view, for a page of the core or of a feature that it need not know. */
    bool (*job_panel)(struct ctx *c, struct request *r, const struct job *job, json_t *value);
    bool (*node_panel)(struct ctx *c, struct request *r, const char *node);
    bool (*handover_panel)(struct ctx *c, int64_t person_id, json_t *value);
    bool (*ways_in_panel)(struct ctx *c, int64_t person_id, json_t *value);
    /* Adds the names, in Slurm, of the jobs that the actor knows by a name that holds `search`. */
    bool (*name_jobs)(struct ctx *c, const char *search, json_t *names);
    /* May describe a job that it started as an app: `id`, `name` and `can_open`. It is called for every row of a list.
     */
    bool (*describe_app)(struct ctx *c, const struct job *job, json_t **app);
    /* May take an admin's rights from c->actor. */
    bool (*limit_rights)(struct ctx *c);

    bool (*prepare_backup)(struct ctx *c);
    /* After every folder's restore*.sql has run (see features/operations/restore.h): queues what must follow. */
    bool (*restored)(struct ctx *c);
};

#define TASKS(...) ((const struct task_kind *const[]){__VA_ARGS__, NULL})
#define REQUEST_KINDS(...) ((const struct request_kind *const[]){__VA_ARGS__, NULL})
#define SCOPES(...) ((const struct scope *const[]){__VA_ARGS__, NULL})
#define WORKERS(...) ((struct worker *const[]){__VA_ARGS__, NULL})

extern const struct feature *const features[];

/* For a config table: "forever", which is 0, or a length of time. */
bool setting_retention(struct ctx *c, const char *value, void *target);
