#include "agent/daemon/terminal/srun.h"

#include "agent/daemon/detached.h"
#include "agent/daemon/operator.h"
#include "agent/daemon/settings.h"
#include "agent/daemon/verbs.h"
#include "base/clock.h"
#include "base/process.h"
#include "slurm/commands.h"

#include <pwd.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { MAX_WORDS = 32, MAX_NODE_LIST_BYTES = 100000, GPUS_SECONDS = 20, PING_SECONDS = 10, RELEASE_KEPT_MS = 600000 };

/* Each line of nvidia-smi is marked, since a login shell may print anything. Without cgroups it would also list the
 * node's other GPUs, and it takes no MIG names. */
#define GPUS_SCRIPT                                                                                                    \
    "case ${CUDA_VISIBLE_DEVICES-none} in none | '' | NoDevFiles) exit ;; *[!0-9,]*) ;;"                               \
    " *) set -- -i \"$CUDA_VISIBLE_DEVICES\" ;; esac; nvidia-smi \"$@\" --format=csv,noheader,nounits"                 \
    " --query-gpu=index,name,utilization.gpu,memory.used,memory.total,temperature.gpu,power.draw 2>&1"                 \
    " | sed \"s/^/gatehouse-gpu,$SLURMD_NODENAME,/\""

/* Shared by the processes of all calls. It lapses, since Slurm can be upgraded under a running agent. */
static struct {
    _Atomic int64_t known_until_ms;
    _Atomic bool is_22;
} * release;

bool srun_start(struct ctx *c)
{
    release = mmap(NULL, sizeof *release, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return release != MAP_FAILED || fail_errno(c, E_INTERNAL, "mmap");
}

static bool learn_release(struct ctx *c, const char *srun)
{
    struct bytes version;

    if (clock_monotonic_ms() < release->known_until_ms)
        return true;
    if (!process_run_with(c, ARGV(srun, "--version"), srun_variables(c), PING_SECONDS, &version))
        return false;
    release->is_22 = memmem(version.data, version.size, " 22.", 4) != NULL;
    release->known_until_ms = clock_monotonic_ms() + RELEASE_KEPT_MS;
    return true;
}

/* A step that names no GPUs asks for what the job did, which for --gpus or --gpus-per-task is not what a node has. On
 * some nodes of such a job, 22.05 refuses all but --gpus, while with --gpus 24.11 waits for ever. */
static bool gpus_option(struct ctx *c, const char *srun, int64_t per_node, int64_t node_count, const char **option)
{
    if (!learn_release(c, srun))
        return false;
    *option = release->is_22 ? CONCAT(c, "--gpus=", text_of_int(c, per_node * node_count))
                             : CONCAT(c, "--gres=gpu:", text_of_int(c, per_node));
    return true;
}

/* srun would run a prolog or an epilog on this host, and hand the agent's own resource limits to the step. */
bool srun_command(struct ctx *c, const struct call *call, const char *const *words, const char *const **argv)
{
    const char **all = NEW(c, const char *, MAX_WORDS), **end = all;
    const char *job = j_text(call->arguments, "job"), *nodes = j_text(call->arguments, "nodes");
    struct slurm slurm = slurm_for(NULL);

    if (!text_only(job, DIGITS, 10) || !text_only(nodes, LOWER UPPER DIGITS "._-,", MAX_NODE_LIST_BYTES))
        return refuse(c, "it needs a job's id and the names of nodes.");

    int64_t node_count = (int64_t)json_array_size(j_split(c, nodes, ',')), gpus = j_int(call->arguments, "gpus");
    const char *srun = slurm_program(c, &slurm, "srun"), *count = text_of_int(c, node_count);
    for (const char *const *word =
             ARGV(srun, CONCAT(c, "--jobid=", job), "--overlap", CONCAT(c, "--nodelist=", nodes),
                  CONCAT(c, "--nodes=", count), CONCAT(c, "--ntasks=", count), "--ntasks-per-node=1", "--chdir=/",
                  "--mpi=none", "--prolog=none", "--epilog=none", "--propagate=NONE", "--export=ALL");
         *word; word++)
        *end++ = *word;
    if (gpus > 0 && !gpus_option(c, srun, MIN(gpus, INT16_MAX), node_count, end++))
        return false;
    while (*words)
        *end++ = *words++;
    *argv = all;
    return true;
}

const char *const *srun_variables(struct ctx *c)
{
    const struct passwd *user = getpwuid(geteuid());
    const char **variables = NEW(c, const char *, 8), **end = variables;

    *end++ = "PATH=/usr/local/bin:/usr/bin:/bin";
    *end++ = "LANG=C.UTF-8";
    *end++ = "TERM=xterm-256color";
    if (user) {
        *end++ = CONCAT(c, "HOME=", user->pw_dir);
        *end++ = CONCAT(c, "USER=", user->pw_name);
        *end++ = CONCAT(c, "LOGNAME=", user->pw_name);
    }
    if (*config.slurm_conf_file)
        *end = CONCAT(c, "SLURM_CONF=", config.slurm_conf_file);
    return variables;
}

bool srun_take_real_uid(struct ctx *c)
{
    return (setresuid(geteuid(), geteuid(), geteuid()) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0)
        || fail_errno(c, E_UNAVAILABLE, "The agent cannot become the user");
}

static bool read_gpus(struct ctx *c, struct call *call)
{
    const char *const *argv;
    const char *said;
    bool has_succeeded;

    if (!srun_take_real_uid(c)
        || !srun_command(c, call, ARGV("--job-name=nvidia-smi", "--input=none", "/bin/bash", "-lc", GPUS_SCRIPT), &argv)
        || !detached_settle_in(c, call)
        || !process_converse(c, argv, srun_variables(c), bytes_of(""), GPUS_SECONDS, &said, &has_succeeded))
        return false;
    j_set(call->result, "has_succeeded", has_succeeded);
    return detached_send(c, call, bytes_of(said));
}

bool verb_job_gpus(struct ctx *c, struct call *call)
{
    return run_detached(c, call, NULL, read_gpus);
}

/* slurmd takes no token, so srun needs Slurm's own authentication, as squeue does here without one. */
static bool look_at_srun(struct ctx *c, struct call *call, void *state)
{
    struct slurm slurm = slurm_for(NULL);

    if (!srun_take_real_uid(c))
        return false;
    if (!process_run_with(c, ARGV(slurm_program(c, &slurm, "srun"), "--version"), srun_variables(c), PING_SECONDS, NULL)
        || !process_run_with(c, ARGV(slurm_program(c, &slurm, "squeue"), "--me"), srun_variables(c), PING_SECONDS,
                             NULL))
        j_set(
            call->result, "warning",
            CONCAT(
                c, recover(c).message,
                "\nTerminals and \"GPU use now\" need srun on this machine, with munge or sackd, as on a login node."));
    return true;
}

bool verb_health_srun(struct ctx *c, struct call *call)
{
    return run_as(c, config.slurm_operator, call, look_at_srun, NULL);
}
