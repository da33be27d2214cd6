/* The part of changes.h that keeps values for many viewers. */
#include "db/connection.h"

#include "base/clock.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { SETS = 512, WAYS = 4, PATIENCE_MS = 100 };

struct entry {
    atomic_int holders;
    struct ctx memory;
    uint64_t hash;
    const char *key;
    void *value;
    struct db_reading reading;
    struct entry *next_unfinished;
    bool is_finished;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t finished = PTHREAD_COND_INITIALIZER;
static struct entry *entries[SETS][WAYS], *unfinished;

static void let_go(void *held)
{
    struct entry *entry = held;

    if (entry && --entry->holders == 0) {
        ctx_close(&entry->memory);
        free(entry);
    }
}

static bool has_key(const struct entry *entry, uint64_t hash, const char *key)
{
    return entry && entry->hash == hash && text_equal(entry->key, key);
}

/* Call with the lock. */
static struct entry *hold(uint64_t hash, const char *key)
{
    for (struct entry **way = entries[hash % SETS]; way < entries[hash % SETS] + WAYS; way++)
        if (has_key(*way, hash, key) && db_reading_holds(&(*way)->reading)) {
            (*way)->holders++;
            return *way;
        }
    return NULL;
}

/* Waits for a thread that is making it, but not for long: that one may have a low priority. */
static struct entry *find(uint64_t hash, const char *key)
{
    pthread_mutex_lock(&lock);
    struct entry *found = hold(hash, key), *awaited = found ? NULL : unfinished;

    while (awaited && !has_key(awaited, hash, key))
        awaited = awaited->next_unfinished;
    if (awaited) {
        int64_t until_ms = clock_monotonic_ms() + PATIENCE_MS;

        awaited->holders++;
        while (!awaited->is_finished && clock_wait(&finished, &lock, until_ms))
            continue;
        found = hold(hash, key);
    }
    pthread_mutex_unlock(&lock);
    let_go(awaited);
    return found;
}

static void announce(struct entry *entry)
{
    pthread_mutex_lock(&lock);
    entry->next_unfinished = unfinished;
    unfinished = entry;
    pthread_mutex_unlock(&lock);
}

static void finish(struct entry *entry)
{
    struct entry **link = &unfinished;

    pthread_mutex_lock(&lock);
    while (*link != entry)
        link = &(*link)->next_unfinished;
    *link = entry->next_unfinished;
    entry->is_finished = true;
    pthread_cond_broadcast(&finished);
    pthread_mutex_unlock(&lock);
}

/* It takes the place of one that no longer holds, if there is one. `entry` may be NULL. */
static void renew_set(struct entry **set, struct entry *entry)
{
    struct entry *dropped[WAYS] = {0};

    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < WAYS; i++) {
        if (set[i] && !(entry && set[i]->hash == entry->hash) && db_reading_holds(&set[i]->reading))
            continue;
        dropped[i] = set[i];
        set[i] = entry;
        if (entry)
            entry->holders++;
        entry = NULL;
    }
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; i < WAYS; i++)
        let_go(dropped[i]);
}

void db_drop_stale(void)
{
    for (size_t i = 0; i < SETS; i++)
        renew_set(entries[i], NULL);
}

/* In a snapshot, what it reads is as old as that. */
static bool make_entry(struct ctx *c, struct shared shared, struct entry *entry)
{
    struct db *db = c->db;
    struct db_reading outer = db->reading;

    db_begin_reading(c);
    if (tx_is_open(c))
        db->reading.stamp = outer.stamp;
    bool ok = shared.make(&entry->memory, shared.argument, &entry->value);
    entry->reading = db->reading;
    db->reading = outer;
    return ok || fail(c, entry->memory.error.code, "%s", entry->memory.error.message);
}

static bool make_for_all(struct ctx *c, struct shared shared, struct entry *entry)
{
    struct entry **set = entries[entry->hash % SETS];

    announce(entry);
    renew_set(set, NULL); /* so that the new value can have the old one's memory */
    bool ok = make_entry(c, shared, entry);
    if (ok)
        renew_set(set, entry);
    finish(entry);
    return ok;
}

bool db_share(struct ctx *c, struct shared shared, void *value_address)
{
    uint64_t hash = text_hash(shared.key);
    bool is_private = c->db->has_written; /* it sees changes that may yet be undone */
    struct entry *entry = is_private ? NULL : find(hash, shared.key);
    bool is_new = !entry;

    if (is_new) {
        if (!(entry = malloc(sizeof *entry)))
            abort();
        *entry = (struct entry){1, {.db = c->db}, hash};
        entry->key = text_copy(&entry->memory, shared.key);
    }
    arena_defer_last(&c->arena, let_go, entry); /* older JSON may come to hold a j_table of it */
    if (is_new && !(is_private ? make_entry : make_for_all)(c, shared, entry))
        return false;
    table_set_add(&c->db->reading.tables, &entry->reading.tables);
    memcpy(value_address, (const void *)&entry->value, sizeof entry->value);
    return true;
}
