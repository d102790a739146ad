-- The pieces of a fleet's job, each for one worker. Such a job's `queue` lists its kinds of worker, with spaces between.

CREATE TABLE parts (
    id TEXT PRIMARY KEY,
    job_id TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    kind TEXT NOT NULL,
    share INTEGER NOT NULL,  -- of the search, counted from 0; the part with share = shares gives the kind's result
    shares INTEGER NOT NULL,  -- 0 if one worker does it all
    lease TEXT,  -- of the last attempt
    attempts INTEGER NOT NULL DEFAULT 0,
    progress REAL NOT NULL DEFAULT 0,
    ended INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    result TEXT,
    UNIQUE (job_id, kind, share)
);
