#include "slurm/sbatch_options.h"

/* slurmrestd may report a bad value and submit the job all the same, so each is checked here first. */
#define LIST(item) "(" item ")(,(" item "))*"
#define NUMBER "[0-9]{1,9}"
#define WORD "[a-z0-9_.+-]+"

#define MONTH "(0?[1-9]|1[0-2])"
#define MONTH_DAY "(0?[1-9]|[12][0-9]|3[01])"
#define DATE "(today|tomorrow|[0-9]{4}-" MONTH "-" MONTH_DAY "|" MONTH "[/.]" MONTH_DAY "([/.][0-9]{2})?)"
#define AFTER_HOUR ":[0-5][0-9](:[0-5][0-9])?"
#define CLOCK "(midnight|noon|elevenses|fika|teatime|([01]?[0-9]|2[0-3])" AFTER_HOUR "|" MONTH AFTER_HOUR " ?[ap]m)"
#define MOMENT                                                                                                         \
    .pattern = "now([+-]" NUMBER "((second|minute|hour|day|week)s?)?)?|" DATE "([-T ]" CLOCK ")?|" CLOCK,              \
    .example = "now+2hours, 16:00 or 2030-01-20T12:30:00"

#define GPUS .pattern = LIST("(" WORD "[:=])?" NUMBER), .example = "2 or a100:2"
#define DEPENDENCY "(singleton|after(any|ok|notok|corr|burstbuffer)?(:" NUMBER "(_([0-9]+|\\*))?(\\+[0-9]+)?)+|[0-9]+)"
#define SPREAD "(\\*|block|cyclic|fcyclic)"
#define FREQUENCY "(low|medium|high|highm1|" NUMBER ")"
#define GOVERNOR "(conservative|ondemand|performance|powersave|schedutil|userspace)"
#define GPU_BINDING "(verbose,)?(closest|none|(map_gpu|mask_gpu|single|per_task):[0-9a-fx*,]+)"
#define LIMIT "all|none|as|core|cpu|data|fsize|memlock|nofile|nproc|rss|stack"

#define FLAG .argument = NO_VALUE
#define READS_A_FILE .refusal = "it reads a file on the machine where sbatch runs"
#define ONLY_PRINTS FLAG, .refusal = "it makes sbatch print a text and submit nothing"
#define NO_FIELD .refusal = "Slurm's REST API has no field for it"

/* clang-format off */
const struct sbatch_option sbatch_options[] = {
    /* What and for whom */
    {"account", 'A', read_word, "account", "account"},
    {"array", 'a', read_array, "array", "array",
     .pattern = "\\[?" LIST(NUMBER "(-" NUMBER "(:" NUMBER ")?)?") "(%" NUMBER ")?\\]?", .example = "0-9, 1,5,7 or 0-99%4"},
    {"comment", 0, read_text_or_empty, "comment", "comment"},
    {"extra", 0, read_text, "extra", .lacking = "38"},
    {"job-name", 'J', read_text, "name", "name"},
    {"mcs-label", 0, read_text, "mcs_label", "mcs_label"},
    {"qos", 'q', read_text, "qos", "qos"},
    {"wckey", 0, read_text, "wckey", "wckey"},

    /* Nodes, tasks and CPUs */
    {"core-spec", 'S', read_count, "core_specification", "core_specification"},
    {"cores-per-socket", 0, read_count, "cores_per_socket", "cores_per_socket", .lacking = "41 42 43 44"},
    {"cpu-freq", 0, read_text, "cpu_frequency", "cpu_frequency",
     .pattern = GOVERNOR "|" FREQUENCY "(-" FREQUENCY "(:" GOVERNOR ")?)?", .example = "high or low-high:ondemand"},
    {"cpus-per-task", 'c', read_count, "cpus_per_task", "cpus_per_task", "SLURM_CPUS_PER_TASK"},
    {"distribution", 'm', read_text, "distribution", .lacking = "38",
     .pattern = "(\\*|block|cyclic)(:" SPREAD "){0,2}(,(no)?pack)?|arbitrary|plane=[1-9][0-9]{0,3}",
     .example = "block:cyclic or plane=4"},
    {"extra-node-info", 'B', read_layout, .pattern = "(\\*|[1-9][0-9]{0,3})(:(\\*|[1-9][0-9]{0,3})){0,2}", .example = "2:8:1"},
    {"hint", 0, read_word, NULL, NULL, "SLURM_HINT",
     .pattern = "compute_bound|memory_bound|(no)?multithread", .example = "nomultithread or compute_bound"},
    {"mincpus", 0, read_count, "minimum_cpus_per_node", "minimum_cpus_per_node"},
    {"nodes", 'N', read_nodes,
     .pattern = LIST("[1-9][0-9]{0,4}(-[1-9][0-9]{0,4}(:[1-9][0-9]{0,4})?)?"), .example = "2 or 2-4"},
    {"ntasks", 'n', read_count, "tasks", "tasks", "SLURM_NTASKS"},
    {"ntasks-per-core", 0, read_count, "tasks_per_core", "tasks_per_core", "SLURM_NTASKS_PER_CORE"},
    {"ntasks-per-node", 0, read_count, "tasks_per_node", "tasks_per_node", "SLURM_NTASKS_PER_NODE"},
    {"ntasks-per-socket", 0, read_count, "tasks_per_socket", "tasks_per_socket", "SLURM_NTASKS_PER_SOCKET"},
    {"overcommit", 'O', read_flag, "overcommit", FLAG, .lacking = "38"},
    {"sockets-per-node", 0, read_count, "sockets_per_node", "sockets_per_node"},
    {"tasks-per-node", .same_as = "ntasks-per-node"},
    {"thread-spec", 0, read_count, "thread_specification", "thread_specification"},
    {"threads-per-core", 0, read_count, "threads_per_core", "threads_per_core", "SLURM_THREADS_PER_CORE"},

    /* GPUs and other countable things */
    {"cpus-per-gpu", 0, read_count, NULL, "cpus_per_gpu", "SLURM_CPUS_PER_GPU"},
    {"gpu-bind", 0, read_text, NULL, "gpu_binding", .pattern = GPU_BINDING, .example = "closest or single:1"},
    {"gpu-freq", 0, read_text, NULL, "gpu_frequency", "SLURM_GPU_FREQ",
     .pattern = LIST("(memory=|graphics=)?" FREQUENCY "|verbose"), .example = "high or memory=low"},
    {"gpus", 'G', read_text, NULL, "gpus", "SLURM_GPUS", GPUS},
    {"gpus-per-node", 0, read_text, NULL, "gpus_per_node", "SLURM_GPUS_PER_NODE", GPUS},
    {"gpus-per-socket", 0, read_text, NULL, "gpus_per_socket", "SLURM_GPUS_PER_SOCKET", GPUS},
    {"gpus-per-task", 0, read_text, NULL, "gpus_per_task", NULL, GPUS},
    {"gres", 0, read_text, NULL, "gres",
     .pattern = LIST("[a-z]" WORD "(:" WORD "){0,2}"), .example = "gpu:2 or gpu:a100:2"},
    {"gres-flags", 0, read_word, NULL, "gres_flags",
     .pattern = "(disable|enforce)-binding|(one-task|multiple-tasks)-per-sharing", .example = "enforce-binding"},
    {"licenses", 'L', read_text, "licenses", "licenses"},
    {"ntasks-per-gpu", 0, read_count, "ntasks_per_tres", "ntasks_per_gpu", "SLURM_NTASKS_PER_GPU"},
    {"ntasks-per-tres", .same_as = "ntasks-per-gpu"},
    {"tres-bind", 0, read_text, .lacking = "38",
     .pattern = "gres/" WORD ":[a-z0-9_:,*]+(\\+gres/" WORD ":[a-z0-9_:,*]+)*", .example = "gres/gpu:closest"},
    {"tres-per-task", 0, read_tres_per_task, .lacking = "38",
     .pattern = LIST("(cpu|(gres|license)/" WORD "(:" WORD ")?)[=:][1-9][0-9]{0,3}"), .example = "cpu=4,gres/gpu=1"},

    /* Memory and disk */
    {"mem", 0, read_memory, NULL, "memory_per_node"},
    {"mem-bind", 0, read_word, NULL, "memory_binding",
     .pattern = "((verbose|quiet|prefer),)*(none|rank|local|(map_mem|mask_mem):[0-9a-fx,]+)", .example = "local"},
    {"mem-per-cpu", 0, read_memory, NULL, "memory_per_cpu"},
    {"mem-per-gpu", 0, read_memory, NULL, "memory_per_gpu", "SLURM_MEM_PER_GPU"},
    {"oom-kill-step", 0, read_count_or_zero, "oom_kill_step", .argument = MAY_HAVE_VALUE, .lacking = "38 40 41",
     .pattern = "0|1", .example = "0 or 1"},
    {"tmp", 0, read_memory, "temporary_disk_per_node", "temporary_disk_per_node"},

    /* Where */
    {"batch", 0, read_text, "batch_features", .lacking = "38"}, /* there it kills slurmrestd, by a double free */
    {"cluster-constraint", 0, read_text, "cluster_constraint", "cluster_constraint"},
    {"constraint", 'C', read_text_or_empty, "constraints", "constraints"},
    {"contiguous", 0, read_flag, "contiguous", FLAG, .lacking = "38"},
    {"exclude", 'x', read_node_list, "excluded_nodes", "exclude_nodes"},
    {"exclusive", 0, read_word, NULL, "exclusive", .argument = MAY_HAVE_VALUE,
     .pattern = "exclusive|user|mcs|topo", .example = "user, or none at all"},
    {"network", 0, read_text, "network", .lacking = "38"},
    {"nodelist", 'w', read_node_list, "required_nodes", "nodelist"},
    {"oversubscribe", 's', read_flag, NULL, "oversubscribe", FLAG},
    {"partition", 'p', read_text, "partition", "partition"},
    {"prefer", 0, read_text, "prefer", "prefer"},
    {"reservation", 0, read_text, "reservation", "reservation"},
    {"segment", 0, read_count, "segment_size", .lacking = "38 40"},
    {"spread-job", 0, read_flag, NULL, "spread_job", FLAG},
    {"switches", 0, read_switches, "required_switches", .lacking = "38", .pattern = NUMBER "(@.+)?", .example = "1@10:00"},
    {"use-min-nodes", 0, read_flag, NULL, "minimum_nodes", FLAG},

    /* When, and for how long */
    {"begin", 'b', read_text, "begin_time", "begin_time", MOMENT},
    {"deadline", 0, read_text, "deadline", "deadline", MOMENT},
    {"delay-boot", 0, read_seconds, "delay_boot"},
    {"dependency", 'd', read_text, "dependency", "dependency",
     .pattern = DEPENDENCY "([,?]" DEPENDENCY ")*", .example = "afterok:1234 or singleton"},
    {"hold", 'H', read_flag, "hold", "hold", FLAG},
    {"kill-on-invalid-dep", 0, read_word, .pattern = "yes|no", .example = "yes or no"},
    {"nice", 0, read_nice, "nice", "nice", .argument = MAY_HAVE_VALUE, .pattern = "[+-]?" NUMBER, .example = "100"},
    {"no-kill", 'k', read_word, .argument = MAY_HAVE_VALUE, .pattern = "set|off|no", .example = "off, or none at all"},
    {"no-requeue", 0, read_requeue, FLAG},
    {"priority", 0, read_word, .pattern = "top|[1-9][0-9]{0,8}", .example = "100"},
    {"reboot", 0, read_flag, "reboot", FLAG, .lacking = "38"},
    {"requeue", 0, read_requeue, "requeue", FLAG},
    {"signal", 0, read_signal, NULL, "signal", .pattern = "((R|B|RB|BR):)?[a-z0-9]+(@[0-9]{1,5})?", .example = "USR1@90 or B:TERM@120"},
    {"time", 't', read_minutes, NULL, "time_limit"},
    {"time-min", 0, read_minutes, NULL, "time_minimum"},
    {"wait-all-nodes", 0, read_count_or_zero, NULL, "wait_all_nodes", .pattern = "0|1", .example = "0 or 1"},

    /* Files, environment and reports */
    {"acctg-freq", 0, read_text, "account_gather_frequency", "account_gather_frequency",
     .pattern = LIST("((task|energy|network|filesystem)=)?" NUMBER), .example = "task=30"},
    {"bb", 0, read_text, "burst_buffer", "burst_buffer"},
    {"chdir", 'D', read_text},
    {"container", 0, read_text, "container", "container", "SLURM_CONTAINER"},
    {"container-id", 0, read_text, "container_id", NULL, "SLURM_CONTAINER_ID", .lacking = "38"},
    {"container-type", 0, read_text, "container_type", .lacking = "38 40 41 42 43 44"},
    {"context", 0, read_text, "selinux_context", .lacking = "38"},
    {"error", 'e', read_text},
    {"export", 0, read_text, .pattern = "[a-z_][a-z0-9_]*([=,].*)?", .example = "ALL, NONE or ALL,NAME=value"},
    {"get-user-env", 0, read_flag, .argument = MAY_HAVE_VALUE, .pattern = "[0-9]*[ls]?", .example = "10L, or none at all"},
    {"ignore-pbs", 0, read_flag, FLAG},
    {"input", 'i', read_text},
    {"mail-type", 0, read_mail_types},
    {"mail-user", 0, read_text, "mail_user", "mail_user"},
    {"open-mode", 0, read_word, NULL, "open_mode", .pattern = "[at][a-z]*", .example = "append or truncate"},
    {"output", 'o', read_text},
    {"profile", 0, read_word, .lacking = "38", /* there slurmrestd appends it to an uninitialised buffer */
     .pattern = "all|none|" LIST("energy|task|lustre|network"), .example = "task,energy"},
    {"propagate", 0, read_word, .argument = MAY_HAVE_VALUE, .pattern = LIST(LIMIT), .example = "NONE or NOFILE,STACK"},

    /* Sent as flags */
    {"consolidate-segments", 0, read_flag, FLAG, .lacking = "38 40 41 42 43"},
    {"spread-segments", 0, read_flag, FLAG, .lacking = "38 40 41 42 43"},
    {"stepmgr", 0, read_flag, FLAG, .lacking = "38 40"},

    /* About sbatch itself */
    {"parsable", 0, read_no_effect, FLAG},
    {"quiet", 'Q', read_no_effect, FLAG},
    {"verbose", 'v', read_no_effect, FLAG},
    {"bbf", READS_A_FILE},
    {"cluster", .same_as = "clusters"},
    {"clusters", 'M', .refusal = "the portal serves one cluster"},
    {"export-file", READS_A_FILE},
    {"external", FLAG, .refusal = "such a job runs no script"},
    {"gid", .refusal = "a job runs as you"},
    {"help", 'h', ONLY_PRINTS},
    {"mem-update", NO_FIELD},
    {"nodefile", 'F', READS_A_FILE},
    {"power", NO_FIELD},
    {"resources", NO_FIELD},
    {"resv-ports", NO_FIELD},
    {"test-only", FLAG, .refusal = "Slurm's REST API would really run the job. Preview shows what it would ask for"},
    {"uid", .refusal = "a job runs as you"},
    {"usage", ONLY_PRINTS},
    {"version", 'V', ONLY_PRINTS},
    {"wait", 'W', FLAG, .refusal = "it keeps sbatch running until the job ends"},
    {"wrap", .refusal = "it takes the place of a script"},
    {0},
};
/* clang-format on */
