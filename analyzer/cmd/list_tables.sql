SELECT name, type,
       (SELECT group_concat(c.name, ', ') FROM pragma_table_info(t.name) c) AS columns
FROM (SELECT name, type FROM sqlite_schema UNION SELECT name, type FROM sqlite_temp_schema) t
WHERE type IN ('table', 'view')
ORDER BY type, name;
