/* All that the pollers keep of one cluster. Each poller is a thread, with a connection of its own to the mirror. */
#pragma once

#include "base/worker.h"
#include "db/connection.h"

#include <stdatomic.h>

enum { WANTED_SLOTS = 64, SURVEY_COUNT = 4, CHORE_COUNT = 5 };

struct poller {
    struct worker worker; /* its state is the cluster */
    struct db *mirror;
};

/* When one of a poller's reads is next made. */
struct schedule {
    int64_t due_ms, last_cost_ms;
    bool is_failing;
};

struct cluster {
    _Atomic int64_t last_round; /* see store.h */
    atomic_bool is_unreachable;

    /* Follows the cheap list of job states, and fetches what changed. */
    struct poller state_poller;
    struct {
        json_t *known_digests;
        /* Ids from other threads. Of two that share a slot, the earlier waits for the whole list. */
        _Atomic int64_t wanted[WANTED_SLOTS], watched[WANTED_SLOTS];
        size_t watched_slot;
        int64_t read_ms;
    } states;

    /* Reads the whole list of jobs: at 10,000 jobs that is 46 MB and takes 6 seconds. */
    struct poller queue_poller;
    struct {
        int64_t ended_ms, cost_ms, last_cost_ms;
        atomic_bool is_urged;      /* read again as soon as slurmrestd has had a short rest */
        atomic_bool is_alone;      /* this Slurm has no list of states, so the whole list is all there is to follow */
        atomic_bool is_current;    /* the latest read succeeded */
        atomic_bool needs_ranking; /* which can rewrite every pending job's row */
    } queue;

    /* Reads slurmdbd for the jobs that slurmctld has dropped, which it does minutes after their end. */
    struct poller accounting_poller;
    struct {
        int64_t window_seconds, forward_due_ms, rested_ms;
        atomic_bool is_urged;
        bool is_failing;
    } accounting;

    /* Reads nodes, partitions, reservations and limits. */
    struct poller node_poller;
    struct {
        struct schedule surveys[SURVEY_COUNT];
        int64_t limits_due_ms;
        _Atomic int64_t limits_read_ms;
        atomic_bool are_limits_stale;
        atomic_bool is_urged; /* read the rest at once */
    } nodes;

    struct poller share_poller;
    struct {
        int64_t due_ms, last_cost_ms, charges_due_ms, settings_kept_until_ms;
        int64_t retry_ms; /* 0 unless reads are failing */
        atomic_bool is_urged;
    } shares;

    /* Measures finished runs, samples the load and reads Prometheus. */
    struct poller usage_poller;
    struct {
        struct schedule chores[CHORE_COUNT];
        int64_t runs_at_once; /* to measure; 0 at first */
    } usage;
};

/* A portal has one. */
extern struct cluster site_cluster;

/* One round of each poller. */
MUST_USE bool poll_states(struct ctx *c, void *state);
MUST_USE bool poll_queue(struct ctx *c, void *state);
MUST_USE bool poll_accounting(struct ctx *c, void *state);
MUST_USE bool poll_nodes(struct ctx *c, void *state);
MUST_USE bool poll_shares(struct ctx *c, void *state);
MUST_USE bool poll_usage(struct ctx *c, void *state);

/* Deletes finished jobs, as struct retention says. */
MUST_USE bool prune_jobs(struct ctx *c, int64_t before, bool *has_pruned);
