/* The methods that reach a Resource's data. */
#pragma once

#include <stdbool.h>

/*
 * Whether the method changes nothing: the Host then asks for `read` in place of `write`, and a
 * client knows that a failed call had no effect. The name decides, in every kind of Resource.
 */
bool method_only_reads(const char *method);
