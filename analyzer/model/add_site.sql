INSERT OR IGNORE INTO call_sites (stack_id, function, file, line, module, module_offset)
VALUES (?1, ?2, ?3, nullif(?4, -1), ?5, nullif(?6, -1));
