/* Readers for the values of sbatch's options. Each may assume that the value matches its option's pattern. */
#include "slurm/sbatch_options.h"

#include <signal.h>
#include <stdlib.h>
#include <strings.h>

#define TIME_FORMS "minutes (90), hours:minutes:seconds (1:30:00) or days-hours (2-12)"
#define MAIL_TYPES_OF_ALL "begin end fail requeue invalid_depend stage_out"
#define MAIL_TYPES MAIL_TYPES_OF_ALL " array_tasks time_limit time_limit_90 time_limit_80 time_limit_50"

enum { MAX_COUNT = 65000, MAX_TEXT_BYTES = 8000 };

bool read_text(struct ctx *c, const struct sbatch_option *option, const char *text, struct sbatch_job *job)
{
    if (!*text || strlen(text) > MAX_TEXT_BYTES || text_has_control(text, ""))
        return fail(c, E_INVALID, "a value of up to 8,000 printable characters");
    j_set(job->options, option->name, text);
    return true;
}

bool read_text_or_empty(struct ctx *c, const struct sbatch_option *option, const char *text, struct sbatch_job *job)
{
    j_set(job->options, option->name, "");
    return !*text || read_text(c, option, text, job);
}

/* A word in any case. Without one, the option's name stands for it. */
bool read_word(struct ctx *c, const struct sbatch_option *option, const char *text, struct sbatch_job *job)
{
    return read_text(c, option, text ? text_lower(c, text) : option->name, job);
}

bool read_flag(struct ctx *c, const struct sbatch_option *option, const char *text, struct sbatch_job *job)
{
    j_set(job->options, option->name, YES);
    return true;
}

bool read_no_effect(struct ctx *c, const struct sbatch_option *option, const char *text, struct sbatch_job *job)
{
    sbatch_warn(c, job, option->name, "only changes what sbatch prints, so it has no effect here.");
    return true;
}

bool read_requeue(struct ctx *c, const struct sbatch_option *option, const char *text, struct sbatch_job *job)
{
    j_set(job->options, "requeue", text_equal(option->name, "requeue"));
    return true;
}

bool read_count(struct ctx *c, const struct sbatch_option *option, const char *text, struct sbatch_job *job)
{
    int64_t count;

    if (!text_to_int(text, &count) || count < 1 || count > MAX_COUNT)
        return fail(c, E_INVALID, "a whole number from 1 to 65,000");
    j_set(job->options, option->name, count);
    return true;
}

bool read_count_or_zero(struct ctx *c, const struct sbatch_option *option, const char *text, struct sbatch_job *job)
{
    j_set(job->options, option->name, text ? strtoll(text, NULL, 10) : 1);
    return true;
}

bool read_nice(struct ctx *c, const struct sbatch_option *option, const char *text, struct sbatch_job *job)
{
    return read_count_or_zero(c, option, text ? text : "100", job);
}

/* Sets "nodes" and "most-nodes"; and for a choice of sizes such as 1,2,4 or 2-8:2, "node-sizes". */
bool read_nodes(struct ctx *c, const struct sbatch_option *option, const char *text, struct sbatch_job *job)
{
    int64_t least = strtoll(text, NULL, 10), most = least;

    for (const char *at = text; (at = strpbrk(at, ",-"));) {
        int64_t next = strtoll(++at, NULL, 10);

        if (next < most)
            return fail(c, E_INVALID, "the smaller number first");
        most = next;
    }
    j_set(job->options, "nodes", least);
    j_set(job->options, "most-nodes", most);
    json_object_del(job->options, "node-sizes");
    if (strpbrk(text, ",:"))
        j_set(job->options, "node-sizes", text);
    return true;
}

bool read_node_list(struct ctx *c, const struct sbatch_option *option, const char *text, struct sbatch_job *job)
{
    if (!*text) { /* as in a template whose list is left empty */
        json_object_del(job->options, option->name);
        return true;
    }
    return read_text(c, option, text, job) && sbatch_check_hosts(c, text);
}

/* Also sets "array-tasks", their number. */
bool read_array(struct ctx *c, const struct sbatch_option *option, const char *text, struct sbatch_job *job)
{
    int64_t tasks = 0;

    for (char **range = text_split(c, text + (*text == '['), ','); *range; range++) {
        char *end;
        int64_t first = strtoll(*range, &end, 10), last = *end == '-' ? strtoll(end + 1, &end, 10) : first;
        int64_t step = *end == ':' ? strtoll(end + 1, NULL, 10) : 1;

        if (last < first || !step)
            return fail(c, E_INVALID, "ranges that go upwards");
        tasks += (last - first) / step + 1;
    }
    j_set(job->options, "array-tasks", tasks);
    return read_text(c, option, text, job);
}

bool read_memory(struct ctx *c, const struct sbatch_option *option, const char *text, struct sbatch_job *job)
{
    static const char units[] = "kmgt";
    size_t digits = strspn(text, DIGITS);
    const char *unit = text[digits] ? text_lower(c, text + digits) : "m", *scale = strchr(units, unit[0]);
    int64_t kibibytes;

    if (digits > 9 || !text_to_int(text_from(c, text, digits), &kibibytes) || !scale
        || (unit[1] && !text_equal(unit + 1, "b")))
        return fail(c, E_INVALID, "a whole number and K, M, G or T, such as 1500M or 64G");
    kibibytes <<= 10 * (scale - units);
    if (kibibytes >> 10 > INT32_MAX)
        return fail(c, E_INVALID, "less than 2048T");
    j_set(job->options, option->name, (kibibytes + 1023) / 1024);
    return true;
}

/* Without days the forms are M, M:S and H:M:S; with them, D-H, D-H:M and D-H:M:S. */
bool sbatch_read_time(struct ctx *c, const char *text, int64_t *seconds)
{
    const char *dash = strchr(text, '-');
    char **parts = text_split(c, dash ? dash + 1 : text, ':');
    int64_t days = 0, amount;

    *seconds = 0;
    if ((dash && !text_to_int(text_from(c, text, (size_t)(dash - text)), &days)) || days > 10000)
        return fail(c, E_INVALID, TIME_FORMS);
    *seconds = days * 86400;
    for (int64_t unit = dash || (parts[1] && parts[2]) ? 3600 : 60; *parts; parts++, unit /= 60) {
        if (!unit || !text_to_int(*parts, &amount) || amount > 10000000)
            return fail(c, E_INVALID, TIME_FORMS);
        *seconds += amount * unit;
    }
    return *seconds <= INT32_MAX || fail(c, E_INVALID, "a shorter time");
}

bool read_seconds(struct ctx *c, const struct sbatch_option *option, const char *text, struct sbatch_job *job)
{
    int64_t seconds;

    if (!sbatch_read_time(c, text, &seconds))
        return false;
    j_set(job->options, option->name, seconds);
    return true;
}

bool read_minutes(struct ctx *c, const struct sbatch_option *option, const char *text, struct sbatch_job *job)
{
    int64_t seconds = 0;

    if (!text_has_word("unlimited infinite -1", text_lower(c, text)) && !sbatch_read_time(c, text, &seconds))
        return false;
    j_set(job->options, option->name, (seconds + 59) / 60);
    return true;
}

/* Also sets "switch-seconds". */
bool read_switches(struct ctx *c, const struct sbatch_option *option, const char *text, struct sbatch_job *job)
{
    const char *wait = strchr(text, '@');

    return read_count(c, option, text_from(c, text, strcspn(text, "@")), job)
        && (!wait || read_seconds(c, &(struct sbatch_option){"switch-seconds"}, wait + 1, job));
}

/* Stores a list of the types in lower case. Unlike other options, this one adds up. */
bool read_mail_types(struct ctx *c, const struct sbatch_option *option, const char *text, struct sbatch_job *job)
{
    json_t *types = j_array(c), *unknown = j_array(c);

    for (char **each = text_split(c, text, ','); *each; each++) {
        const char *type = text_lower(c, *each);

        if (text_equal(type, "none"))
            return true;
        if (text_equal(type, "all"))
            json_array_extend(types, j_split(c, MAIL_TYPES_OF_ALL, ' '));
        else if (*type)
            j_push(text_has_word(MAIL_TYPES, type) ? types : unknown, text_has_word(MAIL_TYPES, type) ? type : *each);
    }
    if (!json_array_size(types))
        return fail(c, E_INVALID, "types such as BEGIN, END, FAIL, REQUEUE, TIME_LIMIT_90, ALL or NONE");
    if (json_array_size(unknown))
        sbatch_warn(c, job, option->name, "has no type %.60s, so Slurm ignores that word.", j_join(c, unknown, " or "));
    json_array_extend(types, j_get(job->options, option->name));
    j_set(job->options, option->name, types);
    return true;
}

static int64_t signal_number(const char *name)
{
    static const char *const names[] = {
        [SIGHUP] = "HUP",   [SIGINT] = "INT",   [SIGQUIT] = "QUIT", [SIGABRT] = "ABRT", [SIGKILL] = "KILL",
        [SIGALRM] = "ALRM", [SIGTERM] = "TERM", [SIGUSR1] = "USR1", [SIGUSR2] = "USR2", [SIGURG] = "URG",
        [SIGCONT] = "CONT", [SIGSTOP] = "STOP", [SIGTSTP] = "TSTP", [SIGTTIN] = "TTIN", [SIGTTOU] = "TTOU",
        [SIGXCPU] = "XCPU", [SIGCHLD] = "CHLD", [SIGPIPE] = "PIPE"};
    int64_t number;

    name += strncasecmp(name, "SIG", 3) == 0 ? 3 : 0;
    for (number = 1; number < (int64_t)COUNT(names); number++)
        if (names[number] && strcasecmp(names[number], name) == 0)
            return number;
    return text_to_int(name, &number) && number < 64 ? number : 0;
}

/* Also sets "signal-number", "signal-seconds", "signal-to-shell" and "signal-in-reservation". */
bool read_signal(struct ctx *c, const struct sbatch_option *option, const char *text, struct sbatch_job *job)
{
    const char *name = strchr(text, ':') ? strchr(text, ':') + 1 : text, *delay = strchr(text, '@');
    const char *flags = text_from(c, text, (size_t)(name - text));
    int64_t number = signal_number(text_from(c, name, strcspn(name, "@")));
    int64_t seconds = delay ? strtoll(delay + 1, NULL, 10) : 60;

    if (!number || seconds > MAX_COUNT)
        return fail(c, E_INVALID, "a signal and at most 65,000 seconds, such as %s", option->example);
    j_set(job->options, "signal-number", number);
    j_set(job->options, "signal-seconds", seconds);
    j_set(job->options, "signal-to-shell", (bool)strpbrk(flags, "Bb"));
    j_set(job->options, "signal-in-reservation", (bool)strpbrk(flags, "Rr"));
    return read_text(c, option, text, job);
}

/* SOCKETS:CORES:THREADS stands for three options. */
bool read_layout(struct ctx *c, const struct sbatch_option *option, const char *text, struct sbatch_job *job)
{
    static const char *const names[] = {"sockets-per-node", "cores-per-socket", "threads-per-core"};
    char **parts = text_split(c, text, ':');

    for (size_t i = 0; i < COUNT(names) && parts[i]; i++)
        if (*parts[i] != '*')
            j_set(job->options, names[i], strtoll(parts[i], NULL, 10));
    return read_text(c, option, text, job);
}

/* Also sets "task-cpus" and "task-gpus", in the forms of --cpus-per-task and --gpus-per-task. */
bool read_tres_per_task(struct ctx *c, const struct sbatch_option *option, const char *text, struct sbatch_job *job)
{
    json_object_del(job->options, "task-cpus");
    json_object_del(job->options, "task-gpus");
    for (char **item = text_split(c, text, ','); *item; item++) {
        if (text_starts(*item, "cpu"))
            j_set(job->options, "task-cpus", strtoll(*item + strlen("cpu="), NULL, 10));
        else if (text_starts(*item, "gres/gpu=") || text_starts(*item, "gres/gpu:"))
            j_set(job->options, "task-gpus", *item + strlen("gres/gpu="));
    }
    return read_text(c, option, text, job);
}
