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

// The next `count` numbers. Arithmetic stands in place of shifts, which would stop at 32 bits.
function readNumbers(input, count, isRelative) {
    const {bytes} = input, numbers = new Float64Array(count);
    let at = input.at, previous = 0;
    for (let i = 0; i < count; i++) {
        let byte = bytes[at++], value = (byte & 127) >> 1;
        const sign = byte & 1 ? -1 : 1;
        for (let weight = 64; byte & 128; weight *= 128) {
            byte = bytes[at++];
            value += (byte & 127) * weight;
        }
        numbers[i] = previous = sign * value + (isRelative ? previous : 0);
    }
    input.at = at;
    return numbers;
}

// Each column is [name, array type, whether it holds differences from the record before].
function readTable(input, columns) {
    const [count] = readNumbers(input, 1), table = {count};
    for (const [name, Type, isRelative] of columns)
        table[name] = new Type(readNumbers(input, count, isRelative));
    return table;
}

async function loadRecords(layout) {
    const input = {bytes: await unpack(byId('records').textContent), at: 0};
    const timed = [['start', Float64Array, true], ['duration', Float64Array]];
    byId('records').remove();

    const ops = readTable(input, [
        ...timed, ['value', Float64Array], ['call', Int32Array, true], ['stream', Int32Array],
        ['device', Uint8Array], ['kind', Uint8Array], ['role', Uint8Array],
        ['direction', Uint8Array], ['memory', Uint8Array]]);
    const calls = readTable(input, [
        ...timed, ['kind', Uint8Array], ['api', Int32Array], ['site', Int32Array],
        ['range', Int32Array], ['bytes', Float64Array], ['action', Uint8Array],
        ['reason', Uint8Array]]);
    const ranges = readTable(input, [...timed, ['name', Int32Array]]);
    const path = readTable(input, [
        ...timed, ['op', Int32Array, true], ['call', Int32Array, true], ['kind', Uint8Array]]);
    for (const track of layout.tracks) {
        track.rows = Array.from({length: readNumbers(input, 1)[0]},
                                () => readTable(input, [['item', Int32Array, true]]).item);
    }
    return {...layout, ops, calls, ranges, path};
}
