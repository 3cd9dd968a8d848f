-- What the loader reads. Each query follows a line with its table's name.

-- strings
SELECT id, text FROM strings;

-- processes
SELECT id, source, host, program, command, mode, pid, rank, usable_cores, start_ns, end_ns,
       clean_exit
FROM processes ORDER BY id;

-- devices
SELECT id, uuid, name, copy_engines, sm_count, cc_major, cc_minor FROM devices;

-- streams
SELECT id, process_id, device, context, kind FROM streams;

-- modules
SELECT id, path, build_id, load_address FROM modules;

-- stack_frames
SELECT stack_id, address, module_id FROM stack_frames ORDER BY stack_id, depth;

-- call_sites
SELECT stack_id, function, file, line, module, module_offset FROM call_sites;

-- calls
SELECT start_ns, end_ns, id, process_id, thread, kind, api_id, stream_id, event, stack_id, result
FROM calls ORDER BY id;

-- copy_calls
SELECT call_id, bytes, direction, host_memory, host_address, is_async, action, reason, landed_bytes
FROM copy_calls;

-- kernels
SELECT start_ns, end_ns, device, stream_id, call_id, graph_id, channel_id, name_id, blocks
FROM kernels;

-- copies
SELECT start_ns, end_ns, device, stream_id, call_id, graph_id, channel_id, bytes, direction,
       src_memory, dst_memory, role, channel_type
FROM copies;

-- memsets
SELECT start_ns, end_ns, device, stream_id, call_id, graph_id, channel_id, bytes FROM memsets;

-- nvtx_ranges
SELECT start_ns, end_ns, process_id, thread, name_id FROM nvtx_ranges;

-- gaps
SELECT kind, records, since_ns, detail FROM gaps;
