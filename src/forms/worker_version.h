#pragma once

#include "forms/edge.h"

int worker_version_admit(const struct form_change *change, struct problem *problem);
