#include "agent/daemon/verb.h"

const struct module stay_module = {0};
