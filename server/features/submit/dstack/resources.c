/* `resources`, in each of dstack's spellings. */
#include "server/features/submit/dstack/parts.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#define VENDORS "nvidia amd google tpu intel tenstorrent tt"

enum unit { WHOLE, MEBIBYTES };

static char *without_spaces(struct ctx *c, const char *text)
{
    return j_join(c, j_split(c, text, ' '), "");
}

/* dstack's GB is 1,024 MB, and is the unit of a bare number. */
static bool to_amount(struct ctx *c, const char *text, enum unit unit, int64_t *amount)
{
    size_t length = strspn(text, DIGITS ".");
    const char *suffix = text_lower(c, text + length);
    char *end;

    if (unit == WHOLE)
        return text_to_int(text, amount) && *amount <= 100000;

    double scale = text_equal(suffix, "mb") ? 1 : text_equal(suffix, "tb") ? 1 << 20 : 1 << 10;
    double mib = ceil(strtod(text_from(c, text, length), &end) * scale);
    if (!length || *end || (*suffix && !text_has_word("mb gb tb", suffix)) || mib > INT32_MAX)
        return false;
    *amount = (int64_t)mib;
    return true;
}

static bool read_bounds(struct ctx *c, const struct tree *at, const char *key, const char *least, const char *most,
                        enum unit unit, struct dstack_range *range)
{
    *range = (struct dstack_range){0, INT64_MAX, true};
    if ((!*least && !*most) || (*least && !to_amount(c, without_spaces(c, least), unit, &range->least))
        || (*most && !to_amount(c, without_spaces(c, most), unit, &range->most)))
        return tree_fail(c, at, "%s must be %s.", key,
                         unit == WHOLE ? "a whole number, or a range such as 2..8 or 2.."
                                       : "a size in MB, GB or TB, or a range such as 16GB..64GB or 16GB..");
    return range->least <= range->most || tree_fail(c, at, "the range of %s goes downwards.", key);
}

static bool read_range_text(struct ctx *c, const struct tree *at, const char *key, const char *text, enum unit unit,
                            struct dstack_range *range)
{
    const char *packed = without_spaces(c, text), *dots = strstr(packed, "..");

    return read_bounds(c, at, key, dots ? text_from(c, packed, (size_t)(dots - packed)) : packed,
                       dots ? dots + 2 : packed, unit, range);
}

/* `value` may be NULL, and then `range` stays as it is. */
static bool read_range(struct ctx *c, const struct tree *value, const char *key, enum unit unit,
                       struct dstack_range *range)
{
    const struct tree *least = tree_get(value, "min"), *most = tree_get(value, "max");

    if (!value || value->kind != TREE_MAP)
        return !value || read_range_text(c, value, key, value->text, unit, range);
    return tree_has_only(c, value, key, "min max")
        && read_bounds(c, value, key, least ? least->text : "", most ? most->text : "", unit, range);
}

static bool read_cpu(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    struct dstack_range *cpus = &task->resources.cpus;
    const char *architecture = tree_get(value, "arch") ? tree_get(value, "arch")->text : NULL;

    if (value->kind != TREE_TEXT && !architecture && !tree_get(value, "count"))
        return read_range(c, value, "resources.cpu", WHOLE, cpus);
    if (!tree_has_only(c, value, "resources.cpu", "arch count")
        || !read_range(c, tree_get(value, "count"), "resources.cpu.count", WHOLE, cpus))
        return false;
    for (char **part = text_split(c, value->text, ':'); value->kind == TREE_TEXT && *part; part++) {
        if (text_has_word("x86 arm", text_lower(c, text_trim(c, *part))))
            architecture = *part;
        else if (cpus->is_given)
            return tree_fail(c, value, "resources.cpu gives two counts.");
        else if (!read_range_text(c, value, "resources.cpu", *part, WHOLE, cpus))
            return false;
    }
    if (architecture)
        dstack_warn(c, task, value, "the CPU's architecture (%.20s) is not checked.", architecture);
    return true;
}

static bool add_gpu_name(struct ctx *c, const struct tree *at, const char *name, json_t *names)
{
    j_push(names, name);
    return (text_only(name, LOWER UPPER DIGITS "-_. ", 60) && json_array_size(names) <= 50)
        || tree_fail(c, at, "resources.gpu needs names such as A100 or A100,H100.");
}

/* nvidia:A100,H100:40GB..:2, in any order. */
static bool read_gpu_text(struct ctx *c, const struct tree *value, struct dstack_resources *resources)
{
    for (char **part = text_split(c, without_spaces(c, value->text), ':'); *part; part++) {
        bool is_size = strpbrk(*part, LOWER UPPER), is_repeat;

        if (text_has_word(VENDORS, text_lower(c, *part))) {
            is_repeat = resources->gpu_vendor;
            resources->gpu_vendor = text_lower(c, *part);
        } else if (isalpha((unsigned char)**part)) {
            is_repeat = json_array_size(resources->gpu_names);
            for (char **name = text_split(c, *part, ','); *name; name++)
                if (!add_gpu_name(c, value, *name, resources->gpu_names))
                    return false;
        } else {
            struct dstack_range *range = is_size ? &resources->gpu_memory : &resources->gpus;

            is_repeat = range->is_given;
            if (!read_range_text(c, value, is_size ? "the memory in resources.gpu" : "the count in resources.gpu",
                                 *part, is_size ? MEBIBYTES : WHOLE, range))
                return false;
        }
        if (is_repeat)
            return tree_fail(c, value, "resources.gpu has %.40s as well as another part of that kind.", *part);
    }
    return true;
}

static bool read_gpu(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    const struct tree *names = tree_get(value, "name"), *vendor = tree_get(value, "vendor");
    struct dstack_resources *resources = &task->resources;

    resources->gpus = (struct dstack_range){1, INT64_MAX};
    if (value->kind != TREE_MAP)
        return read_gpu_text(c, value, resources);
    if (!tree_has_only(c, value, "resources.gpu", "name count memory total_memory vendor compute_capability"))
        return false;
    if (names && names->kind != TREE_LIST && !add_gpu_name(c, names, names->text, resources->gpu_names))
        return false;
    for (const struct tree *name = names ? names->first : NULL; name; name = name->next)
        if (!add_gpu_name(c, name, name->text, resources->gpu_names))
            return false;
    resources->gpu_vendor = vendor ? text_lower(c, vendor->text) : NULL;
    if (vendor && !text_has_word(VENDORS, resources->gpu_vendor))
        return tree_fail(c, vendor, "vendor must be nvidia, amd, google, intel or tenstorrent.");
    if (tree_get(value, "compute_capability"))
        dstack_warn(c, task, tree_get(value, "compute_capability"), "compute_capability is not checked.");
    return read_range(c, tree_get(value, "count"), "resources.gpu.count", WHOLE, &resources->gpus)
        && read_range(c, tree_get(value, "memory"), "resources.gpu.memory", MEBIBYTES, &resources->gpu_memory)
        && read_range(c, tree_get(value, "total_memory"), "resources.gpu.total_memory", MEBIBYTES,
                      &resources->total_gpu_memory);
}

bool dstack_read_resources(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    const struct tree *cpu = tree_get(value, "cpu"), *gpu = tree_get(value, "gpu"), *disk = tree_get(value, "disk");
    const struct tree *shared = tree_get(value, "shm_size");
    struct dstack_resources *resources = &task->resources;

    if (value->kind != TREE_MAP)
        return tree_fail(c, value, "resources must be a map, with keys such as gpu, cpu and memory.");
    if (!tree_has_only(c, value, "resources", "gpu cpu memory shm_size disk"))
        return false;
    for (const struct tree *member = value->first; member; member = member->next)
        j_set(task->lines, text_format(c, "resources.%s", member->key), member->line);
    if (disk)
        dstack_warn(c, task, disk, "resources.disk is ignored: your files count against your storage quota.");
    if (shared && !to_amount(c, without_spaces(c, shared->text), MEBIBYTES, &resources->shared_memory))
        return tree_fail(c, shared, "resources.shm_size must be a size in MB, GB or TB.");
    return (!cpu || read_cpu(c, cpu, task)) && (!gpu || read_gpu(c, gpu, task))
        && read_range(c, tree_get(value, "memory"), "resources.memory", MEBIBYTES, &resources->memory);
}

bool dstack_read_count(struct ctx *c, const struct tree *value, struct dstack_range *range)
{
    return read_range(c, value, value->key, WHOLE, range);
}
