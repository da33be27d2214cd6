#include "server/features/apps/traffic.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static json_t *uses, *connections; /* by the bytes of an app's id */
static json_t *users, *service_uses;

/* Gives the count as it was, and multiplies it by `keep` before adding. A count of 0 takes no room. */
static int64_t update(json_t **table, int64_t app_id, int keep, int change)
{
    const char *key = (const char *)&app_id;

    pthread_mutex_lock(&lock);
    if (!*table)
        *table = json_object();

    int64_t before = json_integer_value(json_object_getn(*table, key, sizeof app_id)), after = before * keep + change;
    if (!after)
        json_object_deln(*table, key, sizeof app_id);
    else if (after != before)
        json_object_setn_new_nocheck(*table, key, sizeof app_id, json_integer(after));
    pthread_mutex_unlock(&lock);
    return before;
}

void traffic_note_use(const struct proxy_grant *grant)
{
    update(&uses, grant->target_id, 0, 1);
    pthread_mutex_lock(&lock);
    if (!users)
        users = json_object();
    j_set(users, grant->credential, grant->person_id);
    pthread_mutex_unlock(&lock);
}

json_t *traffic_take_users(struct ctx *c)
{
    pthread_mutex_lock(&lock);
    json_t *taken = users;
    users = NULL;
    pthread_mutex_unlock(&lock);
    return taken ? j_own(c, taken) : j_object(c);
}

void traffic_count_connection(int64_t app_id, int change)
{
    update(&connections, app_id, 1, change);
}

bool traffic_take_use(int64_t app_id)
{
    return update(&uses, app_id, 0, 0);
}

int64_t traffic_connections(int64_t app_id)
{
    return update(&connections, app_id, 1, 0);
}

void traffic_note_service_use(int64_t service_id)
{
    update(&service_uses, service_id, 0, 1);
}

bool traffic_take_service_use(int64_t service_id)
{
    return update(&service_uses, service_id, 0, 0);
}
