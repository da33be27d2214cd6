/* A launch's defaults, and its form as stored text. */
#include "server/features/apps/launch.h"

#include "db/db.h"

enum { DEFAULT_MINUTES = 120, DEFAULT_CPUS = 4, DEFAULT_WORKER_IDLE_SECONDS = 300 };

/* The names are stored: never rename one. */
#define KEPT(member) FIELD(struct launch, member)
static const struct db_field kept[] = {
    KEPT(gpus),
    KEPT(minutes),
    KEPT(cpus),
    KEPT(memory_gib),
    KEPT(nodes),
    KEPT(name),
    KEPT(gpu_type),
    KEPT(partition),
    KEPT(qos),
    KEPT(reservation),
    KEPT(image),
    KEPT(group),
    KEPT(environment),
    KEPT(directory),
    KEPT(command),
    KEPT(checks_secret),
    KEPT(installs),
    KEPT(directives),
    KEPT(prelude),
    KEPT(own_port),
    KEPT(min_workers),
    KEPT(max_workers),
    KEPT(worker_gpus),
    KEPT(worker_cpus),
    KEPT(worker_memory_gib),
    KEPT(worker_idle_seconds),
    KEPT(address_name),
    {0},
};

struct launch launch_new(struct ctx *c, const struct app_kind *kind)
{
    struct launch launch = {kind,
                            .minutes = DEFAULT_MINUTES,
                            .cpus = DEFAULT_CPUS,
                            .nodes = 1,
                            .variables = j_object(c),
                            .worker_cpus = DEFAULT_CPUS,
                            .worker_idle_seconds = DEFAULT_WORKER_IDLE_SECONDS,
                            .once = "",
                            .form = j_object(c),
                            .label = kind->name,
                            .folder = ".gatehouse-apps",
                            .secret = ""};

    for (const struct db_field *field = kept; field->name; field++)
        if (field->type == FIELD_TEXT)
            *(const char **)((char *)&launch + field->offset) = "";
    return launch;
}

const char *launch_save(struct ctx *c, const struct launch *launch)
{
    json_t *saved =
        OBJECT(c, {"kind", J(launch->kind->name)}, {"variables", J(launch->variables)}, {"form", J(launch->form)});

    for (const struct db_field *field = kept; field->name; field++) {
        const void *member = (const char *)launch + field->offset;
        if (field->type == FIELD_TEXT)
            j_set(saved, field->name, *(const char *const *)member);
        else if (field->type == FIELD_FLAG)
            j_set(saved, field->name, *(const bool *)member);
        else
            j_set(saved, field->name, *(const int64_t *)member);
    }
    return j_dump(c, saved);
}

bool launch_load(struct ctx *c, const char *saved, struct launch *launch)
{
    json_t *values;

    if (!j_parse(c, bytes_of(saved), &values))
        return false;
    const struct app_kind *kind = app_kind_named(j_text(values, "kind"));
    if (!kind)
        return fail(c, E_INVALID, "The site no longer offers the kind of app %s.", j_text(values, "kind"));
    *launch = launch_new(c, kind);
    launch->variables = j_get(values, "variables");
    launch->form = j_get(values, "form");
    for (const struct db_field *field = kept; field->name; field++) {
        void *member = (char *)launch + field->offset;
        if (field->type == FIELD_TEXT)
            *(const char **)member = or_empty(j_text(values, field->name));
        else if (field->type == FIELD_FLAG)
            *(bool *)member = j_bool(values, field->name);
        else
            *(int64_t *)member = j_int(values, field->name);
    }
    return true;
}
