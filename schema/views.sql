-- The views of a trace.

-- The program's own copies, whole or in chunks: no overhead of the shim's, and no migrations.
CREATE VIEW program_copies AS
SELECT * FROM copies WHERE role IN (1, 2);
