-- What tells one row of a list from another, and the request that would repeat a run.

ALTER TABLE jobs ADD COLUMN batch INTEGER;
ALTER TABLE jobs ADD COLUMN multi INTEGER;
ALTER TABLE jobs ADD COLUMN steps TEXT NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN types TEXT NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN shapes INTEGER;
ALTER TABLE jobs ADD COLUMN model TEXT;

UPDATE jobs SET
    batch = coalesce(json_extract(request, '$.batch'), 1),
    multi = coalesce(json_extract(request, '$.multi'), 1)
WHERE m NOT NULL;

UPDATE jobs SET
    shapes = json_array_length(request, '$.shapes'),
    steps = coalesce((
        SELECT group_concat(json_extract(value, '$.op'), '+') FROM json_each(request, '$.epilogue') WHERE type = 'object'
    ), '');

ALTER TABLE runs ADD COLUMN samples INTEGER;
ALTER TABLE runs ADD COLUMN types TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN name TEXT;
ALTER TABLE runs ADD COLUMN request TEXT;

UPDATE runs SET
    samples = coalesce(json_extract(result, '$.timings.samples'), json_extract(result, '$.best.samples')),
    request = (SELECT request FROM jobs WHERE jobs.id = runs.job_id AND jobs.kind = 'tune');

-- The fastest run of each product depends on the filters, so it cannot be a view.
DROP VIEW best_runs;
