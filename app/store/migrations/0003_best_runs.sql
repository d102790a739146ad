-- Runs of one shape can be compared only if they have the same epilogue.

ALTER TABLE runs ADD COLUMN epilogue TEXT NOT NULL DEFAULT '';

UPDATE runs SET epilogue = coalesce(json_extract(result, '$.workload.epilogue'), '') WHERE kind = 'run';

-- A tuning's workload is "step+step+stage": trim the stage, then the plus before it.
UPDATE runs SET epilogue = coalesce(json_extract(result, '$.workload'), '') WHERE kind = 'tune';
UPDATE runs SET epilogue = rtrim(rtrim(epilogue, replace(epilogue, '+', '')), '+') WHERE kind = 'tune';

-- Beside min(), SQLite takes a bare column from the row that has the minimum.
CREATE VIEW best_runs AS SELECT * FROM runs WHERE seq IN (
    SELECT seq FROM (
        SELECT seq, min(median_s) FROM runs WHERE verified
        GROUP BY machine, cpu, m, n, k, batch, multi, epilogue, weights
    )
);
