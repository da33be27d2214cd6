#include "server/features/node_checks/verdicts.h"

#include "server/features/node_checks/readers.h"

enum {
    PINGS = 5,
    HOT_CELSIUS = 85,
    NOT_FOUND_STATUS = 127,
    TIMEOUT_STATUS = 124,
    KILLED_STATUS = 137,
    MAX_OUTPUT_BYTES = 8000
};

PRINTF(4) static void conclude(struct ctx *c, json_t *result, const char *state, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    j_set(result, "state", state);
    j_set(result, "summary", text_vformat(c, format, arguments));
    va_end(arguments);
}

static void judge_gpus(struct ctx *c, json_t *result, int64_t expected)
{
    json_t *gpus = nvidia_smi_read(c, j_text(result, "output")), *problems = j_array(c), *gpu;
    const json_t *first = json_array_get(gpus, 0);
    size_t i;

    j_set(result, "rows", gpus);
    if ((int64_t)json_array_size(gpus) < expected)
        j_push(problems, text_format(c, "It shows %zu of the %" PRId64 " GPUs that Slurm expects.",
                                     json_array_size(gpus), expected));
    json_array_foreach (gpus, i, gpu) {
        if (j_bool(gpu, "has_error"))
            j_push(problems, text_format(c, "GPU %" PRId64 " reports an error.", j_int(gpu, "index")));
        if (j_int(gpu, "ecc_errors"))
            j_push(problems, text_format(c, "GPU %" PRId64 " has uncorrected memory errors (%" PRId64 ").",
                                         j_int(gpu, "index"), j_int(gpu, "ecc_errors")));
        if (j_int(gpu, "celsius") >= HOT_CELSIUS)
            j_push(problems, text_format(c, "GPU %" PRId64 " is at %" PRId64 " °C while idle.", j_int(gpu, "index"),
                                         j_int(gpu, "celsius")));
    }
    if (json_array_size(problems))
        conclude(c, result, "failed", "%s", j_join(c, problems, " "));
    else
        conclude(c, result, "passed", "%zu × %.60s, driver %.20s", json_array_size(gpus),
                 or_empty(j_text(first, "name")), or_empty(j_text(first, "driver")));
}

static void judge_pings(struct ctx *c, json_t *result)
{
    int64_t count = rping_read(j_text(result, "output"));

    if (count >= PINGS)
        conclude(c, result, "passed", "Every ping came back.");
    else
        conclude(c, result, "failed", "%" PRId64 " of %d pings came back.", count, PINGS);
}

static void judge_all_reduce(struct ctx *c, json_t *result, bool is_across_nodes)
{
    const char *output = j_text(result, "output"), *average = strstr(output, "Avg bus bandwidth");
    json_t *table = json_array_get(nccl_read(c, output), 0);

    if (is_across_nodes && average && strstr(average + 1, "Avg bus bandwidth")) {
        conclude(c, result, "skipped", "Each node ran alone. Build nccl-tests with MPI=1, and check the setting mpi.");
    } else if (!j_bool(table, "is_whole")) {
        conclude(c, result, "failed", "It printed no whole table.");
    } else if (j_int(table, "wrong_values")) {
        conclude(c, result, "failed", "The sums were wrong in %" PRId64 " places.", j_int(table, "wrong_values"));
    } else {
        j_set(result, "peak_gbps", j_get(table, "peak_gbps"));
        j_set(result, "average_gbps", j_get(table, "average_gbps"));
        j_set(result, "rows", j_get(table, "sizes"));
        conclude(c, result, "passed", "The sums were right.");
    }
}

static json_t *judge(struct ctx *c, const json_t *section, int64_t expected_gpus)
{
    const char *test = j_text(section, "test"), *output = j_text(section, "output");
    const char *program = text_equal(test, "gpus") ? "nvidia-smi"
                        : text_equal(test, "rdma") ? "rping"
                                                   : "all_reduce_perf";
    size_t size = strlen(output), cut = size > MAX_OUTPUT_BYTES ? size - MAX_OUTPUT_BYTES : 0;
    json_t *result = OBJECT(c, {"test", J(test)}, {"output", J(output + cut)}, {"rows", J(j_array(c))});
    int64_t status = j_int(section, "status");

    if (text_equal(test, "gpus"))
        judge_gpus(c, result, expected_gpus);
    else if (text_equal(test, "rdma"))
        judge_pings(c, result);
    else
        judge_all_reduce(c, result, !text_equal(test, "nccl_node"));

    /* What the output shows says more than a status does. */
    bool is_explained = text_equal(j_text(result, "state"), "failed")
                     && (json_array_size(j_get(result, "rows")) || strstr(output, "Avg bus bandwidth"));
    if (!status || is_explained)
        return result;
    json_object_del(result, "peak_gbps");
    json_object_del(result, "average_gbps");
    if (status == NOT_FOUND_STATUS && !strstr(output, "shared libraries"))
        conclude(c, result, "skipped", "%s is not installed, or is not on the PATH of the job.", program);
    else if (status == TIMEOUT_STATUS)
        conclude(c, result, "failed", "%s did not end in time.", program);
    else if (status == KILLED_STATUS)
        conclude(c, result, "failed", "%s was killed: it hung, or ran out of memory.", program);
    else if (strstr(output, "Cannot create context for mpi/") || strstr(output, "Invalid MPI type"))
        conclude(c, result, "skipped", "Slurm cannot use this kind of MPI. Check the setting mpi.");
    else
        conclude(c, result, "failed", "%s ended with status %" PRId64 ".", program, status);
    return result;
}

static const char *node_at(const json_t *section, size_t index)
{
    return json_string_value(json_array_get(j_get(section, "nodes"), index));
}

static bool has_passed(const json_t *result)
{
    return text_equal(j_text(result, "state"), "passed");
}

static bool works_with_someone(const json_t *sides, const char *test, const char *node)
{
    json_t *side;
    size_t i;

    json_array_foreach (sides, i, side)
        if (has_passed(side) && text_equal(j_text(side, "test"), test) && text_equal(j_text(side, "node"), node))
            return true;
    return false;
}

/* Which of a node's pairs speaks for it: one that failed although the partner works with another node, or else its
 * fastest. A failure with a partner who works with nobody is the partner's. */
static double weight_of(const json_t *sides, const json_t *side)
{
    if (has_passed(side))
        return 1 + json_number_value(j_get(side, "peak_gbps"));
    if (!text_equal(j_text(side, "state"), "failed"))
        return -1;
    return works_with_someone(sides, j_text(side, "test"), j_text(side, "partner")) ? 1e18 : 0;
}

static void add_sides(struct ctx *c, const json_t *section, const json_t *gpus, json_t *sides)
{
    const char *test = j_text(section, "test");
    bool is_all = text_equal(test, "nccl_all");
    size_t count = text_has_word("rdma nccl_pair", test) ? 2 : 1;

    for (size_t i = 0; i < count; i++)
        if (!node_at(section, i) || !json_object_get(gpus, node_at(section, i)))
            return;

    json_t *result = judge(c, section, j_int(json_object_get(gpus, node_at(section, 0)), "count"));
    for (size_t i = 0; i < count; i++) {
        const json_t *own = json_object_get(gpus, node_at(section, i));
        json_t *side = j_own(c, json_copy(result));

        j_set(side, "node", is_all ? "" : node_at(section, i));
        j_set(side, "partner", count == 2 ? node_at(section, 1 - i) : NULL);
        j_set(side, "kind", text_format(c, "%s:%" PRId64, or_empty(j_text(own, "type")), j_int(own, "count")));
        j_push(sides, side);
    }
}

json_t *verdicts_of(struct ctx *c, const json_t *sections, const json_t *gpus)
{
    json_t *sides = j_array(c), *chosen = j_object(c), *results = j_array(c), *each;
    const char *key;
    size_t i;

    json_array_foreach (sections, i, each)
        if (text_has_word("gpus rdma nccl_node nccl_pair nccl_all", j_text(each, "test")))
            add_sides(c, each, gpus, sides);
    json_array_foreach (sides, i, each) {
        const json_t *rival =
            json_object_get(chosen, key = text_format(c, "%s %s", j_text(each, "node"), j_text(each, "test")));

        if (!rival || weight_of(sides, each) > weight_of(sides, rival))
            j_set(chosen, key, each);
    }
    json_object_foreach (chosen, key, each)
        j_push(results, each);
    return results;
}

double peer_median(const json_t *peaks, size_t own)
{
    /* Of two in the middle, the higher: nodes are far more often too slow than too fast. */
    size_t middle = (json_array_size(peaks) - 1) / 2;

    return json_number_value(json_array_get(peaks, middle + (middle >= own)));
}
