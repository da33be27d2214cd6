/* The functions in the table of verbs. */
#pragma once

#include "agent/daemon/verb.h"

extern const struct verb verbs[];

verb_handler verb_health_slurmrestd, verb_health_token, verb_health_clock, verb_health_accounting,
    verb_health_private_data, verb_health_root_rights, verb_health_key_folder, verb_health_quotas, verb_health_acls,
    verb_health_srun, verb_health_secrets;

verb_handler verb_name_check, verb_user_ensure, verb_user_recorded, verb_group_ensure, verb_member_ensure,
    verb_member_remove;

verb_handler verb_directory_check, verb_directory_password, verb_directory_survey, verb_directory_standing,
    verb_import_slurm, verb_import_members, verb_import_survey, verb_import_adopt;

verb_handler verb_keys_publish, verb_keys_prune;

verb_handler verb_user_block, verb_group_block, verb_user_cancel_jobs, verb_user_end_sessions, verb_user_check_login;

verb_handler verb_slurm_token, verb_slurm_read, verb_slurm_cancel, verb_slurm_hold, verb_slurm_extend, verb_slurm_test;
verb_handler verb_node_drain, verb_node_resume, verb_reservation_ensure, verb_reservation_delete, verb_member_cap;

verb_handler verb_shares_read, verb_shares_settings, verb_limits_read, verb_limits_set, verb_usage_steps;

verb_handler verb_storage_read, verb_storage_limit, verb_storage_adopt, verb_storage_scan, verb_folder_check,
    verb_folder_ensure, verb_folder_apply_acls, verb_folder_delete;

verb_handler verb_file_read, verb_files_tails, verb_files_look, verb_files_read, verb_files_notebook,
    verb_files_archive, verb_files_write, verb_files_begin, verb_files_append, verb_files_discard,
    verb_files_make_folder, verb_files_count, verb_files_delete, verb_files_copy, verb_files_move, verb_apps_folder;
verb_handler verb_snapshots_list, verb_snapshots_remove;
verb_handler verb_terminal_open, verb_terminal_end, verb_job_gpus;

verb_handler verb_models_check, verb_models_scan, verb_models_look_up, verb_models_inventory, verb_models_download,
    verb_models_discard, verb_models_set_readers, verb_models_remove;

verb_handler verb_restore_survey;

/* What some of them need before the first call. */
extern const struct setting model_settings[];
MUST_USE bool directory_start(struct ctx *c);
