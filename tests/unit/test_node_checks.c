#include "unit.h"

#include "server/features/node_checks/readers.h"
#include "server/features/node_checks/verdicts.h"

#define HEAD "#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong\n"
#define PINGS                                                                                                          \
    "ping data: rdma-ping-0: A\nping data: rdma-ping-1: B\nping data: rdma-ping-2: C\nping data: rdma-ping-3: D\n"     \
    "ping data: rdma-ping-4: E\n"
#define TABLE(bus) HEAD "1024 256 float sum -1 9.5 1.0 " #bus " 0 9.5 1.0 1.0 0\n# Avg bus bandwidth : 5\n"

static void assert_table(const json_t *table, double peak, double average, size_t sizes)
{
    assert_float_equal(json_number_value(j_get(table, "peak_gbps")), peak, 0.001);
    assert_float_equal(json_number_value(j_get(table, "average_gbps")), average, 0.001);
    assert_int_equal(json_array_size(j_get(table, "sizes")), sizes);
}

static void test_every_table_is_read_whatever_surrounds_it(void **state)
{
    json_t *tables =
        nccl_read(c, "some words 1 2 3\r\n" HEAD "#   (B) (elements) (us) (GB/s)\r\n"
                     "  1048576  262144  float  sum  -1  50.0  20.00  30.00  0  40.0  25.00  40.00  0\r\n"
                     "gpu1:7:7 [0] NCCL INFO comm 0x1 rank 0 nranks 16 cudaDev 0 busId 1 - Init COMPLETE\r\n"
                     "0:  2097152  524288  float  sum  -1  1.2e+07  40.00  70.00  N/A  50.0  40.00  60.00  N/A\r\n"
                     "# Out of bounds values : 0 OK\r\n# Avg bus bandwidth    : 12.5 \r\n" HEAD
                     "8 2 float sum 15.0 1.00 2.00 2e-07 15.0 1.00 4.00 2e-07\n" HEAD
                     "8 2 half sum -1 15 1.00 6.00 3 1 2 3 4 15 1.00 8.00 0 1 2 3 4\n"
                     "16 4 half sum -1 15 1.00 99.00 0 15");

    assert_int_equal(json_array_size(tables), 3);
    assert_table(json_array_get(tables, 0), 70, 12.5, 2);
    assert_table(json_array_get(tables, 1), 4, 3, 1);
    assert_table(json_array_get(tables, 2), 8, 7, 1);
    assert_true(j_bool(json_array_get(tables, 0), "is_whole"));
    assert_false(j_bool(json_array_get(tables, 1), "is_whole"));
    assert_int_equal(j_int(json_array_get(tables, 1), "wrong_values"), 0);
    assert_int_equal(j_int(json_array_get(tables, 2), "wrong_values"), 3);
    assert_int_equal(json_array_size(nccl_read(c, "8 2 float sum -1 1 nan inf 0 1 nan inf 0")), 0);
}

/* The results for the nodes a, b and c, which have two GPUs each. */
static void assert_verdicts(const char *log, const char *key, const char *expected)
{
    json_t *own = OBJECT(c, {"type", J("a100")}, {"count", J(2)}), *found = j_array(c), *result;
    json_t *gpus = OBJECT(c, {"a", J(own)}, {"b", J(own)}, {"c", J(own)});
    bool is_whole;
    json_t *results = verdicts_of(c, check_log_read(c, log, &is_whole), gpus);
    size_t i;

    json_array_foreach (results, i, result)
        j_push(found, text_format(c, "%s: %s", j_text(result, "node"),
                                  j_text(result, key) ? j_text(result, key) : j_dump(c, j_get(result, key))));
    assert_string_equal(j_join(c, found, "; "), expected);
}

static void test_gpus_that_are_missing_hot_or_faulty_fail(void **state)
{
    assert_verdicts("=== gpus a 0\n0, Sample GPU, 1.2, 81920, 30, 0\n1, Sample GPU, 1.2, 81920, 31, [N/A]\n"
                    "=== gpus b 15\nUnable to determine the device handle\n0, Sample GPU, 1.2, 81920, 90, 2\n"
                    "=== gpus c 9\nNo driver\n=== gpus stranger 0\n",
                    "summary",
                    "a: 2 × Sample GPU, driver 1.2; b: It shows 1 of the 2 GPUs that Slurm expects. GPU 0 has "
                    "uncorrected memory errors (2). GPU 0 is at 90 °C while idle.; c: nvidia-smi ended with status 9.");
    assert_verdicts("=== gpus a 127\n=== gpus b 124\n=== gpus c 0\n0, G, 1, 1, 1, 0\n1, G, 1, [Unknown Error], 1, 0\n",
                    "state", "a: skipped; b: failed; c: failed");
}

static void test_a_bad_node_is_told_from_its_partners(void **state)
{
    assert_verdicts("=== rdma a,b 255\n=== rdma b,c 0\n=== rdma c,a 0\n" PINGS, "state",
                    "a: passed; b: failed; c: passed");
    assert_verdicts("=== rdma a,b 255\n=== rdma b,c 0\n" PINGS "=== rdma c,a 0\n" PINGS, "state",
                    "a: failed; b: failed; c: passed");
    assert_verdicts(
        "=== nccl_pair a,b 0\n" TABLE(10) "=== nccl_pair b,c 0\n" TABLE(11) "=== nccl_pair c,a 0\n" TABLE(90),
        "peak_gbps", "a: 90.0; b: 11.0; c: 90.0");
}

static void test_an_all_reduce_that_proves_nothing_does_not_pass(void **state)
{
    assert_verdicts("=== nccl_pair a,b 0\n" TABLE(200) TABLE(200), "state", "a: skipped; b: skipped");
    assert_verdicts("=== nccl_node a 0\n" HEAD "=== nccl_node b 1\n" HEAD
                    "8 2 float sum -1 1 1 1 4 1 1 1 0\n# Avg bus bandwidth : 1\n",
                    "summary", "a: It printed no whole table.; b: The sums were wrong in 4 places.");
}

static void test_a_node_is_compared_with_the_others_only(void **state)
{
    json_t *peaks;

    assert_true(j_parse(c, bytes_of("[10, 90]"), &peaks));
    assert_float_equal(peer_median(peaks, 0), 90, 0);
    assert_float_equal(peer_median(peaks, 1), 10, 0);
    assert_true(j_parse(c, bytes_of("[10, 11, 90, 91]"), &peaks));
    assert_float_equal(peer_median(peaks, 1), 90, 0);
}

RUN_TESTS(TEST(test_every_table_is_read_whatever_surrounds_it), TEST(test_gpus_that_are_missing_hot_or_faulty_fail),
          TEST(test_a_bad_node_is_told_from_its_partners), TEST(test_an_all_reduce_that_proves_nothing_does_not_pass),
          TEST(test_a_node_is_compared_with_the_others_only))
