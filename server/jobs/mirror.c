#include "server/jobs/mirror.h"

#include "db/db.h"

bool mirror_store(struct ctx *c, const struct slurm_job *job, int64_t round)
{
    return db_run(
        c,
        "INSERT INTO job (cluster, job_id, submitted_at, base_id, label, name, username, account, partition, state,"
        " reason, is_over, exit_code, signal, nodes, node_count, cpus, gpus, memory_bytes, limit_seconds,"
        " started_at, ended_at, folder, output_path, error_path, seen_round)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, -1), nullif(?, -1), ?, ?, ?, ?, ?, nullif(?, 0),"
        " nullif(?, 0), nullif(?, 0), ?, ?, ?, ?)"
        " ON CONFLICT DO UPDATE SET label = excluded.label, name = excluded.name, account = excluded.account,"
        " partition = excluded.partition, state = excluded.state, reason = excluded.reason,"
        " is_over = excluded.is_over, exit_code = excluded.exit_code, signal = excluded.signal,"
        " nodes = excluded.nodes, node_count = excluded.node_count, cpus = excluded.cpus, gpus = excluded.gpus,"
        " memory_bytes = excluded.memory_bytes, limit_seconds = excluded.limit_seconds,"
        " started_at = excluded.started_at, ended_at = excluded.ended_at, folder = excluded.folder,"
        " output_path = excluded.output_path, error_path = excluded.error_path, seen_round = excluded.seen_round",
        IN(job->cluster, job->id, job->submitted_at, job->base_id, job->label, job->name, job->user, job->account,
           job->partition, job->state, job->reason, job->is_over, job->exit_code, job->signal, job->nodes,
           job->resources.nodes, job->resources.cpus, job->resources.gpus, job->resources.memory_bytes,
           job->limit_seconds, job->started_at, job->ended_at, job->folder, job->output_path, job->error_path, round));
}

bool mirror_mark_lost(struct ctx *c, int64_t base_id, int64_t round)
{
    return base_id ? db_run(c, "UPDATE job SET seen_round = 0 WHERE NOT is_over AND base_id = ? AND seen_round <> ?",
                            IN(base_id, round))
                   : db_run(c, "UPDATE job SET seen_round = 0 WHERE NOT is_over AND seen_round <> ?", IN(round));
}

bool mirror_list_lost(struct ctx *c, json_t **job_ids)
{
    return db_column(c, "SELECT job_id FROM job WHERE NOT is_over AND seen_round = 0 LIMIT 20", IN(), job_ids);
}

bool mirror_close_lost(struct ctx *c, int64_t job_id)
{
    return db_run(
        c,
        "UPDATE job SET is_over = 1, state = iif(EXISTS (SELECT 1 FROM job later WHERE later.cluster = job.cluster"
        " AND later.job_id = job.job_id AND later.submitted_at > job.submitted_at), 'REQUEUED', 'UNKNOWN')"
        " WHERE NOT is_over AND seen_round = 0 AND job_id = ?",
        IN(job_id));
}

bool mirror_note_contact(struct ctx *c, const char *error)
{
    return db_run(c, "UPDATE contact SET read_at = iif(:error IS NULL, :now, read_at), error = :error", IN(error));
}
