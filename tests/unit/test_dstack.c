#include "unit.h"

#include "server/core/mirror/nodes.h"
#include "server/features/submit/dstack/dstack.h"
#include "server/features/submit/dstack/tree.h"
#include "server/features/submit/submit.h"
#include "slurm/sbatch.h"

#define TASK "type: task\ncommands: [date]\n"
#define NODE(partition, type, count)                                                                                   \
    "{\"cpus\": 64, \"memory_bytes\": 549755813888, \"partitions\": [\"" partition "\"],"                              \
    " \"gpus\": [{\"type\": \"" type "\", \"total\": " #count "}]}"
#define BIG NODE("big", "nvidia_h100_80gb_hbm3", 4)
#define SLICES NODE("main", "a100_1g.10gb", 56)
#define A100 NODE("main", "a100", 8)
#define ADA NODE("main", "rtx_6000_ada", 4)

static struct dstack_task task;
static const char *script;
static struct app_order order;

static bool translate_with(const char *containers, const char *yaml)
{
    static const char nodes[] = "[" BIG "," BIG "," SLICES "," A100 "," ADA "]";
    struct dstack_site site = {.gpu_memory = OBJECT(c, {"a100", J(40 << 10)}),
                               .containers = containers,
                               .folders = OBJECT(c, {"corpus", J("/data/corpus")})};

    json_t *items;

    assert_true(j_parse(c, bytes_of(nodes), &items));
    site.nodes = cluster_nodes_of(c, items);
    assert_true(j_parse(c, bytes_of("[{\"name\": \"big\"}, {\"name\": \"main\", \"is_default\": true}]"), &items));
    site.partitions = cluster_partitions_of(c, items);
    return dstack_read(c, yaml, &task)
        && (task.type == DSTACK_TASK ? dstack_script(c, &task, &site, &script) : dstack_app(c, &task, &site, &order));
}

static bool translate(const char *yaml)
{
    return translate_with("none", yaml);
}

static void assert_holds(const char *text, const char *part)
{
    if (!strstr(text, part))
        assert_string_equal(text, part);
}

/* The script's options, as sbatch reads them. */
static void assert_asks(const char *keys, const char *expected)
{
    static const char *const options[] = {"partition", "nodes", "gpus-per-node", "cpus-per-task", "mem", "time"};
    json_t *found = j_array(c);
    struct sbatch_job job = {0};

    if (!translate(text_format(c, TASK "%s\n", keys)) || !sbatch_read(c, script, &job))
        assert_string_equal(c->error.message, keys);
    for (size_t i = 0; i < COUNT(options); i++) {
        const json_t *value = j_get(job.options, options[i]);

        j_push(found, !value ? "-" : json_is_string(value) ? json_string_value(value) : j_dump(c, value));
    }
    assert_string_equal(j_join(c, found, " "), expected);
}

static void test_each_spelling_of_resources_gives_slurm_the_same_amounts(void **state)
{
    assert_asks("", "- 1 - 2 8192 -");
    assert_asks("nodes: 3\nresources: {gpu: 'A100:8'}", "- 3 a100:8 32 262144 -");
    assert_asks("resources: {gpu: {name: a100, count: 2..4, memory: 40GB}}", "- 1 a100:2 8 65536 -");
    assert_asks("resources: {gpu: 'nvidia:2:V100,A100:24GB..', cpu: 6.., memory: 1.5GB..2GB}", "- 1 a100:2 6 1536 -");
    assert_asks("resources: {gpu: 2, cpu: 'x86:3', memory: 512 mb}", "- 1 2 3 512 -");
    assert_asks("resources: {gpu: 80GB}", "big 1 nvidia_h100_80gb_hbm3:1 4 32768 -");
    assert_asks("resources: {gpu: {name: [H100], total_memory: 200GB..}}", "big 1 nvidia_h100_80gb_hbm3:3 12 98304 -");
    assert_asks("resources: {gpu: RTX6000Ada, shm_size: 24GB}", "- 1 rtx_6000_ada:1 4 57344 -");
    assert_asks("resources: {gpu: 0, cpu: {min: 5}, memory: ..4}", "- 1 - 5 4096 -");
    assert_asks("resources: {gpu: 0.., cpu: {count: {min: 7, max: 9}}}\nfleets: [big]", "big 1 - 7 8192 -");
    assert_asks("resources: {gpu: 'H100,A100'}", "- 1 a100:1 4 32768 -");
    assert_asks("nodes: 2\nresources: {gpu: 'H100,A100'}", "big 2 nvidia_h100_80gb_hbm3:1 4 32768 -");
    assert_asks("max_duration: 90", "- 1 - 2 8192 2");
    assert_asks("max_duration: 2d", "- 1 - 2 8192 2880");
    assert_asks("max_duration: off", "- 1 - 2 8192 -");
    assert_asks("tags: &usual {cpu: 3, memory: 2}\nresources: {<<: *usual, cpu: 4}", "- 1 - 4 2048 -");
}

static void test_what_cannot_be_honoured_is_refused_with_its_key_and_line(void **state)
{
    static const char *const cases[][2] = {
        {"volumes: [a:/b]", "Line 3: volumes names a, but you have no shared folder of that name. Yours are: corpus."},
        {"volumes: [corpus:data]", "with a full path"},
        {"volumes: [corpus:/a, /b:/a/]", "is also the path of corpus"},
        {"volumes: [{name: corpus, path: /a, size: 1}]", "a volume has no key size"},
        {"files: ['ab:/']", "the whole of /"},
        {"files: ['a:b:c']", "cannot be a path in the job"},
        {"files: ['a:~bob/b']", "another user's ~"},
        {"files: [{local_path: a}]", "where it goes"},
        {"files: a", "files must be a list"},
        {"repos: [a, b]", "a list of one"},
        {"repos: [{url: 'https://example.org/a', local_path: a}]", "either local_path or url"},
        {"repos: [{url: 'https://example.org/a', hash: --force}]", "hash must be"},
        {"retry: {on_events: [crash]}", "each of on_events"},
        {"retry: {on_events: []}", "on_events must be a list"},
        {"retry: 3", "retry must be"},
        {"groups: [{commands: [id]}]", "Line 2: commands cannot stand beside groups"},
        {"port: 80", "a dstack task has no key port"},
        {"privileged: true", "Line 3: privileged is not supported"},
        {"node: 2", "Line 3: a dstack task has no key node"},
        {"nodes: 2..4", "Line 3: nodes must be a whole number"},
        {"nodes: 1\nnodes: 2", "Line 4: nodes is given twice"},
        {"name: \"a\\n#SBATCH -N9\"", "Line 3: name may have only"},
        {"max_duration: 1h30m", "Line 3: max_duration must be"},
        {"ports: [70000]", "Line 3: each of ports"},
        {"image: ubuntu", "Line 3: image needs Apptainer or Pyxis"},
        {"env: [A=1, A]", "Line 3: env gives A twice"},
        {"env: [SLURM_EXPORT_ENV]", "cannot be left open"},
        {"env: ['$(id)=1']", "Line 3: each entry of env"},
        {"resources:\n  gpus: 2", "Line 4: resources has no key gpus"},
        {"resources:\n  memory: 64GiB", "Line 4: resources.memory must be a size"},
        {"resources:\n  cpu: 8..2", "goes downwards"},
        {"resources:\n  gpu: A10", "Line 4: resources.gpu asks for A10, but the GPUs here are: nvidia_h100"},
        {"resources:\n  gpu: RTX6000", "asks for RTX6000"},
        {"resources:\n  gpu: A100:80GB", "a100 (40 GB)"},
        {"resources:\n  gpu: A100:9", "needs 9 GPUs on each node, but no node has more than 8"},
        {"resources:\n  gpu: amd", "asks for amd"},
        {"resources:\n  gpu: A100:2:4", "another part of that kind"},
        {"resources:\n\tgpu: 1", "Line 4: YAML is indented with spaces"},
        {"nodes:\u00A02\nname: a", "Line 3 has a no-break space"},
        {"```", "Line 3: take out"},
        {"---\ntype: task", "a second document"},
        {"name: \"a\\0b\"", "NUL"},
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        assert_refused(translate(text_format(c, TASK "%s\n", cases[i][0])), cases[i][1]);
    assert_refused(translate("type: fleet"), "can run as a job");
    assert_refused(translate("type: service\ncommands: [id]"), "has no port");
    assert_refused(translate("type: service\nport: 80\nreplicas: 0\ncommands: [id]"), "nothing to start");
    assert_refused(translate("type: service\nport: 80\ngroups: [{commands: [a]}, {commands: [b]}]"), "only one group");
    assert_refused(translate("type: dev-environment\ncommands: [id]"), "a dstack dev-environment has no key commands");
    assert_refused(translate("type: dev-environment\nide: emacs"), "ide must be");
    assert_refused(translate("type: task\ngroups: [{nodes: 2}]"), "this group has no commands");
    assert_refused(translate("type: task\ngroups: [{commands: [id], image: a}]"), "a group has no key image");
    assert_refused(translate("type: task\ncommands: ['ping ${{ groups[0].nodes[1].IP_ADDRESS }}']"),
                   "has no groups[0].nodes[1]");
    assert_refused(translate("type: task\ncommands: ['ping ${{ groups[0].IP_ADDRESS }}']"), "must be written as");
    assert_refused(translate_with("pyxis", "type: task\nimage: a"), "image needs commands");
    assert_refused(translate("commands: [date]"), "type: task");
    assert_refused(translate("type: task"), "no commands");
    assert_refused(translate("type: task\ncommands:\n  - echo rank: 1"), "Line 3: YAML reads this command as a map");
    assert_refused(translate("type: task\ncommands:\n  - ! grep a b"), "Line 3: YAML reads a leading !");
    assert_refused(translate("type: task\ncommands:\n  - echo ${{ secrets.a }}"), "cannot refer to secrets.a");
}

static void test_a_harmless_key_gives_a_warning(void **state)
{
    assert_true(translate(TASK "python: 3.12\nprivileged: false\nvolumes: []\nresources: {gpu: 'RTX6000Ada:48GB'}"));
    assert_int_equal(json_array_size(task.warnings), 2);
    assert_holds(j_join(c, task.warnings, " "), "Line 3: python is ignored");
    assert_holds(j_join(c, task.warnings, " "), "how much memory its rtx_6000_ada GPUs have");
}

static void test_nesting_and_aliases_are_bounded(void **state)
{
    struct buffer laughs = buffer_new(c), deep = buffer_new(c), wide = buffer_new(c);
    const struct tree *root;

    buffer_add(&laughs, "a0: &a0 [x]\n");
    for (int i = 1; i < 40; i++)
        buffer_format(&laughs, "a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
    assert_refused(tree_read(c, laughs.data, &root), "with its aliases spelt out");
    buffer_format(&wide, "[&a %040000d, *a]", 0);
    assert_refused(tree_read(c, wide.data, &root), "with its aliases spelt out");
    while (deep.size < 60000)
        buffer_add_char(&deep, '[');
    assert_refused(tree_read(c, deep.data, &root), "nested more than");
    assert_refused(tree_read(c, "&a [*a]", &root), "names no anchor");
}

static void test_an_image_runs_through_the_sites_runtime(void **state)
{
    assert_true(translate_with("pyxis", TASK "image: registry.example.org/lab/torch:2"));
    assert_holds(script, "--container-image='registry.example.org#lab/torch:2'");
    assert_true(translate_with("pyxis", TASK "image: lab/torch:2"));
    assert_holds(script, "--container-image=lab/torch:2 ");
    assert_true(translate_with("apptainer", TASK "image: lab/torch:2\nresources: {gpu: 1}"));
    assert_holds(script, "apptainer exec --nv docker://lab/torch:2 /bin/sh -c");
    assert_true(translate_with("singularity", TASK "image: /data/torch.sif\nshell: bash"));
    assert_holds(script, "singularity exec /data/torch.sif /bin/bash -c");
}

static void test_only_braces_expand_in_a_value_of_env(void **state)
{
    assert_true(translate(TASK "env: ['PATH=/my bin:${PATH}:$A:$${B}:$$${C}:${1}']"));
    assert_holds(script, "export PATH='/my bin:'\"${PATH}\"':$A:${B}:$'\"${C}\"':${1}'\n");
}

static void assert_sends(const char *keys, const char *expected)
{
    json_t *found = j_array(c), *file;
    size_t i;

    if (!translate(text_format(c, TASK "%s\n", keys)))
        assert_string_equal(c->error.message, keys);
    json_t *files = dstack_local_files(c, &task);
    json_array_foreach (files, i, file)
        j_push(found, CONCAT(c, j_text(file, "local_path"), ">", j_text(file, "path")));
    j_push(found, dstack_working_folder(c, &task) ? dstack_working_folder(c, &task) : "elsewhere");
    assert_string_equal(j_join(c, found, " "), expected);
}

static void test_no_local_file_can_land_outside_the_run_folder(void **state)
{
    assert_sends("files: [a.py, '.:code', ../b]", "a.py>./work/a.py .>./work/code ../b>./b ./work");
    assert_sends("files: ['a:../../../etc/a', 'C:\\b:/b']", "a>./etc/a C:\\b>./b ./work");
    assert_sends("files: [a]\nworking_dir: ~/mine", "a>./root/mine/a ./root/mine");
    assert_sends("files: [~/.netrc]\nworking_dir: ~/mine", "~/.netrc>./root/.netrc elsewhere");
    assert_sends("repos: ['..:/app']\nworking_dir: /app/src", "..>./app ./app/src");
    assert_sends("repos: ['git@example.org:lab/a.git']", "./work");
    assert_true(translate(TASK "repos: ['https://example.org:8443/a.git:code']"));
    assert_holds(script, "/work/code '' --single-branch -- https://example.org:8443/a.git ");
}

static void test_only_whole_paths_are_replaced_and_only_where_nothing_is_mounted(void **state)
{
    static const char yaml[] =
        "type: task\nvolumes: ['corpus:/data', '/cache:~/.cache']\nenv: [A=/data/a]\ncommands:\n"
        "- ls /data '/data/b' -o=/data /database my/data s3://data \"$PWD\"/data ~/.cache/c ~/d\n";

    assert_true(translate(yaml));
    assert_holds(script,
                 "export A=@DSTACK_PATH_1@/a\nls @DSTACK_PATH_1@ '@DSTACK_PATH_1@/b' -o=@DSTACK_PATH_1@ /database"
                 " my/data s3://data \"$PWD\"/data @DSTACK_PATH_2@/c ~/d\n");
    assert_holds(j_join(c, task.warnings, " "), "Line 2: nothing can be mounted at /data");
    assert_true(translate_with("pyxis", CONCAT(c, yaml, "image: a")));
    assert_holds(script, "export A=/data/a\nls /data ");
    assert_holds(script, "\"$PWD:$PWD\",\"$DSTACK_PATH_1\":/data,\"$DSTACK_PATH_2\":\"$DSTACK_PATH_2\" ");
}

static void test_groups_are_components_only_if_they_differ(void **state)
{
    struct sbatch_job job;

    assert_true(translate("type: task\ngroups: [{commands: [a]}, {nodes: 2, commands: [b]}]"));
    assert_true(sbatch_read(c, script, &job) && !job.next && j_int(job.options, "nodes") == 3);
    assert_true(translate("type: task\ngroups: [{commands: [a], resources: {gpu: H100}}, {nodes: 2, commands: [b]}]"));
    assert_true(sbatch_read(c, script, &job) && job.next && j_int(job.next->options, "nodes") == 2);
    assert_string_equal(j_text(job.options, "partition"), "big");
    assert_true(job.next && !j_get(job.next->options, "partition") && !j_get(job.next->options, "gpus-per-node"));
}

static void test_retry_acts_on_the_events_that_it_names(void **state)
{
    assert_true(translate(TASK "retry: true") && strstr(script, "--requeue") && strstr(script, "\nretry 3600 "));
    assert_true(translate(TASK "retry: {on_events: [error], duration: 2m}") && !strstr(script, "--requeue"));
    assert_holds(script, "\nretry 120 ");
    assert_true(translate(TASK "retry: {on_events: [no-capacity]}") && !strstr(script, "retry"));
}

static void test_an_entrypoint_gets_each_command_as_one_argument(void **state)
{
    assert_true(translate("type: task\nentrypoint: python3 -c\ncommands: [print(1); print(2)]"));
    assert_holds(script, "\nexec python3 -c 'print(1); print(2)'\n");
}

static void test_a_service_or_a_dev_environment_is_an_app(void **state)
{
    assert_true(
        translate("type: service\nname: chat\nport: '80:8000'\nscaling: {scale_down_delay: 5m}\nreplicas: 0..1\n"
                  "commands: [serve]\nresources: {gpu: 'H100:2', memory: 1.5GB}"));
    assert_string_equal(CONCAT(c, order.kind, " ", order.name, " ", order.partition, " ", order.directives),
                        "service chat big #SBATCH --mem=1536M\n");
    assert_true(order.port == 8000 && order.gpus == 2 && order.scales_to_zero && order.idle_seconds == 300);
    assert_true(translate("type: service\nport: 80\nreplicas: [{count: 1, commands: [a], resources: {gpu: 3}}]"));
    assert_true(order.gpus == 3 && !*order.name && !order.scales_to_zero);
    assert_true(translate_with("pyxis", "type: service\nport: 80\nimage: a\ncommands: [b]\nvolumes: [corpus:/d]"));
    assert_holds(order.directives, "--container-mounts=/data/corpus:/data/corpus");
    assert_true(translate("type: dev-environment\ninit: [second]\nsetup: [first]"));
    assert_string_equal(order.kind, "terminal");
    assert_holds(order.setup, "first &&\nsecond\n");
    assert_true(translate("type: dev-environment\nenv: [A=1]") && text_equal(order.kind, "code"));
}

static void test_a_task_is_told_from_a_script(void **state)
{
    assert_true(dstack_is_task(c, "\uFEFF# was: #SBATCH -N2\r\n---\r\ntype: task\r\n"));
    assert_true(dstack_is_task(c, "{\"type\": \"task\"}"));
    assert_false(dstack_is_task(c, "#!/bin/sh\ncat <<END\ntype: task\nEND\n"));
    assert_false(dstack_is_task(c, "type python\n"));
}

RUN_TESTS(TEST(test_each_spelling_of_resources_gives_slurm_the_same_amounts),
          TEST(test_what_cannot_be_honoured_is_refused_with_its_key_and_line),
          TEST(test_a_harmless_key_gives_a_warning), TEST(test_nesting_and_aliases_are_bounded),
          TEST(test_an_image_runs_through_the_sites_runtime), TEST(test_only_braces_expand_in_a_value_of_env),
          TEST(test_no_local_file_can_land_outside_the_run_folder),
          TEST(test_only_whole_paths_are_replaced_and_only_where_nothing_is_mounted),
          TEST(test_groups_are_components_only_if_they_differ), TEST(test_retry_acts_on_the_events_that_it_names),
          TEST(test_an_entrypoint_gets_each_command_as_one_argument),
          TEST(test_a_service_or_a_dev_environment_is_an_app), TEST(test_a_task_is_told_from_a_script))
