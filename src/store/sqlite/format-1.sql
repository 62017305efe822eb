-- Times are milliseconds since 1970, with 0 for none. `seq` is the time part of an id, so rows are
-- added at the end and lie in the order of their ids. store/records.h explains the columns.

CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE forms (id INTEGER PRIMARY KEY, url TEXT NOT NULL UNIQUE, contract BLOB NOT NULL);

CREATE TABLE spaces (name TEXT PRIMARY KEY, unfinished INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE principals (name TEXT PRIMARY KEY, admin INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX principals_admins ON principals (name) WHERE admin = 1;

CREATE TABLE grants (
    principal TEXT NOT NULL,
    space TEXT NOT NULL,
    permissions INTEGER NOT NULL,
    PRIMARY KEY (principal, space)
) WITHOUT ROWID;
CREATE INDEX grants_by_space ON grants (space);

CREATE TABLE tokens (
    principal TEXT NOT NULL,
    id TEXT NOT NULL,
    hash BLOB NOT NULL UNIQUE,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (principal, id)
) WITHOUT ROWID;

-- What a read needs comes first, so that SQLite decodes no more of the row.
CREATE TABLE resources (
    seq INTEGER PRIMARY KEY,
    uid TEXT NOT NULL,
    space TEXT NOT NULL,
    name TEXT,
    form INTEGER NOT NULL,
    offering BLOB,
    document BLOB,
    spec_len INTEGER NOT NULL,
    observed_len INTEGER NOT NULL,
    output_len INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    generation INTEGER NOT NULL,
    observed_generation INTEGER NOT NULL,
    observed_at INTEGER NOT NULL,
    phase INTEGER NOT NULL,
    last_operation TEXT NOT NULL,
    retain_until INTEGER NOT NULL,
    fence INTEGER NOT NULL,
    parameters BLOB,
    state BLOB,
    kept BLOB,
    drifted INTEGER NOT NULL DEFAULT 0, -- see store_mark_drift()
    former_name TEXT -- once it is deleted
);
CREATE UNIQUE INDEX resources_by_name ON resources (name, space) WHERE name IS NOT NULL;
CREATE INDEX resources_by_place ON resources (space, form) WHERE name IS NOT NULL;
-- Phase 1 is idle.
CREATE INDEX resources_unsettled ON resources (space, phase, name) WHERE phase <> 1 OR drifted > 0;

CREATE TABLE links (
    source INTEGER NOT NULL,
    target INTEGER NOT NULL,
    generation INTEGER NOT NULL,
    PRIMARY KEY (source, target)
) WITHOUT ROWID;
CREATE INDEX links_by_target ON links (target);

CREATE TABLE operations (
    seq INTEGER PRIMARY KEY,
    revision INTEGER NOT NULL,
    id TEXT NOT NULL,
    resource_uid TEXT NOT NULL,
    previous INTEGER NOT NULL,
    form INTEGER NOT NULL,
    space TEXT NOT NULL,
    principal TEXT NOT NULL,
    action INTEGER NOT NULL,
    generation INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    replay_key BLOB NOT NULL UNIQUE,
    fingerprint BLOB NOT NULL,
    status INTEGER NOT NULL,
    effect INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    retain_until INTEGER NOT NULL,
    due INTEGER NOT NULL,
    node INTEGER NOT NULL,
    claim INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    resend INTEGER NOT NULL,
    inputs_expire INTEGER NOT NULL,
    input_names BLOB,
    inputs_tag BLOB,
    inputs BLOB,
    kept BLOB,
    reason TEXT,
    message TEXT,
    resolved_by TEXT
);
CREATE INDEX operations_by_status ON operations (space, status, principal);
CREATE INDEX operations_due ON operations (form, space, due) WHERE due > 0;
CREATE INDEX operations_with_inputs ON operations (inputs_expire) WHERE inputs_expire > 0;
-- Statuses 4 and 5 are succeeded and failed.
CREATE INDEX operations_finished ON operations (retain_until) WHERE status >= 4;

-- KeyValueEntry's collection.
CREATE TABLE entries (
    space TEXT NOT NULL,
    key BLOB NOT NULL,
    owner INTEGER NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (space, key)
) WITHOUT ROWID;

-- KV namespaces and buckets: see store/items.h. `value` is last, so that a list reads none of it.
CREATE TABLE collections (seq INTEGER PRIMARY KEY);

CREATE TABLE items (
    collection INTEGER NOT NULL,
    key BLOB NOT NULL,
    size INTEGER NOT NULL,
    etag TEXT,
    written_at INTEGER NOT NULL,
    expires INTEGER NOT NULL,
    label BLOB,
    content TEXT,
    value BLOB
);
CREATE UNIQUE INDEX items_by_key ON items (collection, key);
CREATE INDEX items_expiring ON items (expires) WHERE expires > 0;

CREATE TABLE parts (
    id TEXT PRIMARY KEY,
    content TEXT NOT NULL,
    number INTEGER NOT NULL,
    size INTEGER NOT NULL,
    etag TEXT,
    due INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX parts_by_content ON parts (content, number);
CREATE INDEX parts_due ON parts (due) WHERE due > 0;

-- store/artifacts.h explains these. An upload has the owner 0, and only an upload expires.
CREATE TABLE artifacts (
    digest TEXT NOT NULL,
    space TEXT NOT NULL,
    owner INTEGER NOT NULL,
    expires INTEGER NOT NULL,
    size INTEGER NOT NULL,
    unused INTEGER NOT NULL,
    PRIMARY KEY (digest, space, owner)
) WITHOUT ROWID;
CREATE INDEX artifacts_by_owner ON artifacts (owner, expires);
CREATE INDEX artifacts_uploaded ON artifacts (space, owner, unused, size) WHERE owner = 0;

CREATE TABLE artifact_removals (digest TEXT PRIMARY KEY, due INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX artifact_removals_due ON artifact_removals (due);

-- store/messages.h explains these.
CREATE TABLE queues (
    seq INTEGER PRIMARY KEY,
    delay INTEGER NOT NULL,
    retention INTEGER NOT NULL,
    sweep_at INTEGER NOT NULL,
    consumer TEXT,
    dead_letters TEXT,
    serving INTEGER NOT NULL,
    batch_size INTEGER NOT NULL,
    batch_timeout INTEGER NOT NULL,
    concurrency INTEGER NOT NULL,
    max_retries INTEGER NOT NULL,
    retry_delay INTEGER NOT NULL,
    wake_at INTEGER NOT NULL,
    busy TEXT
);

CREATE TABLE messages (
    queue INTEGER NOT NULL,
    accepted INTEGER NOT NULL,
    id TEXT NOT NULL,
    visible INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    holder INTEGER NOT NULL,
    body BLOB NOT NULL
);
CREATE UNIQUE INDEX messages_by_age ON messages (queue, accepted, id);
CREATE INDEX messages_waiting ON messages (queue, visible) WHERE holder = 0;
CREATE INDEX messages_held ON messages (queue, holder) WHERE holder > 0;

-- Host API v1; store/v1.h explains the columns.
CREATE TABLE v1_packages (
    name TEXT PRIMARY KEY,
    schema_digest TEXT NOT NULL,
    package_digest TEXT NOT NULL,
    target TEXT NOT NULL,
    publisher TEXT,
    revoked INTEGER NOT NULL,
    definition BLOB NOT NULL
);

CREATE TABLE v1_pins (policy TEXT PRIMARY KEY, pin BLOB NOT NULL);

CREATE TABLE v1_resources (
    seq INTEGER PRIMARY KEY,
    uid TEXT NOT NULL,
    space TEXT NOT NULL,
    address TEXT NOT NULL,
    form TEXT NOT NULL,
    generation INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    document BLOB NOT NULL,
    held BLOB,
    wanted BLOB,
    UNIQUE (space, address)
);

CREATE TABLE v1_results (seq INTEGER PRIMARY KEY, document BLOB NOT NULL);

CREATE TABLE v1_replays (
    key TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    space TEXT,
    uid TEXT,
    operation TEXT,
    expires INTEGER NOT NULL,
    status INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX v1_replays_by_uid ON v1_replays (uid);
CREATE INDEX v1_replays_expiring ON v1_replays (expires);

CREATE TABLE v1_manifests (
    holder TEXT PRIMARY KEY,
    space TEXT NOT NULL,
    digest TEXT NOT NULL,
    committed INTEGER NOT NULL,
    expires INTEGER NOT NULL,
    document BLOB NOT NULL
);
CREATE INDEX v1_manifests_by_digest ON v1_manifests (digest, space);
CREATE INDEX v1_manifests_expiring ON v1_manifests (expires);

-- Names that one Resource holds at a time.
CREATE TABLE claims (
    kind TEXT NOT NULL,
    claimed TEXT NOT NULL,
    holder INTEGER NOT NULL,
    PRIMARY KEY (kind, claimed)
) WITHOUT ROWID;
CREATE INDEX claims_by_holder ON claims (holder);

-- What ACME has given for a claimed host name; store/certificates.h explains the columns.
CREATE TABLE certificates (
    hostname TEXT PRIMARY KEY,
    sealed BLOB NOT NULL,
    renew_at INTEGER NOT NULL,
    expires INTEGER NOT NULL,
    challenge BLOB NOT NULL
);

-- Durable timers; store/timers.h explains the columns.
CREATE TABLE workflow_counts (
    workflow INTEGER NOT NULL,
    status INTEGER NOT NULL,
    instances INTEGER NOT NULL,
    PRIMARY KEY (workflow, status)
) WITHOUT ROWID;

CREATE TABLE workflow_instances (
    seq INTEGER PRIMARY KEY,
    workflow INTEGER NOT NULL,
    id BLOB NOT NULL,
    created_at INTEGER NOT NULL,
    status INTEGER NOT NULL,
    changed_at INTEGER NOT NULL,
    terminating INTEGER NOT NULL,
    crashes INTEGER NOT NULL,
    steps INTEGER NOT NULL,
    latest BLOB,
    reason TEXT,
    message BLOB
);
CREATE UNIQUE INDEX workflow_instances_by_id ON workflow_instances (workflow, id);
CREATE INDEX workflow_instances_by_status ON workflow_instances (workflow, status, id);

CREATE TABLE workflow_steps (
    instance INTEGER NOT NULL,
    name BLOB NOT NULL,
    number INTEGER NOT NULL,
    kind INTEGER NOT NULL,
    began_at INTEGER NOT NULL,
    max_attempts INTEGER NOT NULL,
    first_delay INTEGER NOT NULL,
    max_delay INTEGER NOT NULL,
    exponential INTEGER NOT NULL,
    type BLOB,
    state INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    due INTEGER NOT NULL,
    ended_at INTEGER NOT NULL,
    message BLOB,
    PRIMARY KEY (instance, name)
) WITHOUT ROWID;

CREATE TABLE workflow_documents (
    instance INTEGER NOT NULL,
    slot INTEGER NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (instance, slot)
);

CREATE TABLE workflow_events (
    instance INTEGER NOT NULL,
    number INTEGER NOT NULL,
    type BLOB NOT NULL,
    accepted_at INTEGER NOT NULL,
    size INTEGER NOT NULL,
    payload BLOB,
    PRIMARY KEY (instance, number)
);

CREATE TABLE timers (
    kind TEXT NOT NULL,
    owner TEXT NOT NULL,
    name BLOB NOT NULL,
    next INTEGER NOT NULL,
    owed INTEGER NOT NULL,
    wake INTEGER NOT NULL,
    node INTEGER NOT NULL,
    claim INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    PRIMARY KEY (kind, owner, name)
) WITHOUT ROWID;
CREATE INDEX timers_by_wake ON timers (kind, wake) WHERE wake > 0;
CREATE INDEX timers_by_owner ON timers (kind, owner, wake) WHERE wake <> 0;
CREATE INDEX timers_taken ON timers (node) WHERE node > 0;
