#include "server/core/http/refresh.h"

#include "base/crypto.h"

#include <pthread.h>

enum { SETS = 2048, WAYS = 4 };

struct tab {
    uint64_t key; /* of the session and the address */
    uint64_t tag;
    struct db_reading reading;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct tab tabs[SETS][WAYS];

bool is_refresh(struct exchange *x)
{
    return exchange_header(x, "x-refresh") && !x->is_api && !x->memory.error.code && text_equal(x->method, "GET");
}

/* 0 unless it is a refresh. Each tab has its own key for forms, which is in the page. */
static uint64_t key_of(struct exchange *x)
{
    if (!is_refresh(x))
        return 0;
    return crypto_short_hash(bytes_of(CONCAT(&x->memory, or_empty(exchange_cookie(x, "session")), "\n",
                                             exchange_header(x, "x-refresh"), "\n", x->path, "?", x->query)))
         | 1;
}

static bool is_browsers(struct exchange *x, uint64_t tag)
{
    const char *text = CONCAT(&x->memory, "\"", text_of_int(&x->memory, (int64_t)tag), "\"");
    bool is_same = text_equal(exchange_header(x, "if-none-match"), text);

    if (is_same || x->tag)
        exchange_add_header(x, "etag", text);
    return is_same;
}

bool refresh_tag(struct exchange *x, struct bytes page)
{
    if (!key_of(x))
        return false;
    x->tag = crypto_short_hash(page) >> 1 | 1;
    return is_browsers(x, x->tag);
}

/* It takes its own place, or else that of the oldest. */
void refresh_remember(struct exchange *x, struct db_reading reading)
{
    if (!x->tag)
        return;
    uint64_t key = key_of(x);
    struct tab *set = tabs[(key >> 1) % SETS], *place = set;

    pthread_mutex_lock(&lock);
    for (struct tab *tab = set; tab < set + WAYS && place->key != key; tab++)
        if (tab->key == key || tab->reading.begun_at < place->reading.begun_at)
            place = tab;
    *place = (struct tab){key, x->tag, reading};
    pthread_mutex_unlock(&lock);
}

bool refresh_answer(struct exchange *x)
{
    uint64_t key = key_of(x), tag = 0;
    const struct tab *set = tabs[(key >> 1) % SETS];

    if (!key)
        return false;
    pthread_mutex_lock(&lock);
    for (const struct tab *tab = set; tab < set + WAYS; tab++)
        if (tab->key == key && db_reading_holds(&tab->reading))
            tag = tab->tag;
    pthread_mutex_unlock(&lock);
    if (!tag || !is_browsers(x, tag))
        return false;
    exchange_add_header(x, "cache-control", "no-store");
    exchange_reply(x, 304, NULL, bytes_of(""));
    return true;
}
