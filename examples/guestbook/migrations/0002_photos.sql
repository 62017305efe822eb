-- The key of an object in the bucket.
ALTER TABLE notes ADD COLUMN photo TEXT;
