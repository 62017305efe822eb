#include "wire/workflow.h"

const char *const instance_status_names[] = {
    "queued", "running", "sleeping", "waiting", "complete", "errored", "terminated",
};
