/* SQL on mirror.job: whose a job is, and the one rule for who sees it. */
#pragma once

#include "server/groups/groups.h"

/* A login without a cluster account owns no job, even if a Unix user has its name. */
#define MY_CLUSTER_NAME "(SELECT username FROM person WHERE id = :me AND uid IS NOT NULL)"
/* Until the agent has made a group, an account of that name is somebody else's. */
#define ACCOUNTS_OF(teams) "(SELECT name FROM team WHERE gid IS NOT NULL AND id IN " teams ")"

#define JOB_IS_MINE "job.username IS " MY_CLUSTER_NAME
#define JOB_IS_VISIBLE "(:admin OR " JOB_IS_MINE " OR +job.account IN " ACCOUNTS_OF(MY_TEAMS) ")"
#define JOB_MAY_BE_CANCELLED "(:admin OR " JOB_IS_MINE " OR job.account IN " ACCOUNTS_OF(TEAMS_I_LEAD) ")"
