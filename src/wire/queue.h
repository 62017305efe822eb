/* The limits that the Forms AtLeastOnceQueue and QueueConsumer fix. */
#pragma once

enum {
    QUEUE_MAX_BODY_BYTES = 127000,
    QUEUE_MAX_BATCH = 100,
    QUEUE_MAX_DELAY_SECONDS = 43200,
    QUEUE_MAX_CONCURRENCY = 250,
};
