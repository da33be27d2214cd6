/* dstack says what a machine must have, and Slurm wants exact amounts. This picks them from the site's nodes. */
#include "server/features/submit/dstack/parts.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/param.h>

enum { LEAST_CPUS = 2, LEAST_MEMORY = 8 << 10, CPUS_PER_GPU = 4, MEMORY_PER_GPU = 32 << 10 };

/* One type of GPU on one node. */
struct offer {
    const struct cluster_node *node;
    const char *type;
    int64_t total, memory; /* memory is 0 if it is not known */
    int64_t count;         /* how many the task needs of them */
};

/* How far an offer gets. */
enum verdict { OTHER_VENDOR, OTHER_NAME, OTHER_MEMORY, TOO_FEW, UNCHECKED, FITS };

/* "NVIDIA_A100-SXM4-80GB" is nvidia, a100, sxm4, 80gb. */
static json_t *words_of(struct ctx *c, const char *type)
{
    char *text = text_lower(c, type);

    for (char *at = text; *at; at++)
        *at = isalnum((unsigned char)*at) ? *at : ' ';
    return j_split(c, text, ' ');
}

static const char *word_at(const json_t *words, size_t index)
{
    return or_empty(json_string_value(json_array_get(words, index)));
}

static int64_t number_before(const char *word, const char *suffix)
{
    size_t digits = strspn(word, DIGITS);

    return digits <= 4 && text_equal(word + digits, suffix) ? strtoll(word, NULL, 10) : 0;
}

/* A name is some whole words of the type. A slice of a GPU (a100_1g.10gb) is not that GPU. */
static bool is_named(struct ctx *c, const char *type, const char *name)
{
    const char *wanted = j_join(c, words_of(c, name), "");
    json_t *words = words_of(c, type);

    for (size_t first = 0; first < json_array_size(words); first++) {
        const char *rest = wanted;
        size_t next = first;

        while (*word_at(words, next) && text_starts(rest, word_at(words, next)))
            rest += strlen(word_at(words, next++));
        if (!*rest && next > first && !text_has_word("ada ti", word_at(words, next))
            && !number_before(word_at(words, next), "g"))
            return true;
    }
    return false;
}

static const char *vendor_of(struct ctx *c, const char *type)
{
    json_t *words = words_of(c, type);

    for (size_t i = 0; i < json_array_size(words); i++) {
        const char *word = word_at(words, i);

        if (text_has_word("amd instinct radeon", word) || (text_starts(word, "mi") && isdigit((unsigned char)word[2])))
            return "amd";
        if (text_equal(word, "intel") || text_starts(word, "gaudi"))
            return "intel";
    }
    return "nvidia";
}

static int64_t memory_of(struct ctx *c, const struct dstack_site *site, const char *type)
{
    int64_t memory = j_key_int(site->gpu_memory, text_lower(c, type));
    json_t *words = words_of(c, type);

    for (size_t i = 0; !memory && i < json_array_size(words); i++)
        memory = number_before(word_at(words, i), "gb") << 10;
    return memory;
}

static int64_t least_count(const struct dstack_range *range)
{
    return MAX(range->least, range->most > 0);
}

static enum verdict judge(struct ctx *c, const struct dstack_resources *asked, struct offer *offer)
{
    const struct dstack_range *each = &asked->gpu_memory, *total = &asked->total_gpu_memory;
    bool has_name = !json_array_size(asked->gpu_names) || !*offer->type;

    if (asked->gpu_vendor && *offer->type && !text_equal(asked->gpu_vendor, vendor_of(c, offer->type)))
        return OTHER_VENDOR;
    for (size_t i = 0; !has_name && i < json_array_size(asked->gpu_names); i++)
        has_name = is_named(c, offer->type, word_at(asked->gpu_names, i));
    if (!has_name)
        return OTHER_NAME;
    offer->count = MAX(least_count(&asked->gpus), offer->memory ? howmany(total->least, offer->memory) : 0);
    if (offer->memory
        && ((each->is_given && (offer->memory < each->least || offer->memory > each->most))
            || (total->is_given && (offer->count > asked->gpus.most || offer->count * offer->memory > total->most))))
        return OTHER_MEMORY;
    if (offer->count > offer->total)
        return TOO_FEW;
    return (!offer->memory && (each->is_given || total->is_given))
                || (!*offer->type && (json_array_size(asked->gpu_names) || asked->gpu_vendor))
             ? UNCHECKED
             : FITS;
}

/* The default partition is written as "". NULL if the node is in no partition that the task may use. */
static const char *partition_of(const struct cluster_node *node, const struct dstack_site *site, const char *chosen)
{
    const struct cluster_partition *usual = default_partition(site->partitions);

    if (*chosen)
        return j_includes(node->partitions, chosen) ? chosen : NULL;
    if (usual && j_includes(node->partitions, usual->name))
        return "";
    return json_string_value(json_array_get(node->partitions, 0));
}

static bool refuse(struct ctx *c, const struct dstack_task *task, enum verdict verdict, const struct offer *nearest,
                   const json_t *kinds)
{
    const char *key = dstack_cite(c, task, "resources.gpu"), *here = j_join(c, kinds, ", ");

    if (!nearest->node)
        return fail(c, E_INVALID, "%s asks for GPUs, but no node that the task could use has any.", key);
    if (verdict == TOO_FEW)
        return fail(c, E_INVALID, "%s needs %" PRId64 " GPUs on each node, but no node has more than %" PRId64 " such.",
                    key, nearest->count, nearest->total);
    if (verdict == OTHER_MEMORY)
        return fail(c, E_INVALID, "%s asks for an amount of GPU memory that does not fit the GPUs here: %s.", key,
                    here);
    return fail(c, E_INVALID, "%s asks for %s, but the GPUs here are: %s.", key,
                verdict == OTHER_NAME ? j_join(c, task->resources.gpu_names, " or ") : task->resources.gpu_vendor,
                here);
}

/* Counts the node if it also has the CPUs and the memory, and gives how many such there are so far. */
static int64_t tally(struct ctx *c, json_t *tallies, const struct dstack_resources *asked, const struct offer *offer,
                     const char *partition)
{
    const char *key = text_format(c, "%s %s", partition, offer->type);
    int64_t count = j_key_int(tallies, key);

    if (offer->node->cpus < asked->cpus.least || offer->node->memory_bytes >> 20 < asked->memory.least)
        return 0;
    j_set(tallies, key, count + 1);
    return count + 1;
}

static bool choose_gpus(struct ctx *c, struct dstack_task *task, const struct dstack_site *site,
                        struct dstack_choice *choice, struct offer *best)
{
    const struct dstack_resources *asked = &task->resources;
    json_t *kinds = j_array(c), *tallies = j_object(c);
    int best_rank = 0;
    enum verdict best_verdict = OTHER_VENDOR;
    const char *best_partition = "";
    EACH (node, site->nodes) {
        const char *partition = partition_of(node, site, choice->partition);

        if (!partition)
            continue;
        EACH (gpus, node->gpus) {
            struct ctx step = ctx_child(c);
            const char *type = gpus->type;
            struct offer offer = {node, type, gpus->total, memory_of(&step, site, type)};
            enum verdict verdict = judge(&step, asked, &offer);
            const char *kind =
                offer.memory ? text_format(&step, "%s (%" PRId64 " GB)", type, offer.memory >> 10) : type;

            if (!j_includes(kinds, kind))
                j_push(kinds, kind);

            /* A type that has enough nodes comes first, then the better verdict, then the default partition. */
            bool has_enough = verdict >= UNCHECKED && tally(&step, tallies, asked, &offer, partition) >= task->nodes;
            int rank = has_enough * 100 + (int)verdict * 2 + (verdict >= UNCHECKED && !*partition);
            ctx_close(&step);
            if (!best->node || rank > best_rank
                || (rank == best_rank && verdict == TOO_FEW && offer.total > best->total))
                *best = offer, best_rank = rank, best_verdict = verdict, best_partition = partition;
        }
    }
    if (best_verdict < UNCHECKED)
        return refuse(c, task, best_verdict, best, kinds);
    if (best_verdict == UNCHECKED)
        j_push(task->warnings, text_format(c, "%s could not be checked in full: Slurm does not say %s.",
                                           dstack_cite(c, task, "resources.gpu"),
                                           *best->type ? text_format(c, "how much memory its %s GPUs have", best->type)
                                                       : "what kind its GPUs are"));

    bool is_choosy = json_array_size(asked->gpu_names) || asked->gpu_vendor || asked->gpu_memory.is_given
                  || asked->total_gpu_memory.is_given;
    *choice = (struct dstack_choice){best_partition, is_choosy ? best->type : "", best->count};
    return true;
}

static const char *choose_partition(struct ctx *c, struct dstack_task *task, const struct dstack_site *site)
{
    EACH (partition, site->partitions)
        if (j_includes(task->fleets, partition->name))
            return partition->name;
    if (json_array_size(task->fleets))
        j_push(task->warnings,
               text_format(c, "%s is ignored: it names no partition of this cluster.", dstack_cite(c, task, "fleets")));
    return "";
}

/* The low end of the range; or if it has none, `usual` as far as the range allows. */
static int64_t amount_in(const struct dstack_range *range, int64_t usual)
{
    return MAX(range->least ? range->least : range->is_given ? MIN(usual, range->most) : usual, 1);
}

bool dstack_choose(struct ctx *c, struct dstack_task *task, const struct dstack_site *site,
                   struct dstack_choice *choice)
{
    const struct dstack_resources *asked = &task->resources;
    int64_t cpus = LEAST_CPUS, memory = LEAST_MEMORY + asked->shared_memory;
    /* 0.. is dstack's way of saying that no GPU is needed. */
    bool wants_gpus = asked->gpus.least > 0 || (asked->gpus.most > 0 && asked->gpus.most < INT64_MAX)
                   || asked->total_gpu_memory.least > 0;
    struct offer offer = {0};

    *choice = (struct dstack_choice){choose_partition(c, task, site), ""};
    if (wants_gpus) {
        if (!choose_gpus(c, task, site, choice, &offer))
            return false;
        cpus = MIN(CPUS_PER_GPU * offer.count, offer.node->cpus * offer.count / MAX(offer.total, 1));
        memory = MIN(MEMORY_PER_GPU * offer.count + asked->shared_memory,
                     (offer.node->memory_bytes >> 20) * offer.count / MAX(offer.total, 1));
    }
    choice->cpus = amount_in(&asked->cpus, cpus);
    choice->memory = amount_in(&asked->memory, memory);
    if (asked->shared_memory > choice->memory)
        j_push(task->warnings, text_format(c, "%s is more than the job's memory, which shared memory counts against.",
                                           dstack_cite(c, task, "resources.shm_size")));
    return true;
}

const char *dstack_memory(struct ctx *c, const struct dstack_choice *choice)
{
    bool is_gib = choice->memory % 1024 == 0;

    return text_format(c, "%" PRId64 "%s", is_gib ? choice->memory >> 10 : choice->memory, is_gib ? "G" : "M");
}
