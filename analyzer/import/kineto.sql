-- A PyTorch profiler trace is of one process, which only its API calls name.

CREATE TEMP TABLE the_process AS SELECT coalesce(min(pid), 0) AS pid FROM staged_calls;

UPDATE staged_work SET pid = (SELECT pid FROM the_process);
UPDATE staged_arguments SET pid = (SELECT pid FROM the_process);
UPDATE staged_ranges SET pid = (SELECT pid FROM the_process);
UPDATE staged_calls SET pid = (SELECT pid FROM the_process)
WHERE pid != (SELECT pid FROM the_process);

-- Pid 0 names GPU 0 there, and no program.
DELETE FROM staged_processes WHERE pid = 0;
