-- What the loader reads. Each query follows a line with its table's name.
-- take() hands a row to its reader and is never true. That is faster than returning rows.

-- strings
SELECT 0 FROM strings
WHERE take(id, text);

-- processes
SELECT 0 FROM processes
WHERE take(id, source, host, program, command, mode, pid, rank, usable_cores, start_ns, end_ns,
           clean_exit, slipstream_version)
ORDER BY id;

-- devices
SELECT 0 FROM devices
WHERE take(id, uuid, name, copy_engines, sm_count, cc_major, cc_minor);

-- streams
SELECT 0 FROM streams
WHERE take(id, process_id, device, context, kind);

-- modules
SELECT 0 FROM modules
WHERE take(id, path, build_id, load_address);

-- stack_frames
SELECT 0 FROM stack_frames
WHERE take(stack_id, address, module_id)
ORDER BY stack_id, depth;

-- call_sites
SELECT 0 FROM call_sites
WHERE take(stack_id, function, file, line, module, module_offset);

-- call_site_details
SELECT 0 FROM call_site_details
WHERE take(stack_id, framework, operation, is_backward, source);

-- python_files
SELECT 0 FROM python_files
WHERE take(id, path, package, checksum);

-- python_stack_frames
SELECT 0 FROM python_stack_frames
WHERE take(stack_id, file_id, function_id, line)
ORDER BY stack_id, depth;

-- threads
SELECT 0 FROM threads
WHERE take(process_id, thread, name);

-- calls
SELECT 0 FROM calls
WHERE take(start_ns, end_ns, id, process_id, thread, kind, api_id, stream_id, event, stack_id,
           result)
ORDER BY id;

-- copy_calls
SELECT 0 FROM copy_calls
WHERE take(call_id, bytes, direction, host_memory, host_address, is_async, action, reason,
           landed_bytes);

-- untouched_memory
SELECT 0 FROM untouched_memory
WHERE take(call_id, bytes);

-- kernels
SELECT 0 FROM kernels
WHERE take(start_ns, end_ns, device, stream_id, call_id, graph_id, channel_id, name_id, blocks);

-- copies
SELECT 0 FROM copies
WHERE take(start_ns, end_ns, device, stream_id, call_id, graph_id, channel_id, bytes, direction,
           src_memory, dst_memory, role, channel_type);

-- memsets
SELECT 0 FROM memsets
WHERE take(start_ns, end_ns, device, stream_id, call_id, graph_id, channel_id, bytes);

-- nvtx_ranges
SELECT 0 FROM nvtx_ranges
WHERE take(start_ns, end_ns, process_id, thread, name_id);

-- timing_pauses
SELECT 0 FROM timing_pauses
WHERE take(start_ns, end_ns);

-- gaps
SELECT 0 FROM gaps
WHERE take(kind, records, since_ns, detail);
