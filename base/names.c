#include "base/names.h"

#include "base/clock.h"
#include "base/json.h"

#include <pthread.h>
#include <pwd.h>
#include <utf8proc.h>

enum { MAX_NAME_BYTES = 100, KEPT_MS = 5 * 60 * 1000 };

bool name_is_valid(const char *name)
{
    return text_only(name, LOWER DIGITS "-_", 32) && strchr(LOWER, name[0]) && name[1];
}

bool name_is_usable(const char *name)
{
    if (text_is_empty(name) || strlen(name) > MAX_NAME_BYTES || strchr(".-+@", *name))
        return false;
    for (const char *at = name; *at;) {
        utf8proc_int32_t point;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)at, (utf8proc_ssize_t)strlen(at), &point);
        if (size < 1)
            return false;

        /* The letters and their marks come first among the categories, and then the digits. */
        utf8proc_category_t category = utf8proc_category(point);
        if (!strchr("._-+@", *at) && (category < UTF8PROC_CATEGORY_LU || category > UTF8PROC_CATEGORY_ND))
            return false;
        at += size;
    }
    return true;
}

static const char *look_up(struct ctx *c, const char *name)
{
    struct passwd entry, *found = NULL;
    char strings[4096];

    if (getpwnam_r(name, &entry, strings, sizeof strings, &found) != 0)
        return NULL;
    return found && text_equal(text_lower(c, found->pw_name), text_lower(c, name)) ? text_copy(c, found->pw_name)
                                                                                   : name;
}

/* Answers are kept, since one is needed for each job that is read. Nobody holds the lock while the service is asked. */
const char *name_as_resolved(struct ctx *c, const char *name)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static json_t *known;
    static int64_t forgotten_ms;

    if (text_is_empty(name))
        return name;
    pthread_mutex_lock(&lock);
    if (!known || clock_monotonic_ms() - forgotten_ms > KEPT_MS) {
        json_decref(known);
        known = json_object();
        forgotten_ms = clock_monotonic_ms();
    }

    const char *resolved = j_key_text(known, name);
    resolved = resolved ? text_copy(c, resolved) : NULL;
    pthread_mutex_unlock(&lock);
    if (resolved)
        return resolved;

    resolved = look_up(c, name);
    if (!resolved)
        return name; /* the service may only be out of reach, so it is asked again next time */
    pthread_mutex_lock(&lock);
    json_object_set_new(known, name, json_string(resolved));
    pthread_mutex_unlock(&lock);
    return resolved;
}
