/* Joins a target to libFuzzer. Its seeds go into the corpus, which is the last argument. */
#include "base/file.h"
#include "fuzz.h"

#include <fcntl.h>

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *corpus;

void seed(struct str input)
{
    static unsigned count;
    AUTO_FREE char *path = xasprintf("%s/seed-%u", corpus, count++);
    AUTO_FD fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    if (fd >= 0) /* else the argument is one input, to be run again */
        file_write_fd(fd, input);
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    corpus = (*argv)[*argc - 1];
    fuzz_start();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_one((struct str){(const char *)data, size});
    return 0;
}
