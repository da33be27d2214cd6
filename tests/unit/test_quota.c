/* The backends whose file systems cannot run here: the exact commands, and what is read from sample output. */
#include "unit.h"

#include "quota/quota.h"

#include <stdlib.h>

#define GPFS "/usr/lpp/mmfs/bin/"
#define FILESETS                                                                                                       \
    "mmlsfileset::HEADER:version:reserved:reserved:filesystemName:filesetName:id:rootInode:status:path:parentId:\n"    \
    "mmlsfileset::0:1:::fs1:root:0:3:Linked:%2Fdata:--:\n"                                                             \
    "mmlsfileset::0:1:::fs1:old-ann:4:524291:Linked:%2Fdata%2Fann:0:\n"

/* A command that must come next, and its answer. */
struct exchange {
    const char *command, *output, *error;
};

#define EXPECT(...) (script = (const struct exchange[]){__VA_ARGS__, {0}})

static const struct exchange *script;
static const struct quota_amount limit = {500000000000, 1000};
static struct quota_volume volume;
static int last_timeout_seconds;
static struct quota_dir dirs[2], *const ann = &dirs[0], *const ben = &dirs[1];

static bool play(struct ctx *step, const char *const *argv, int timeout_seconds, struct bytes *output)
{
    const struct exchange *next = script++;
    json_t *words = j_array(step);

    last_timeout_seconds = timeout_seconds;
    for (; *argv; argv++)
        j_push(words, *argv);
    assert_string_equal(j_join(step, words, " "), or_empty(next->command));
    if (output)
        *output = bytes_of(or_empty(next->output));
    return !next->error || fail(step, E_UNAVAILABLE, "%s", next->error);
}

static void use(const char *backend, const char *target)
{
    volume = (struct quota_volume){NULL, "/data", target, 5, play};
    assert_true(setting_quota_backend(c, backend, &volume.backend));
    *ann = (struct quota_dir){"ann", 7};
    *ben = (struct quota_dir){"ben", 8};
}

static void assert_done(bool ok)
{
    assert_string_equal(or_empty(c->error.message), "");
    assert_true(ok);
    assert_null(script->command);
}

static void assert_read(const struct quota_dir *dir, const char *figures)
{
    assert_true(dir->is_read);
    assert_string_equal(text_format(c, "%" PRId64 "/%" PRId64 " bytes, %" PRId64 "/%" PRId64 " files", dir->used.bytes,
                                    dir->limit.bytes, dir->used.files, dir->limit.files),
                        figures);
}

static void weka(void **state)
{
    const char *list = "weka fs quota list --under /data --all -R -J";

    use("weka", "");
    EXPECT({"weka fs quota set /data/ann --hard 500000000000B --soft 0"},
           {"weka fs quota set /data/ben --hard 0 --soft 0"});
    assert_done(quota_set(c, &volume, ann, limit) && quota_set(c, &volume, ben, (struct quota_amount){0}));
    assert_int_equal(last_timeout_seconds, 0);
    EXPECT({list, "[{\"path\": \"default:/shared/ann\", \"total_bytes\": 1, \"hard_limit_bytes\": 2},"
                  " {\"path\": \"default:/ann\", \"total_bytes\": 4096, \"hard_limit_bytes\": 500000000000},"
                  " {\"path\": \"default:/ben\", \"total_bytes\": 9, \"hard_limit_bytes\": null}]"});
    assert_done(quota_read(c, &volume, dirs, 2));
    assert_read(ann, "4096/500000000000 bytes, 0/0 files");
    assert_read(ben, "9/0 bytes, 0/0 files");
    EXPECT({list, "[{\"path\": \"default:/ann\", \"total_bytes\": 1, \"hard_limit_bytes\": 9, \"soft_limit_bytes\": 5},"
                  " {\"path\": \"default:/ben\", \"total_bytes\": 1, \"hard_limit_bytes\": 9223372036854775807}]"});
    assert_done(quota_read(c, &volume, dirs, 2));
    assert_read(ann, "1/5 bytes, 0/0 files");
    assert_read(ben, "1/0 bytes, 0/0 files");
    EXPECT({list, "error: Authentication failed"});
    assert_refused(quota_read(c, &volume, dirs, 2), "not in the expected form: error: Authentication");
}

static void lustre(void **state)
{
    const char *show = "lfs quota -q -p 7 /data";

    use("lustre", "");
    EXPECT({"lfs project -d -s -p 7 /data/ann"}, {"lfs setquota -p 7 -b 0 -B 488281250 -i 0 -I 1000 /data"});
    assert_done(quota_set(c, &volume, ann, limit));
    EXPECT({show, "/data\n                5000*      0    4096       -      48       0    1000       -\n"});
    assert_done(volume.backend->read_one(c, &volume, ann));
    assert_read(ann, "5120000/4194304 bytes, 48/1000 files");
    EXPECT({show, "/data [0] 0 0 - [0] 0 0 -\nSome errors happened when getting quota info.\n"});
    assert_refused(volume.backend->read_one(c, &volume, ann), "Some errors happened");
    EXPECT({"lfs project -d /data/ben", "110255 P /data/ben\n"});
    assert_done(volume.backend->identify(c, &volume, ben));
    assert_int_equal(ben->project, 110255);
    EXPECT({"lfs project -d /data/ben", "    0 - /data/ben\n"});
    assert_refused(quota_adopt(c, &volume, ben), "Give it a quota first");
    EXPECT({"lfs project -d /data/ben", "110255 - /data/ben\n"});
    assert_refused(quota_adopt(c, &volume, ben), "Give it a quota first");
}

static void cephfs(void **state)
{
#define GET(attribute) "getfattr --absolute-names -n " attribute " /data/ann /data/ben"
    use("cephfs", "");
    EXPECT({"setfattr -n ceph.quota.max_bytes -v 500000002048 /data/ann"},
           {"setfattr -n ceph.quota.max_files -v 1000 /data/ann"});
    assert_done(quota_set(c, &volume, ann, limit));
    EXPECT({GET("ceph.dir.rbytes"),
            "# file: /data/ann\nceph.dir.rbytes=\"12\"\n\n# file: /data/ben\nceph.dir.rbytes=\"34\"\n\n"},
           {GET("ceph.dir.rentries"),
            "# file: /data/ann\nceph.dir.rentries=\"2\"\n\n# file: /data/ben\nceph.dir.rentries=\"3\"\n\n"},
           {GET("ceph.quota.max_bytes"), "# file: /data/ann\nceph.quota.max_bytes=\"4096\"\n\n",
            "/data/ben: ceph.quota.max_bytes: No such attribute"},
           {GET("ceph.quota.max_files"), "", "/data/ann: ceph.quota.max_files: No such attribute"});
    assert_done(quota_read(c, &volume, dirs, 2));
    assert_read(ann, "12/4096 bytes, 2/0 files");
    assert_read(ben, "34/0 bytes, 3/0 files");
    EXPECT({GET("ceph.dir.rbytes"), "", "Input/output error"});
    assert_refused(quota_read(c, &volume, dirs, 2), "Input/output error");
}

static void gpfs(void **state)
{
    const struct exchange list = {GPFS "mmlsfileset fs1 -Y", FILESETS};

    use("gpfs", "fs1");
    EXPECT(list, {GPFS "mmcrfileset fs1 gatehouse-8"}, {GPFS "mmlinkfileset fs1 gatehouse-8 -J /data/ben"});
    assert_done(volume.backend->make(c, &volume, ben));
    EXPECT(list, {GPFS "mmsetquota fs1:old-ann --block 488281250K:488281250K --files 1000:1000"});
    assert_done(quota_set(c, &volume, ann, limit));
    EXPECT(list);
    assert_refused(quota_set(c, &volume, ben, limit), "not the junction of a fileset");
    EXPECT(list,
           {GPFS "mmrepquota -j -Y fs1",
            "*** Report for FILESET quotas on fs1\n"
            "mmrepquota::HEADER:version:reserved:reserved:filesystemName:quotaType:id:name:blockUsage:blockQuota:"
            "blockLimit:blockInDoubt:blockGrace:filesUsage:filesQuota:filesLimit:filesInDoubt:filesGrace:remarks:\n"
            "mmrepquota::0:1:::fs1:FILESET:4:old-ann:100:150:200:0:none:6:7:8:0:none:e:\n"});
    assert_done(quota_read(c, &volume, dirs, 2));
    assert_read(ann, "102400/204800 bytes, 6/8 files");
    assert_false(ben->is_read);
    EXPECT(list, {GPFS "mmunlinkfileset fs1 old-ann"}, {GPFS "mmdelfileset fs1 old-ann -f"}, list, list);
    assert_done(quota_remove(c, &volume, ann) && quota_remove(c, &volume, ben));
}

static void zfs(void **state)
{
    const char *size = "zfs list -H -p -o referenced tank/data/ann";

    use("zfs", "tank/data");
    EXPECT({"zfs create -o acltype=posixacl tank/data/ann"}, {size, "98304\n"},
           {"zfs set refquota=500000000000 tank/data/ann"});
    assert_done(volume.backend->make(c, &volume, ann) && quota_set(c, &volume, ann, limit));
    EXPECT({size, "600000000000\n"}, {"zfs set refquota=600000000000 tank/data/ann"});
    assert_done(quota_set(c, &volume, ann, limit));
    EXPECT({"zfs list -H -p -t filesystem -d 1 -o name,referenced,refquota tank/data",
            "tank/data\t1\t0\ntank/data/ann\t98304\t1000000\ntank/data/ben\t5\t0\n"});
    assert_done(quota_read(c, &volume, dirs, 2));
    assert_read(ann, "98304/1000000 bytes, 0/0 files");
    assert_read(ben, "5/0 bytes, 0/0 files");
    EXPECT({"zfs set readonly=on tank/data/ann"}, {"zfs destroy -r tank/data/ann", "", "dataset does not exist"});
    assert_done(volume.backend->set_read_only(c, &volume, ann, true) && quota_remove(c, &volume, ann));
}

static void a_sites_own_command(void **state)
{
    use("command", "/opt/quota");
    EXPECT({"/opt/quota make /data/ann 7"}, {"/opt/quota set /data/ann 7 500000000000 1000"},
           {"/opt/quota read /data", "other 1 1 1 1\nann 10 20 3 4\n"}, {"/opt/quota remove /data/ann 7"});
    assert_done(volume.backend->make(c, &volume, ann) && quota_set(c, &volume, ann, limit)
                && quota_read(c, &volume, dirs, 2) && quota_remove(c, &volume, ann));
    assert_read(ann, "10/20 bytes, 3/4 files");
    EXPECT({"/opt/quota read /data", "ann 10G\n"});
    assert_refused(quota_read(c, &volume, dirs, 2), "ann 10G");
}

static int signs_of_life;

static bool count_sign(struct ctx *step)
{
    return ++signs_of_life;
}

static void a_tool_that_must_not_be_interrupted_shows_life_and_has_roots_home(void **state)
{
    assert_refused(process_run_to_end(c, ARGV("sh", "-c", "sleep 1.5; echo $HOME >&2; false"), count_sign),
                   geteuid() ? "sh failed: /nonexistent" : "sh failed: /root");
    assert_true(signs_of_life >= 2);
}

static void none_counts_real_files_and_limits_nothing(void **state)
{
    char root[] = "/tmp/gatehouse-quota-XXXXXX";

    use("none", "");
    volume.root = mkdtemp(root);
    volume.run = process_run;
    assert_true(quota_make(c, &volume, ann) && quota_set(c, &volume, ann, (struct quota_amount){1, 1})
                && file_create(c, text_format(c, "%s/ann/f", root), (struct bytes){NEW(c, char, 100000), 100000}, 0600)
                && quota_read(c, &volume, dirs, 2));
    assert_in_range(ann->used.bytes, 100000, 200000);
    assert_true(ann->is_read && !ann->limit.bytes && !ben->is_read);
    assert_true(quota_remove(c, &volume, ann) && rmdir(root) == 0);
    assert_refused(setting_quota_backend(c, "ntfs", &volume.backend), "must be one of btrfs, xfs");
}

RUN_TESTS(TEST(weka), TEST(lustre), TEST(cephfs), TEST(gpfs), TEST(zfs), TEST(a_sites_own_command),
          TEST(a_tool_that_must_not_be_interrupted_shows_life_and_has_roots_home),
          TEST(none_counts_real_files_and_limits_nothing))
