/* For work on a store whose drivers are not at hand. */
#pragma once

#include "store/records.h"
#include "wire/descriptor.h"

/* A new descriptor, as far as the Form's recorded contract gives it; NULL if that is damaged. */
struct descriptor *contract_descriptor(const struct form_record *form);
