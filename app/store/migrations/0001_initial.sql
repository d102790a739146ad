-- `seq` orders rows by arrival. The JSON columns come last, so that a listing does not read through them.

CREATE TABLE jobs (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    queue TEXT NOT NULL,
    label TEXT,
    state TEXT NOT NULL DEFAULT 'queued' CHECK (state IN ('queued', 'running', 'done', 'failed', 'cancelled')),
    progress REAL NOT NULL DEFAULT 0,
    cancel_requested INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0,
    created_at TEXT NOT NULL,
    started_at TEXT,
    finished_at TEXT,
    machine TEXT,
    m INTEGER,
    n INTEGER,
    k INTEGER,
    error TEXT,
    request TEXT NOT NULL,
    result TEXT
);
CREATE INDEX jobs_by_state ON jobs (state, queue);

CREATE TABLE trials (
    job_id TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    position INTEGER NOT NULL,
    trial TEXT NOT NULL,
    PRIMARY KEY (job_id, position)
);

CREATE TABLE runs (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    label TEXT,
    job_id TEXT REFERENCES jobs (id) ON DELETE SET NULL,
    created_at TEXT NOT NULL,
    machine TEXT NOT NULL,
    cpu TEXT NOT NULL,
    m INTEGER NOT NULL,
    n INTEGER NOT NULL,
    k INTEGER NOT NULL,
    batch INTEGER NOT NULL,
    multi INTEGER NOT NULL,
    kernel TEXT NOT NULL,
    k_block INTEGER NOT NULL,
    n_block INTEGER NOT NULL,
    threads INTEGER NOT NULL,
    source TEXT NOT NULL,
    weights TEXT NOT NULL,
    median_s REAL NOT NULL,
    low_s REAL NOT NULL,
    high_s REAL NOT NULL,
    gops REAL NOT NULL,
    verified INTEGER NOT NULL,
    result TEXT NOT NULL
);
CREATE INDEX runs_by_shape ON runs (m, n, k);
CREATE INDEX runs_by_machine ON runs (machine, cpu);
CREATE INDEX runs_by_job ON runs (job_id);

CREATE TABLE weights (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    label TEXT,
    created_at TEXT NOT NULL,
    dtype TEXT NOT NULL,
    multi INTEGER NOT NULL,
    k INTEGER NOT NULL,
    n INTEGER NOT NULL,
    layout TEXT NOT NULL,
    packed_bytes INTEGER NOT NULL,
    defaults TEXT NOT NULL  -- the bias and quant that came with them
);
