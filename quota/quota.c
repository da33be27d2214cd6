#include "quota/quota.h"
