#include "server/features/notifications/wording.h"

#include "base/size.h"
#include "server/core/http/site.h"
#include "server/core/mirror/jobs.h"
#include "server/features/jobs/jobs.h"
#include "server/features/notifications/events.h"

enum { MAX_NAME_BYTES = 100, NAMED_FAILURES = 20, IDS_PER_LINE = 50, FAR_MORE = 4, MAX_NOTES = 5 };

#define GIB (INT64_C(1) << 30)

/* The last matches anything. */
static const struct phrase {
    const char *word; /* an event's kind, or the state that a job ended in */
    const char *verb, *state, *cause;
} phrases[] = {
    {"start", "started", "RUNNING", ""},
    {"requeue", "was requeued", "REQUEUED", "This run ended, and the job went back into the queue."},
    {"limit_50", "reached 50% of its time limit", "RUNNING", ""},
    {"limit_80", "reached 80% of its time limit", "RUNNING", ""},
    {"limit_90", "reached 90% of its time limit", "RUNNING", "Slurm stops it at the limit. Save its work before then."},
    {"limit_100", "reached its time limit", "TIMEOUT", "Slurm is stopping it."},
    {"invalid_dependency", "cannot start", "PENDING", "A job that it depends on can no longer end as required."},
    {"stage_out", "finished staging out", NULL, "Its burst buffer has been copied out and released."},
    {"COMPLETED", "completed"},
    {"CANCELLED", "was cancelled"},
    {"FAILED", "failed"},
    {"TIMEOUT", "ended: out of time"},
    {"OUT_OF_MEMORY", "ended: out of memory"},
    {NULL, "ended"},
};

static bool is_end(const json_t *event)
{
    return text_equal(j_text(event, "kind"), "end");
}

static const struct phrase *phrase_of(const json_t *event)
{
    const struct phrase *phrase = phrases;

    while (phrase->word && !text_equal(phrase->word, j_text(event, is_end(event) ? "state" : "kind")))
        phrase++;
    return phrase;
}

const char *word_name(struct ctx *c, const char *name)
{
    char *line = text_from(c, name, strnlen(name, MAX_NAME_BYTES));

    line[strlen(line) - text_partial_tail(line, strlen(line))] = '\0';
    for (char *at = line; *at; at++)
        if ((unsigned char)*at < ' ' || *at == '\x7f')
            *at = ' ';
    return strlen(name) > MAX_NAME_BYTES ? text_format(c, "%s…", line) : line;
}

const char *word_gpu_hours(struct ctx *c, int64_t gpu_seconds)
{
    return gpu_seconds ? text_format(c, "%.*f", gpu_seconds < HOUR ? 2 : 1, (double)gpu_seconds / HOUR) : "0";
}

const char *word_some(struct ctx *c, const json_t *texts, size_t most)
{
    struct buffer list = buffer_new(c);
    size_t count = json_array_size(texts);

    for (size_t i = 0; i < count && i < most; i++)
        buffer_format(&list, "%s%s", i ? ", " : "", json_string_value(json_array_get(texts, i)));
    if (count > most)
        buffer_format(&list, " and %s more", text_number(c, (int64_t)(count - most)));
    return list.data;
}

/* "Job 12 (train) failed" */
static const char *word_title(struct ctx *c, const json_t *event)
{
    bool never_ran = is_end(event) && text_is_empty(j_text(event, "nodes"));

    return text_format(c, "Job %s (%s) %s%s", j_text(event, "label"), word_name(c, j_text(event, "name")),
                       phrase_of(event)->verb,
                       never_ran && text_equal(j_text(event, "state"), "CANCELLED") ? " before it started" : "");
}

static void add_thrift_hints(struct ctx *c, const json_t *event, json_t *hints)
{
    int64_t run = j_int(event, "run_seconds"), limit = j_int(event, "limit_seconds"), cpus = j_int(event, "cpus");
    int64_t memory = j_int(event, "memory_bytes"), peak = j_int(event, "peak_memory_bytes");
    int64_t cpu_seconds = j_int(event, "cpu_seconds");

    if (peak && memory >= 4 * GIB && peak * FAR_MORE < memory)
        j_push(hints,
               text_format(
                   c, "Hint: it used %s of the %s of memory that it asked for. With a lower --mem it may start sooner.",
                   size_format_binary(c, peak), size_format_binary(c, memory)));
    /* Without a peak, Slurm gathered nothing. A GPU job's CPUs are meant to wait. */
    if (peak && cpus >= FAR_MORE && !j_int(event, "gpus") && cpu_seconds * FAR_MORE < cpus * run)
        j_push(hints, text_format(c, "Hint: it kept %.1f of its %" PRId64 " CPUs busy. With fewer it may start sooner.",
                                  (double)cpu_seconds / (double)run, cpus));
    if (run * FAR_MORE < limit && limit - run > HOUR)
        j_push(hints,
               text_format(c,
                           "Hint: it ran for %s of the %s that it asked for. With a lower --time it may start sooner.",
                           clock_duration(c, run), clock_duration(c, limit)));
}

json_t *word_hints(struct ctx *c, const json_t *event)
{
    const char *state = j_text(event, "state");
    int64_t memory = j_int(event, "memory_bytes");
    json_t *hints = j_array(c);

    if (text_equal(state, "OUT_OF_MEMORY"))
        j_push(
            hints,
            text_format(
                c,
                "Hint: it needs more %smemory. That is the node's, not the GPU's: raise --mem, or load less at once.",
                memory ? text_format(c, "than %s of ", size_format_binary(c, memory)) : ""));
    if (text_equal(state, "TIMEOUT"))
        j_push(hints,
               "Hint: raise --time, or save checkpoints. With --signal=USR1@300 its tasks are warned 5 minutes ahead.");
    if (text_equal(state, "COMPLETED") && j_int(event, "run_seconds") >= HINT_AFTER_SECONDS)
        add_thrift_hints(c, event, hints);
    return hints;
}

static void add_run_facts(struct ctx *c, const json_t *event, struct card *card)
{
    int64_t run = j_int(event, "run_seconds"), limit = j_int(event, "limit_seconds"), gpus = j_int(event, "gpus");
    bool has_run = run || is_end(event), is_in_mirror = json_is_integer(j_get(event, "gpus"));

    card_add_fact(c, card, "Run time", has_run ? clock_duration(c, run) : NULL);
    card_add_fact(c, card, "Limit", limit && !is_end(event) ? clock_duration(c, limit) : NULL);
    card_add_fact(c, card, "GPUs", gpus ? text_number(c, gpus) : NULL);
    card_add_fact(c, card, "GPU-hours", has_run && is_in_mirror ? word_gpu_hours(c, gpus * run) : NULL);
    card_add_fact(c, card, "Nodes", word_name(c, j_text(event, "nodes")));
}

static const char *explain_end(struct ctx *c, const json_t *event)
{
    struct job job = {
        .state = j_text(event, "state"),
        .reason = j_text(event, "reason"),
        .exit_code = j_int(event, "exit_code"),
        .signal = j_int(event, "signal"),
        .run_seconds = j_int(event, "run_seconds"),
        .limit_seconds = j_int(event, "limit_seconds"),
        .details = &(struct job_details){.memory_bytes = j_int(event, "memory_bytes")},
    };

    return job_explain_outcome(c, &job);
}

struct card word_event(struct ctx *c, const json_t *event, bool is_private)
{
    const struct phrase *phrase = phrase_of(event);
    struct card card = card_new(c);

    card.title = word_title(c, event);
    card.lead = is_end(event) ? explain_end(c, event) : phrase->cause;
    card_add_fact(c, &card, "State", phrase->state ? phrase->state : j_text(event, "state"));
    add_run_facts(c, event, &card);
    if (is_end(event))
        card.remarks = word_hints(c, event);
    if (is_private && !text_is_empty(j_text(event, "nodes"))) {
        card_add_fact(c, &card, "Output", j_text(event, "output_path"));
        card.log = j_text(event, "log_tail");
    }
    card.url = site_link(c, "/jobs/%s", j_text(event, "label"));
    card.url_label = "Open the job";
    if (is_private && text_has_word("limit_50 limit_80 limit_90", j_text(event, "kind"))) {
        card.url = CONCAT(c, card.url, "#more-time");
        card.url_label = "Open the job, or ask for more time";
    }
    return card;
}

static void list_under(struct ctx *c, json_t *labels_by_verb, const char *verb, const char *label)
{
    if (!json_object_get(labels_by_verb, verb))
        j_set(labels_by_verb, verb, j_array(c));
    j_push(json_object_get(labels_by_verb, verb), label);
}

static void sum_up(struct ctx *c, struct card *card, const char *what, json_t *labels_by_verb, const json_t *rows)
{
    json_t *tally = j_array(c), *labels;
    const char *verb;

    json_object_foreach (labels_by_verb, verb, labels) {
        const char *counted = text_format(c, "%s %s", text_number(c, (int64_t)json_array_size(labels)),
                                          text_starts(verb, "was ") ? verb + strlen("was ") : verb);

        j_push(tally, counted);
        j_push(card->lines, text_format(c, "%s: %s", counted, word_some(c, labels, IDS_PER_LINE)));
    }
    card->title = text_format(c, "Summary of %s: %s", what, j_join(c, tally, ", "));
    card->lead = text_format(c, "Many %s had news in a short time, so they share one message.", what);
    card->url = site_link(c, "/jobs?user=%s", url_encode(c, j_text(json_array_get(rows, 0), "username")));
    card->url_label = "Open the jobs";
}

struct card word_burst(struct ctx *c, const json_t *events)
{
    json_t *labels_by_verb = j_object(c), *event;
    struct card card = card_new(c);
    int64_t gpu_seconds = 0;
    size_t i;

    json_array_foreach (events, i, event) {
        list_under(c, labels_by_verb, phrase_of(event)->verb, j_text(event, "label"));
        gpu_seconds += is_end(event) ? j_int(event, "gpus") * j_int(event, "run_seconds") : 0;
        if (is_end(event) && state_is_failure(j_text(event, "state")) && json_array_size(card.lines) < NAMED_FAILURES)
            j_push(card.lines, text_format(c, "Job %s (%s): %s", j_text(event, "label"),
                                           word_name(c, j_text(event, "name")), explain_end(c, event)));
    }
    sum_up(c, &card, "jobs", labels_by_verb, events);
    card_add_fact(c, &card, "GPU-hours", word_gpu_hours(c, gpu_seconds));
    return card;
}

struct card word_array_burst(struct ctx *c, const json_t *digests)
{
    json_t *labels_by_verb = j_object(c), *digest;
    struct card card = card_new(c);
    size_t i;

    json_array_foreach (digests, i, digest) {
        list_under(c, labels_by_verb, j_text(digest, "verb"), text_of_int(c, j_int(digest, "base_id")));
        if (j_bool(digest, "has_troubles") && json_array_size(card.lines) < NAMED_FAILURES)
            j_push(card.lines, j_text(digest, "title"));
    }
    sum_up(c, &card, "job arrays", labels_by_verb, digests);
    return card;
}

json_t *word_notes(struct ctx *c, const json_t *rows)
{
    json_t *notes = j_array(c), *row;
    size_t i;

    json_array_foreach (rows, i, row) {
        const char *note = j_text(row, "note");

        if (*note && !j_includes(notes, note) && json_array_size(notes) < MAX_NOTES)
            j_push(notes, note);
    }
    return notes;
}
