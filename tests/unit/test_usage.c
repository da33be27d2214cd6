#include "unit.h"

#include "base/clock.h"
#include "server/core/mirror/measures.h"
#include "server/core/mirror/samples.h"
#include "server/core/mirror/settings.h"
#include "server/core/mirror/store.h"
#include "server/features/usage/idle.h"

/* JSON, written with ' for ". */
static json_t *json(const char *text)
{
    char *copy = text_copy(c, text);
    json_t *value;

    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    assert_true(j_parse(c, bytes_of(copy), &value));
    return value;
}

#define assert_query(sql, expected)                                                                                    \
    do {                                                                                                               \
        const char *found = NULL;                                                                                      \
        assert_true(db_one(c, sql, IN(), OUT(&found)));                                                                \
        assert_string_equal(or_empty(found), expected);                                                                \
    } while (0)

static void open_mirror(void)
{
    usage_config.idle_seconds = 120;
    mirror_config = (struct mirror_config){.sums_kept_seconds = 100 * DAY, .prometheus.interval_seconds = 60};
    assert_true(db_open(c, ":memory:", true) && db_migrate(c, ":memory:", db_mirror_migrations, false));
}

static const char *types_of(const char *tres, const char *detail)
{
    struct tres read = tres_from_text(c, tres);

    tres_learn_types(c, &read, detail);
    return read.gpu_types;
}

static void gpu_types_add_up_to_the_gpus(void **state)
{
    assert_true(json_equal(json(types_of("gres/gpu=4,gres/gpu:a100=4,gres/gpumem=0", "")), json("[['a100',4]]")));
    assert_true(json_equal(json(types_of("gres/gpu:a100=2,gres/gpu=3", "")), json("[['a100',2],['',1]]")));
    assert_true(json_equal(json(types_of("gres/gpu=4", "gpu:a100:3(IDX:0,5-6),gpu:h100:1(IDX:2)")),
                           json("[['a100',3],['h100',1]]")));
    assert_string_equal(types_of("gres/gpu=2", "gpu:2(IDX:0-1)"), "");
    assert_true(json_equal(tres_gpu_indexes(c, "nic:1(IDX:4),gpu:a100:3(IDX:0,5-6),gpu:h100:1(IDX:9),gpu:0(IDX:N/A)"),
                           json("[0,5,6,9]")));
}

static void measure(int id, const char *partition, int percent, int memory, int step_end)
{
    json_t *item = json(text_format(
        c,
        "{'job_id':%d,'partition':'%s','nodes':'gpu1','state':{'current':['COMPLETED']},'time':{'start':100,'end':200},"
        "'tres':{'allocated':[{'type':'gres','name':'gpu','count':2}]},'steps':[{'time':{'end':%d},'tres':{'requested':"
        "{'total':[{'type':'gres','name':'gpuutil','count':%d},{'type':'gres','name':'gpumem','count':%d}]}}}]}",
        id, partition, step_end, percent, memory));
    struct slurm_job job = slurm_job_from_accounting(c, item);

    assert_true(mirror_store(c, &job, 0, false) && measure_store(c, item));
}

static void slurms_0_counts_only_where_it_has_been_seen_to_measure_gpus(void **state)
{
    open_mirror();
    measure(1, "main", 0, 0, 200);
    measure(2, "main", 150, 1000, 200);
    measure(3, "main", 0, 0, 200);
    measure(4, "mig", 0, 0, 200);
    measure(5, "main", 150, 1000, 0); /* its step has not reported */
    assert_query("SELECT json_group_array(gpu_peak_percent) FROM job", "[null,75.0,0.0,null,null]");
    assert_query("SELECT gpu_peak_used * 100.0 / gpu_peak_held FROM efficiency_day WHERE scope = '*'", "37.5");
}

static void read_gpus(int64_t now, const char *devices)
{
    assert_true(gpu_readings_record(c, json(text_format(c, "{'devices':{%s}}", devices)), json("{}"), now));
}

static void a_gpu_is_idle_only_for_as_long_as_it_was_seen_to_be(void **state)
{
    struct slurm_job job = slurm_job_from_controller(
        c, json("{'job_id':1,'job_state':'RUNNING','nodes':'gpu[1-2]','start_time':1000,'tres_alloc_str':'gres/gpu=2',"
                "'gres_detail':['gpu:1(IDX:3)','gpu:1(IDX:0)']}"));

    open_mirror();
    assert_true(mirror_store(c, &job, 1, false));
    read_gpus(1010, "'gpu1/3':100,'gpu2/0':100"); /* still the last job's */
    read_gpus(1060, "'gpu1/3':0,'gpu2/0':0,'gpu1/0':100");
    read_gpus(1120, "'gpu1/3':0,'gpu2/0':80");
    read_gpus(1180, "'gpu1/3':1,'gpu2/0':0");
    assert_query("SELECT json_group_array(idle_since) FROM gpu_reading", "[1060,1180]");
    assert_query("SELECT gpu_percent FROM job", "13.5");
    read_gpus(1240, "'gpu2/0':0");
    read_gpus(1300, "'gpu1/3':0,'gpu2/0':0");
    assert_query("SELECT json_group_array(idle_since) FROM gpu_reading", "[1300,1180]");
    read_gpus(5000, "'gpu1/3':0,'gpu2/0':0");
    assert_query("SELECT json_group_array(idle_since) FROM gpu_reading", "[5000,5000]");
}

static void samples_are_summed_and_stop_while_slurm_is_away(void **state)
{
    open_mirror();
    assert_true(db_run(
        c, "INSERT INTO node VALUES ('a', :json), ('b', :value2)",
        IN(NAMED(json, j_dump(c, json("{'is_available':true,'cpus':8,'cpus_used':2,'gpus':[{'total':8,'used':3}]}"))),
           NAMED(value2,
                 j_dump(c, json("{'is_available':false,'cpus':8,'cpus_used':0,'gpus':[{'total':4,'used':1}]}"))))));
    assert_true(load_sample(c) && db_run(c, "UPDATE contact SET error = NULL", IN()) && load_sample(c)
                && load_sample(c));
    assert_query("SELECT json_array(sum(samples), sum(gpus), sum(gpus_used), sum(gpus_unavailable), sum(cpus_used))"
                 " FROM cluster_load",
                 "[2,24,8,6,4]");
}

static void old_hours_become_days_and_the_oldest_go(void **state)
{
    open_mirror();
    measure(1, "main", 0, 0, 200); /* in 1970 */
    assert_true(db_run(c,
                       "INSERT INTO cluster_load SELECT (:now / 86400 * 24 - n - 1) * 3600, 1, 8, 4, 0, 0, 0, 0, 0, 0"
                       " FROM number WHERE n < 120 * 24",
                       IN()));
    assert_true(load_roll_up(c) && load_roll_up(c));
    assert_query("SELECT json_array(count(*), sum(samples), sum(gpus_used)) FROM cluster_load", "[905,2400,9600]");
    assert_query("SELECT (SELECT count(*) FROM usage_day) + (SELECT count(*) FROM efficiency_day)", "0");
}

static void a_look_up_mends_a_lost_run_and_does_not_count_a_deleted_one_again(void **state)
{
    struct slurm_job waiting =
        slurm_job_from_controller(c, json("{'job_id':1,'job_state':'PENDING','partition':'a,b'}"));
    struct slurm_job ran = slurm_job_from_accounting(
        c, json("{'job_id':1,'partition':'b','nodes':'gpu1','state':{'current':['PENDING','REQUEUED']},"
                "'time':{'eligible':90,'start':100,'end':200},'tres':{'allocated':[{'type':'cpu','count':1}]}}"));

    open_mirror();
    assert_true(mirror_store(c, &waiting, 1, false) && db_run(c, "UPDATE job SET is_lost = 1", IN())
                && mirror_store_looked_up(c, &ran) && db_run(c, "DELETE FROM job", IN())
                && mirror_store_looked_up(c, &ran));
    assert_query("SELECT json_array(partition, cpu_seconds, starts, wait_seconds) FROM usage_day", "[\"b\",100,1,10]");
}

RUN_TESTS(TEST(a_look_up_mends_a_lost_run_and_does_not_count_a_deleted_one_again), TEST(gpu_types_add_up_to_the_gpus),
          TEST(slurms_0_counts_only_where_it_has_been_seen_to_measure_gpus),
          TEST(a_gpu_is_idle_only_for_as_long_as_it_was_seen_to_be),
          TEST(samples_are_summed_and_stop_while_slurm_is_away), TEST(old_hours_become_days_and_the_oldest_go))
