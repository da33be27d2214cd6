function slurm_job_submit(job, partitions, uid)
    if job.name == "mining" then
        slurm.log_user("This cluster is for research.")
        return slurm.ERROR
    end
    if job.partition == "cloud" then
        slurm.log_user("Cloud nodes are billed by the minute.")
    end
    return slurm.SUCCESS
end

function slurm_job_modify(job, record, partitions, uid)
    return slurm.SUCCESS
end
