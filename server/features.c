#include "server/feature.h"

/* The order is that of the sidebar. */
#define EACH_FEATURE(X)                                                                                                \
    X(commands)                                                                                                        \
    X(submit)                                                                                                          \
    X(jobs)                                                                                                            \
    X(apps)                                                                                                            \
    X(cluster)                                                                                                         \
    X(fairshare)                                                                                                       \
    X(usage)                                                                                                           \
    X(storage)                                                                                                         \
    X(models)                                                                                                          \
    X(keys)                                                                                                            \
    X(groups)                                                                                                          \
    X(requests)                                                                                                        \
    X(notifications)                                                                                                   \
    X(slack)                                                                                                           \
    X(tokens)                                                                                                          \
    X(sign_in)                                                                                                         \
    X(sso)                                                                                                             \
    X(people)                                                                                                          \
    X(stay)                                                                                                            \
    X(access)                                                                                                          \
    X(directory)                                                                                                       \
    X(node_checks)                                                                                                     \
    X(admin)                                                                                                           \
    X(operations)                                                                                                      \
    X(help)                                                                                                            \
    X(openapi)

#define DECLARE(name) extern const struct feature name##_feature;
#define LIST(name) &name##_feature,

EACH_FEATURE(DECLARE)

const struct feature *const features[] = {EACH_FEATURE(LIST) NULL};
