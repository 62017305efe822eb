-- The tables of sqlite/format-1.sql, and those that only a cluster needs. Every name and id sorts
-- as ASCII, whatever the database's collation.

CREATE SCHEMA IF NOT EXISTS tako;

CREATE TABLE format (version bigint NOT NULL);
INSERT INTO format VALUES (0);

CREATE TABLE nodes (id bigint PRIMARY KEY, place text NOT NULL, expires timestamptz NOT NULL);

CREATE TABLE snapshots (
    uid text COLLATE "C" NOT NULL,
    generation bigint NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (uid, generation)
);

CREATE TABLE meta (name text COLLATE "C" PRIMARY KEY, value text COLLATE "C" NOT NULL);

CREATE TABLE forms (id bigint PRIMARY KEY, url text COLLATE "C" NOT NULL UNIQUE, contract bytea NOT NULL);

CREATE TABLE spaces (name text COLLATE "C" PRIMARY KEY, unfinished bigint NOT NULL);

CREATE TABLE principals (name text COLLATE "C" PRIMARY KEY, admin bigint NOT NULL);
CREATE INDEX principals_admins ON principals (name) WHERE admin = 1;

CREATE TABLE grants (
    principal text COLLATE "C" NOT NULL,
    space text COLLATE "C" NOT NULL,
    permissions bigint NOT NULL,
    PRIMARY KEY (principal, space)
);
CREATE INDEX grants_by_space ON grants (space);

CREATE TABLE tokens (
    principal text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    hash bytea NOT NULL UNIQUE,
    created_at bigint NOT NULL,
    PRIMARY KEY (principal, id)
);

CREATE TABLE resources (
    seq bigint PRIMARY KEY,
    uid text COLLATE "C" NOT NULL,
    space text COLLATE "C" NOT NULL,
    name text COLLATE "C",
    form bigint NOT NULL,
    offering bytea,
    document bytea,
    spec_len bigint NOT NULL,
    observed_len bigint NOT NULL,
    output_len bigint NOT NULL,
    revision bigint NOT NULL,
    generation bigint NOT NULL,
    observed_generation bigint NOT NULL,
    observed_at bigint NOT NULL,
    phase bigint NOT NULL,
    last_operation text COLLATE "C" NOT NULL,
    retain_until bigint NOT NULL,
    fence bigint NOT NULL,
    parameters bytea,
    state bytea,
    kept bytea,
    drifted bigint NOT NULL DEFAULT 0, -- see store_mark_drift()
    former_name text COLLATE "C" -- once it is deleted
);
CREATE UNIQUE INDEX resources_by_name ON resources (name, space) WHERE name IS NOT NULL;
CREATE INDEX resources_by_place ON resources (space, form, seq) WHERE name IS NOT NULL;
-- Phase 1 is idle.
CREATE INDEX resources_unsettled ON resources (space, phase, name) WHERE phase <> 1 OR drifted > 0;
-- Any Space may be large, whatever the average is, so no plan may look for a name by its Space.
ALTER TABLE resources ALTER space SET (n_distinct = 1);

CREATE TABLE homes (
    id text COLLATE "C" PRIMARY KEY,
    label text NOT NULL,
    inode text NOT NULL,
    address text NOT NULL,
    generation bigint NOT NULL,
    node bigint NOT NULL,
    has_blobs bigint NOT NULL,
    given_up bigint NOT NULL
);

CREATE TABLE placements (
    resource bigint PRIMARY KEY REFERENCES resources ON DELETE CASCADE,
    home text COLLATE "C" NOT NULL
);
CREATE INDEX placements_by_home ON placements (home, resource);

CREATE TABLE links (
    source bigint NOT NULL,
    target bigint NOT NULL,
    generation bigint NOT NULL,
    PRIMARY KEY (source, target)
);
CREATE INDEX links_by_target ON links (target, source);

CREATE TABLE operations (
    seq bigint PRIMARY KEY,
    revision bigint NOT NULL,
    id text COLLATE "C" NOT NULL,
    resource_uid text COLLATE "C" NOT NULL,
    previous bigint NOT NULL,
    form bigint NOT NULL,
    space text COLLATE "C" NOT NULL,
    principal text COLLATE "C" NOT NULL,
    action bigint NOT NULL,
    generation bigint NOT NULL,
    created_at bigint NOT NULL,
    replay_key bytea NOT NULL UNIQUE,
    fingerprint bytea NOT NULL,
    status bigint NOT NULL,
    effect bigint NOT NULL,
    updated_at bigint NOT NULL,
    retain_until bigint NOT NULL,
    due bigint NOT NULL,
    node bigint NOT NULL,
    claim bigint NOT NULL,
    attempts bigint NOT NULL,
    resend bigint NOT NULL,
    inputs_expire bigint NOT NULL,
    input_names bytea,
    inputs_tag bytea,
    inputs bytea,
    kept bytea,
    reason text,
    message text,
    resolved_by text COLLATE "C"
);
CREATE INDEX operations_by_status ON operations (space, status, principal, seq);
CREATE INDEX operations_taken ON operations (node) WHERE node > 0;
CREATE INDEX operations_due ON operations (form, space, due, seq) WHERE due > 0;
CREATE INDEX operations_with_inputs ON operations (inputs_expire) WHERE inputs_expire > 0;
CREATE INDEX operations_finished ON operations (retain_until, seq) WHERE status >= 4;

CREATE TABLE entries (
    space text COLLATE "C" NOT NULL,
    key bytea NOT NULL,
    owner bigint NOT NULL,
    value bytea NOT NULL,
    PRIMARY KEY (space, key)
);

CREATE TABLE collections (seq bigint PRIMARY KEY);

CREATE TABLE items (
    collection bigint NOT NULL,
    key bytea NOT NULL,
    size bigint NOT NULL,
    etag text,
    written_at bigint NOT NULL,
    expires bigint NOT NULL,
    label bytea,
    content text COLLATE "C",
    value bytea,
    PRIMARY KEY (collection, key)
);
CREATE INDEX items_expiring ON items (expires) WHERE expires > 0;

CREATE TABLE parts (
    id text COLLATE "C" PRIMARY KEY,
    content text COLLATE "C" NOT NULL,
    number bigint NOT NULL,
    size bigint NOT NULL,
    etag text,
    due bigint NOT NULL
);
CREATE INDEX parts_by_content ON parts (content, number);
CREATE INDEX parts_due ON parts (due) WHERE due > 0;

CREATE TABLE artifacts (
    digest text COLLATE "C" NOT NULL,
    space text COLLATE "C" NOT NULL,
    owner bigint NOT NULL,
    expires bigint NOT NULL,
    size bigint NOT NULL,
    unused bigint NOT NULL,
    PRIMARY KEY (digest, space, owner)
);
CREATE INDEX artifacts_by_owner ON artifacts (owner, expires);
CREATE INDEX artifacts_uploaded ON artifacts (space, owner, unused, size) WHERE owner = 0;

CREATE TABLE artifact_removals (digest text COLLATE "C" PRIMARY KEY, due bigint NOT NULL);
CREATE INDEX artifact_removals_due ON artifact_removals (due);

CREATE TABLE queues (
    seq bigint PRIMARY KEY,
    delay bigint NOT NULL,
    retention bigint NOT NULL,
    sweep_at bigint NOT NULL,
    consumer text,
    dead_letters text,
    serving bigint NOT NULL,
    batch_size bigint NOT NULL,
    batch_timeout bigint NOT NULL,
    concurrency bigint NOT NULL,
    max_retries bigint NOT NULL,
    retry_delay bigint NOT NULL,
    wake_at bigint NOT NULL,
    busy text
);

CREATE TABLE messages (
    queue bigint NOT NULL,
    accepted bigint NOT NULL,
    id text COLLATE "C" NOT NULL,
    visible bigint NOT NULL,
    attempts bigint NOT NULL,
    holder bigint NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (queue, accepted, id)
);
CREATE INDEX messages_waiting ON messages (queue, visible) WHERE holder = 0;
CREATE INDEX messages_held ON messages (queue, holder) WHERE holder > 0;

CREATE TABLE v1_packages (
    name text COLLATE "C" PRIMARY KEY,
    schema_digest text COLLATE "C" NOT NULL,
    package_digest text COLLATE "C" NOT NULL,
    target text COLLATE "C" NOT NULL,
    publisher text COLLATE "C",
    revoked bigint NOT NULL,
    definition bytea NOT NULL
);

CREATE TABLE v1_pins (policy text COLLATE "C" PRIMARY KEY, pin bytea NOT NULL);

CREATE TABLE v1_resources (
    seq bigint PRIMARY KEY,
    uid text COLLATE "C" NOT NULL,
    space text COLLATE "C" NOT NULL,
    address text COLLATE "C" NOT NULL,
    form text COLLATE "C" NOT NULL,
    generation bigint NOT NULL,
    revision bigint NOT NULL,
    document bytea NOT NULL,
    held bytea,
    wanted bytea,
    UNIQUE (space, address)
);

CREATE TABLE v1_results (seq bigint PRIMARY KEY, document bytea NOT NULL);

CREATE TABLE v1_replays (
    key text COLLATE "C" PRIMARY KEY,
    fingerprint text COLLATE "C" NOT NULL,
    space text COLLATE "C",
    uid text COLLATE "C",
    operation text COLLATE "C",
    expires bigint NOT NULL,
    status bigint NOT NULL,
    revision bigint NOT NULL,
    body bytea NOT NULL
);
CREATE INDEX v1_replays_by_uid ON v1_replays (uid);
CREATE INDEX v1_replays_expiring ON v1_replays (expires);

CREATE TABLE v1_manifests (
    holder text COLLATE "C" PRIMARY KEY,
    space text COLLATE "C" NOT NULL,
    digest text COLLATE "C" NOT NULL,
    committed bigint NOT NULL,
    expires bigint NOT NULL,
    document bytea NOT NULL
);
CREATE INDEX v1_manifests_by_digest ON v1_manifests (digest, space);
CREATE INDEX v1_manifests_expiring ON v1_manifests (expires);

CREATE TABLE claims (
    kind text COLLATE "C" NOT NULL,
    claimed text COLLATE "C" NOT NULL,
    holder bigint NOT NULL,
    PRIMARY KEY (kind, claimed)
);
CREATE INDEX claims_by_holder ON claims (holder);

CREATE TABLE workflow_counts (
    workflow bigint NOT NULL,
    status bigint NOT NULL,
    instances bigint NOT NULL,
    PRIMARY KEY (workflow, status)
);

CREATE TABLE workflow_instances (
    seq bigint PRIMARY KEY,
    workflow bigint NOT NULL,
    id bytea NOT NULL,
    created_at bigint NOT NULL,
    status bigint NOT NULL,
    changed_at bigint NOT NULL,
    terminating bigint NOT NULL,
    crashes bigint NOT NULL,
    steps bigint NOT NULL,
    latest bytea,
    reason text,
    message bytea
);
CREATE UNIQUE INDEX workflow_instances_by_id ON workflow_instances (workflow, id);
CREATE INDEX workflow_instances_by_status ON workflow_instances (workflow, status, id);

CREATE TABLE workflow_steps (
    instance bigint NOT NULL,
    name bytea NOT NULL,
    number bigint NOT NULL,
    kind bigint NOT NULL,
    began_at bigint NOT NULL,
    max_attempts bigint NOT NULL,
    first_delay bigint NOT NULL,
    max_delay bigint NOT NULL,
    exponential bigint NOT NULL,
    type bytea,
    state bigint NOT NULL,
    attempts bigint NOT NULL,
    due bigint NOT NULL,
    ended_at bigint NOT NULL,
    message bytea,
    PRIMARY KEY (instance, name)
);

CREATE TABLE workflow_documents (
    instance bigint NOT NULL,
    slot bigint NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (instance, slot)
);

CREATE TABLE workflow_events (
    instance bigint NOT NULL,
    number bigint NOT NULL,
    type bytea NOT NULL,
    accepted_at bigint NOT NULL,
    size bigint NOT NULL,
    payload bytea,
    PRIMARY KEY (instance, number)
);

CREATE TABLE certificates (
    hostname text COLLATE "C" PRIMARY KEY,
    sealed bytea NOT NULL,
    renew_at bigint NOT NULL,
    expires bigint NOT NULL,
    challenge bytea NOT NULL
);

CREATE TABLE timers (
    kind text COLLATE "C" NOT NULL,
    owner text COLLATE "C" NOT NULL,
    name bytea NOT NULL,
    next bigint NOT NULL,
    owed bigint NOT NULL,
    wake bigint NOT NULL,
    node bigint NOT NULL,
    claim bigint NOT NULL,
    attempts bigint NOT NULL,
    PRIMARY KEY (kind, owner, name)
);
CREATE INDEX timers_by_wake ON timers (kind, wake) WHERE wake > 0;
CREATE INDEX timers_by_owner ON timers (kind, owner, wake) WHERE wake <> 0;
CREATE INDEX timers_taken ON timers (node) WHERE node > 0;
