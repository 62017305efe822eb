#include "wire/methods.h"

#include "base/mem.h"
#include "base/str.h"

bool method_only_reads(const char *method)
{
    static const char *const reads[] = {"document", "download", "export", "get",  "getWithMetadata",
                                        "head",     "inspect",  "ledger", "list", "peek",
                                        "query",    "status"};

    return str_index(str_of(method), reads, COUNT(reads)) >= 0;
}
