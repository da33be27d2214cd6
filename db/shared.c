/* The part of changes.h that keeps values for many viewers. */
#include "db/connection.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { SETS = 512, WAYS = 4 };

struct entry {
    atomic_int holders;
    struct ctx memory;
    uint64_t hash;
    const char *key;
    void *value;
    struct db_reading reading;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry *entries[SETS][WAYS];

static void let_go(void *held)
{
    struct entry *entry = held;

    if (entry && --entry->holders == 0) {
        ctx_close(&entry->memory);
        free(entry);
    }
}

static struct entry *find(uint64_t hash, const char *key)
{
    struct entry *found = NULL;

    pthread_mutex_lock(&lock);
    for (struct entry **way = entries[hash % SETS]; way < entries[hash % SETS] + WAYS && !found; way++)
        if (*way && (*way)->hash == hash && text_equal((*way)->key, key) && db_reading_holds(&(*way)->reading))
            (found = *way)->holders++;
    pthread_mutex_unlock(&lock);
    return found;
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
    if (is_new && !make_entry(c, shared, entry))
        return false;
    if (is_new && !is_private)
        renew_set(entries[hash % SETS], entry);
    table_set_add(&c->db->reading.tables, &entry->reading.tables);
    memcpy(value_address, (const void *)&entry->value, sizeof entry->value);
    return true;
}
