-- Which gemmtune timed a run. Earlier runs do not say.

ALTER TABLE runs ADD COLUMN version TEXT;
