/* A small SPANK plugin, as a site might write one. It prints its options at the top of a job's log. */
#include <slurm/spank.h>
#include <stdio.h>

const char plugin_name[] = "sample-site", plugin_type[] = "spank";
const unsigned int plugin_version = SLURM_VERSION_NUMBER, spank_plugin_version = 1;

static char given[4096];
static size_t size;

static int take_option(int index, const char *value, int is_remote);

static struct spank_option options[] = {
    {"project-tag", "TAG", "Labels the job", 1, 0, take_option},
    {"fast-network", NULL, "Uses the fast network", 0, 1, take_option},
    {"gpu-report", "LEVEL", "Reports on the GPUs", 2, 2, take_option},
    SPANK_OPTIONS_TABLE_END,
};

static int take_option(int index, const char *value, int is_remote)
{
    if (is_remote && size < sizeof given)
        size +=
            (size_t)snprintf(given + size, sizeof given - size, " %s=[%s]", options[index].name, value ? value : "");
    return 0;
}

/* sbatch knows only the options that are registered here. */
int slurm_spank_init(spank_t handle, int count, char **arguments)
{
    for (struct spank_option *option = options; option->name; option++)
        spank_option_register(handle, option);
    return 0;
}

int slurm_spank_task_init(spank_t handle, int count, char **arguments)
{
    if (size)
        printf("sample-site:%s\n", given);
    return fflush(stdout);
}
