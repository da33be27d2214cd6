/* The part of job_query.h that reads the index of names. db/mirror/0010_speed.sql says what its words are. */
#include "server/core/mirror/job_query.h"

#include "server/core/mirror/job_fields.h"

#include <sys/param.h>

enum { RUN_BYTES = 3, MOST_RUNS = 4 };

static bool is_ascii(const char *text)
{
    return text_characters(text) == strlen(text);
}

bool job_search_is_indexed(const char *search)
{
    return strlen(search) >= RUN_BYTES && is_ascii(search);
}

/* A few runs narrow it enough. They are taken from the end, where names differ most. */
static void add_runs(struct buffer *match, const char *prefix, const char *text)
{
    const char *lower = text_lower(match->c, text);
    size_t end = strlen(lower);

    buffer_add(match, " OR (");
    for (int count = 0; count < MOST_RUNS && end; count++, end -= MIN(end, RUN_BYTES))
        buffer_format(match, " %s%s", prefix,
                      text_hex(match->c, (struct bytes){lower + MAX(end, RUN_BYTES) - RUN_BYTES, RUN_BYTES}));
    buffer_add(match, ")");
}

bool jobs_by_name(struct ctx *c, const struct job_query *q, struct job_scope scope, const json_t *names,
                  struct jobs *jobs)
{
    const char *prefix = CONCAT(c, (const char *[]){"", "u", "a"}[scope.kind], text_hex(c, bytes_of(scope.name)), "x");
    struct buffer words = buffer_new(c);

    buffer_add(&words, CONCAT(c, prefix, "any"));
    add_runs(&words, prefix, q->search);
    for (size_t i = 0; i < json_array_size(names); i++)
        if (job_search_is_indexed(json_string_value(json_array_get(names, i))))
            add_runs(&words, prefix, json_string_value(json_array_get(names, i)));
    if (scope.kind == OF_USER)
        return db_structs(
            c,
            "SELECT listed_job.* FROM mirror.job_name CROSS JOIN listed_job ON position = +job_name.rowid AND user = :name"
            " WHERE job_name MATCH :words AND job_name.rowid < :before AND job_name.rowid >= :after ORDER BY job_name.rowid DESC LIMIT 51",
            IN(q->before, q->after, q->is_narrow, q->user, q->group, q->partition, q->search, q->names, q->node,
               q->array_row, q->states, NAMED(words, words.data), scope.name),
            job_fields, jobs);
    if (scope.kind == OF_ACCOUNT)
        return db_structs(
            c,
            "SELECT listed_job.* FROM mirror.job_name CROSS JOIN listed_job ON position = +job_name.rowid AND account = :name"
            " WHERE job_name MATCH :words AND job_name.rowid < :before AND job_name.rowid >= :after ORDER BY job_name.rowid DESC LIMIT 51",
            IN(q->before, q->after, q->is_narrow, q->user, q->group, q->partition, q->search, q->names, q->node,
               q->array_row, q->states, NAMED(words, words.data), scope.name),
            job_fields, jobs);
    return db_structs(
        c,
        "SELECT listed_job.* FROM mirror.job_name CROSS JOIN listed_job ON position = +job_name.rowid"
        " WHERE job_name MATCH :words AND job_name.rowid < :before AND job_name.rowid >= :after ORDER BY job_name.rowid DESC LIMIT 51",
        IN(q->before, q->after, q->is_narrow, q->user, q->group, q->partition, q->search, q->names, q->node,
           q->array_row, q->states, NAMED(words, words.data)),
        job_fields, jobs);
}
