#include "slurm/spank.h"

#include "base/config.h"

#include <ctype.h>
#include <string.h>

#define PYXIS(name, ...)                                                                                               \
    {                                                                                                                  \
        "pyxis", name, __VA_ARGS__                                                                                     \
    }
#define SHIFTER(name)                                                                                                  \
    {"shifter", name, SPANK_NEEDS_VALUE},                                                                              \
    {                                                                                                                  \
        "shifter", "shifter." name, SPANK_NEEDS_VALUE                                                                  \
    }

static struct spank_option built_in[] = {
    PYXIS("container-image", SPANK_NEEDS_VALUE),
    PYXIS("container-mounts", SPANK_NEEDS_VALUE),
    PYXIS("container-workdir", SPANK_NEEDS_VALUE),
    PYXIS("container-name", SPANK_NEEDS_VALUE),
    PYXIS("container-save", SPANK_NEEDS_VALUE),
    PYXIS("container-env", SPANK_NEEDS_VALUE),
    PYXIS("container-unshare", SPANK_NEEDS_VALUE),
    PYXIS("container-mount-home", SPANK_FLAG),
    PYXIS("no-container-mount-home", SPANK_FLAG),
    PYXIS("container-remap-root", SPANK_FLAG),
    PYXIS("no-container-remap-root", SPANK_FLAG),
    PYXIS("container-entrypoint", SPANK_FLAG),
    PYXIS("no-container-entrypoint", SPANK_FLAG),
    PYXIS("container-entrypoint-log", SPANK_FLAG),
    PYXIS("container-writable", SPANK_FLAG),
    PYXIS("container-readonly", SPANK_FLAG),
    SHIFTER("image"),
    SHIFTER("volume"),
    SHIFTER("module"),
    {"shifter", "ccm", SPANK_FLAG},
    {0},
};
static struct spank_option *of_site = built_in + COUNT(built_in) - 1;

void spank_confirm_plugin(const char *plugin)
{
    for (struct spank_option *option = built_in; option->name; option++)
        option->is_confirmed = option->is_confirmed || text_equal(option->plugin, plugin);
}

bool setting_spank_options(struct ctx *c, const char *value, void *target)
{
    json_t *words = j_split(c, value, ' '), *each;
    struct spank_option *next = of_site = NEW(c, struct spank_option, json_array_size(words) + 1);
    size_t i;

    json_array_foreach (words, i, each) {
        const char *word = json_string_value(each), *name = strchr(word, ':');

        if (text_has_word("pyxis shifter", word)) {
            spank_confirm_plugin(word);
            continue;
        }

        const char *end = name ? strchrnul(++name, '=') : NULL;
        if (!name || name == word + 1 || end == name || !(!*end || text_has_word("= =?", end)))
            return fail(c, E_INVALID,
                        "must be words such as PLUGIN:FLAG, PLUGIN:OPTION= and PLUGIN:OPTION=?, or pyxis or shifter");
        *next++ = (struct spank_option){text_from(c, word, (size_t)(name - 1 - word)),
                                        text_from(c, name, (size_t)(end - name)),
                                        !*end    ? SPANK_FLAG
                                        : end[1] ? SPANK_MAY_HAVE_VALUE
                                                 : SPANK_NEEDS_VALUE,
                                        true};
    }
    return setting_text(c, value, target);
}

const struct spank_option *spank_find(const char *name, bool may_be_short)
{
    const struct spank_option *lists[] = {of_site, built_in}, *started = NULL;
    int starts = 0;

    for (size_t i = 0; i < COUNT(lists); i++) {
        for (const struct spank_option *option = lists[i]; option->name; option++) {
            if (text_equal(option->name, name))
                return option;
            if (*name && option->is_confirmed && text_starts(option->name, name)) {
                started = option;
                starts++;
            }
        }
    }
    return may_be_short && starts == 1 ? started : NULL;
}

static const char *variable_of(struct ctx *c, const struct spank_option *option)
{
    char *name = text_format(c, "_SLURM_SPANK_OPTION_%s_%s", option->plugin, option->name);

    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at))
            *at = '_';
    return name;
}

/* Shifter's prolog reads these. In sbatch its plugin sets them, after turning the image's tag into an id. */
static void add_for_shifter(struct ctx *c, const struct spank_option *option, const char *value, json_t *variables)
{
    const char *type = text_from(c, value, strcspn(value, ":"));
    bool has_type = strchr(value, ':') && text_has_word("docker id local custom", type);

    if (text_ends(option->name, "image")) {
        j_set(variables, "SHIFTER_IMAGETYPE", has_type ? type : "docker");
        j_set(variables, "SHIFTER_IMAGE", has_type ? strchr(value, ':') + 1 : value);
    } else if (!text_equal(option->name, "ccm")) {
        j_set(variables, text_ends(option->name, "volume") ? "SHIFTER_VOLUME" : "SHIFTER_MODULE", value);
    }
}

bool spank_apply(struct ctx *c, const struct spank_option *option, const char *value, struct sbatch_job *job)
{
    if (!value && option->argument == SPANK_NEEDS_VALUE)
        return fail(c, E_INVALID, "--%s needs a value.", option->name);
    if (value && option->argument == SPANK_FLAG)
        return fail(c, E_INVALID, "--%s takes no value.", option->name);
    j_set(job->spank, variable_of(c, option), value);
    if (text_equal(option->plugin, "shifter"))
        add_for_shifter(c, option, or_empty(value), job->spank);
    if (!option->is_confirmed)
        job->unconfirmed = option;
    return true;
}

json_t *spank_add_variables(struct ctx *c, const struct sbatch_job *job, json_t *variables)
{
    json_t *lines = j_array(c), *value;
    const char *name;

    json_object_foreach (job->spank, name, value) {
        const char *text =
            json_is_string(value) ? json_string_value(value) : "(null)"; /* as sbatch prints a missing value */

        j_set(variables, name, or_empty(json_string_value(value)));
        j_set(variables, CONCAT(c, "SLURM_SPANK_", name), text);
        j_push(lines, CONCAT(c, name, "=", text));
    }
    return lines;
}
