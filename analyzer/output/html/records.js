// The trace's records, as records.c packs them: one typed array per column.

const OP_KERNEL = 0, OP_COPY = 1, OP_MEMSET = 2;

async function unpack(base64) {
    const text = atob(base64);
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++)
        bytes[i] = text.charCodeAt(i);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream('deflate'));
    return new Uint8Array(await new Response(stream).arrayBuffer());
}

// Arithmetic in place of shifts, which would stop at 32 bits.
function numberReader(bytes) {
    let at = 0;
    return () => {
        let byte = bytes[at++];
        const sign = byte & 1 ? -1 : 1;
        let value = (byte & 127) >> 1;
        for (let weight = 64; byte & 128; weight *= 128) {
            byte = bytes[at++];
            value += (byte & 127) * weight;
        }
        return sign * value;
    };
}

// Each column is [name, array type, whether it holds differences from the record before].
function readTable(next, columns) {
    const count = next();
    const arrays = columns.map(([, Type]) => new Type(count));
    const isRelative = columns.map(column => column[2]);
    for (let i = 0; i < count; i++) {
        for (let c = 0; c < arrays.length; c++)
            arrays[c][i] = next() + (isRelative[c] && i > 0 ? arrays[c][i - 1] : 0);
    }
    return {count, ...Object.fromEntries(columns.map(([name], c) => [name, arrays[c]]))};
}

async function loadRecords(layout) {
    const next = numberReader(await unpack(byId('records').textContent));
    const timed = [['start', Float64Array, true], ['duration', Float64Array]];
    byId('records').remove();

    const records = {
        ...layout,
        ops: readTable(next, [...timed, ['value', Float64Array], ['call', Int32Array, true],
                              ['stream', Int32Array], ['device', Uint8Array], ['kind', Uint8Array],
                              ['role', Uint8Array], ['direction', Uint8Array],
                              ['memory', Uint8Array]]),
        calls: readTable(next, [...timed, ['kind', Uint8Array], ['api', Int32Array],
                                ['site', Int32Array], ['range', Int32Array],
                                ['bytes', Float64Array], ['action', Uint8Array],
                                ['reason', Uint8Array]]),
        ranges: readTable(next, [...timed, ['name', Int32Array]]),
        path: readTable(next, [...timed, ['op', Int32Array, true], ['call', Int32Array, true],
                               ['kind', Uint8Array]]),
    };
    for (const track of records.tracks) {
        track.rows = Array.from({length: next()},
                                () => readTable(next, [['item', Int32Array, true]]).item);
    }
    return records;
}
