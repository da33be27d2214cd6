/* Everything that the agent will do, and for whom. A verb that is not here is refused. */
#include "agent/daemon/verbs.h"

static bool verb_ping(struct ctx *c, struct call *call)
{
    return true;
}

/* clang-format off */
const struct verb verbs[] = {
    /* The doctor's checks */
    {"ping", PORTAL, verb_ping, .is_frequent = true},
    {"health.slurmrestd", PORTAL, verb_health_slurmrestd},
    {"health.token", PORTAL, verb_health_token},
    {"health.clock", PORTAL, verb_health_clock},
    {"health.accounting", PORTAL, verb_health_accounting},
    {"health.private_data", PORTAL, verb_health_private_data},
    {"health.root_rights", PORTAL, verb_health_root_rights},
    {"health.key_folder", PORTAL, verb_health_key_folder},
    {"health.quotas", PORTAL, verb_health_quotas},
    {"health.acls", PORTAL, verb_health_acls},
    {"health.srun", PORTAL, verb_health_srun},
    {"health.secrets", PORTAL, verb_health_secrets},

    /* Users, groups and members */
    {"name.check", PORTAL, verb_name_check},
    {"user.ensure", PORTAL, verb_user_ensure, "accounts"},
    {"user.recorded", PORTAL, verb_user_recorded, "accounts"},
    {"group.ensure", PORTAL, verb_group_ensure, "accounts"},
    {"member.ensure", PORTAL, verb_member_ensure, "accounts"},
    {"member.remove", PORTAL, verb_member_remove, "accounts"},

    /* The directory, and importing a cluster */
    {"directory.check", PORTAL, verb_directory_check},
    {"directory.password", PORTAL, verb_directory_password},
    {"directory.survey", PORTAL, verb_directory_survey, .is_frequent = true},
    {"directory.standing", PORTAL, verb_directory_standing, .is_frequent = true},
    {"import.slurm", ROOT, verb_import_slurm},
    {"import.members", ROOT, verb_import_members},
    {"import.survey", ROOT, verb_import_survey},
    {"import.adopt", ROOT, verb_import_adopt, "accounts"},

    /* SSH keys */
    {"keys.publish", PORTAL, verb_keys_publish},
    {"keys.prune", PORTAL, verb_keys_prune},

    /* Suspending and closing */
    {"user.block", PORTAL, verb_user_block, "blocks"},
    {"group.block", PORTAL, verb_group_block, "blocks"},
    {"user.cancel_jobs", PORTAL, verb_user_cancel_jobs},
    {"user.end_sessions", PORTAL, verb_user_end_sessions, "sessions"},
    {"user.check_login", PORTAL, verb_user_check_login},

    /* Slurm */
    {"slurm.token", PORTAL, verb_slurm_token},
    {"slurm.read", PORTAL, verb_slurm_read, .is_frequent = true},
    {"slurm.cancel", PORTAL, verb_slurm_cancel},
    {"slurm.hold", PORTAL, verb_slurm_hold},
    {"slurm.extend", PORTAL, verb_slurm_extend, "time-limits"},
    {"slurm.test", PORTAL, verb_slurm_test},

    /* Nodes and reservations */
    {"node.drain", PORTAL, verb_node_drain},
    {"node.resume", PORTAL, verb_node_resume},
    {"reservation.ensure", PORTAL, verb_reservation_ensure, "reservations"},
    {"reservation.delete", PORTAL, verb_reservation_delete, "reservations"},

    /* Shares and association limits */
    {"shares.read", PORTAL, verb_shares_read, .is_frequent = true},
    {"shares.settings", PORTAL, verb_shares_settings, .is_frequent = true},
    {"allowance.read", PORTAL, verb_limits_read},
    {"allowance.set", PORTAL, verb_limits_set, "allowances"},
    {"member.cap", PORTAL, verb_member_cap, "accounts"},
    {"usage.steps", PORTAL, verb_usage_steps, .is_frequent = true},

    /* Homes and shared folders */
    {"storage.read", PORTAL, verb_storage_read, .is_frequent = true},
    {"storage.limit", PORTAL, verb_storage_limit},
    {"storage.adopt", PORTAL, verb_storage_adopt},
    {"storage.scan", PORTAL, verb_storage_scan},
    {"folder.check", PORTAL, verb_folder_check},
    {"folder.ensure", PORTAL, verb_folder_ensure},
    {"folder.spread", PORTAL, verb_folder_apply_acls},
    {"folder.delete", PORTAL, verb_folder_delete},

    /* Users' files */
    {"file.read", PORTAL, verb_file_read, .is_frequent = true},
    {"files.tails", PORTAL, verb_files_tails, .is_frequent = true},
    {"files.look", PORTAL, verb_files_look, .is_frequent = true},
    {"files.read", PORTAL, verb_files_read, .is_frequent = true},
    {"files.notebook", PORTAL, verb_files_notebook, .is_frequent = true},
    {"files.archive", PORTAL, verb_files_archive, .is_frequent = true},
    {"files.write", PORTAL, verb_files_write, .is_frequent = true},
    {"files.begin", PORTAL, verb_files_begin, .is_frequent = true},
    {"files.append", PORTAL, verb_files_append, .is_frequent = true},
    {"files.discard", PORTAL, verb_files_discard, .is_frequent = true},
    {"files.make_folder", PORTAL, verb_files_make_folder, .is_frequent = true},
    {"files.count", PORTAL, verb_files_count, .is_frequent = true},
    {"files.delete", PORTAL, verb_files_delete, .is_frequent = true},
    {"files.copy", PORTAL, verb_files_copy, .is_frequent = true},
    {"files.move", PORTAL, verb_files_move, .is_frequent = true},
    {"snapshots.list", PORTAL, verb_snapshots_list, .is_frequent = true},
    {"snapshots.remove", PORTAL, verb_snapshots_remove, .is_frequent = true},
    {"apps.folder", PORTAL, verb_apps_folder},

    /* Steps in users' jobs */
    {"terminal.open", PORTAL, verb_terminal_open},
    {"terminal.end", PORTAL, verb_terminal_end},
    {"job.gpus", PORTAL, verb_job_gpus},

    /* The model cache */
    {"models.check", PORTAL, verb_models_check},
    {"models.scan", PORTAL, verb_models_scan, .is_frequent = true},
    {"models.look_up", PORTAL, verb_models_look_up, .is_frequent = true},
    {"models.inventory", PORTAL, verb_models_inventory, .is_frequent = true},
    {"models.download", PORTAL, verb_models_download, "downloads", .is_frequent = true},
    {"models.discard", PORTAL, verb_models_discard, "downloads"},
    {"models.set_readers", PORTAL, verb_models_set_readers},
    {"models.remove", PORTAL, verb_models_remove},

    /* Restoring */
    {"restore.survey", PORTAL, verb_restore_survey},
    {0},
};
/* clang-format on */
