// The timeline's state and drawing. The canvas is no taller than the window: lines scroll in it.

const RULER_PX = 22, HEADING_PX = 24, ROW_PX = 18, THIN_PX = 8, GAP_PX = 4, OVERVIEW_PX = 20;
const NARROWEST_NS = 100;
const ARROW_LIMIT = 64;

class Timeline {
    constructor(records) {
        const ops = opSource(records), calls = callSource(records);
        this.records = records;
        this.sources = {engine: ops, stream: ops, calls, ranges: rangeSource(records)};
        this.pathRow = new Row(pathSource(records, ops, calls));
        this.stateRows = records.devices.map(
            (_, device) => new Row(stateSource(records, device, ops.isCopy)));
        for (const track of records.tracks)
            track.rows = track.rows.map(items => new Row(this.sources[track.kind], items));
        this.markPath(ops, 'op');
        this.markPath(calls, 'call');
        this.canvas = byId('lanes');
        this.scroller = byId('scroller');
        this.device = 0;
        this.selection = this.highlight = null;
        this.fadesOffPath = false;
        this.setGrouping('engine');
        this.fit();
    }

    // The overview follows the chosen device, whose lines come into view.
    setDevice(device) {
        if (device !== this.device)
            this.scroller.scrollTop = this.lines.find(line => line.device === device)?.y ?? 0;
        this.device = device;
        this.redraw();
    }

    markPath(source, column) {
        source.onPath = new Uint8Array(source.times.count);
        for (const item of this.records.path[column]) {
            if (item >= 0)
                source.onPath[item] = 1;
        }
    }

    // Lays out `lines`: headings, and rows with a name on the first of each track.
    setGrouping(grouping) {
        const {tracks, devices, processes} = this.records;
        let y = 0;
        const add = (line, height, gap) => {
            this.lines.push({...line, y, height});
            y += height + gap;
        };
        const addTracks = chosen => chosen.forEach(track => track.rows.forEach((row, r) => add(
            {row, name: r ? '' : track.name}, ROW_PX, r < track.rows.length - 1 ? 1 : GAP_PX)));

        this.lines = [];
        if (this.pathRow.items.length) {
            y = GAP_PX;
            add({row: this.pathRow, name: 'Critical path', isBold: true}, ROW_PX, GAP_PX);
        }
        devices.forEach((device, d) => {
            const own = tracks.filter(track => track.kind === grouping && track.owner === d);
            if (!own.length)
                return;
            add({name: device, device: d}, HEADING_PX, 0);
            add({row: this.stateRows[d], name: 'Overlap'}, THIN_PX, GAP_PX + 1);
            addTracks(own);
        });
        processes.forEach((name, p) => {
            const own = tracks.filter(track => track.owner === p &&
                                               (track.kind === 'calls' || track.kind === 'ranges'));
            if (own.length)
                add({name}, HEADING_PX, 0);
            addTracks(own);
        });
        this.height = y + GAP_PX;
        this.canvas.parentElement.style.height = `${this.height}px`;
        this.redraw();
    }

    get gutter() {
        return Math.min(200, this.canvas.clientWidth * 0.3);
    }

    get plotWidth() {
        return this.canvas.clientWidth - this.gutter;
    }

    timeAt(x) {
        return this.from + (x - this.gutter) / this.plotWidth * (this.to - this.from);
    }

    xOf(time) {
        return this.gutter + (time - this.from) / (this.to - this.from) * this.plotWidth;
    }

    setView(from, to) {
        const {startNs, endNs} = this.records;
        const whole = Math.max(endNs - startNs, NARROWEST_NS);
        const span = clamp(to - from, NARROWEST_NS, whole);
        this.from = clamp((from + to - span) / 2, startNs, startNs + whole - span);
        this.to = this.from + span;
        this.redraw();
    }

    // From the first to the last work on a GPU, which may be a small part of the calls' time.
    fit() {
        const rows = this.stateRows.filter(row => row.items.length);
        const from = Math.min(...rows.map(row => row.starts[0]));
        const to = Math.max(...rows.map(row => row.ends.at(-1)));
        if (rows.length)
            this.setView(from - (to - from) / 100, to + (to - from) / 100);
        else
            this.setView(this.records.startNs, this.records.endNs);
    }

    zoom(factor, pivot = (this.from + this.to) / 2) {
        factor = Math.max(factor, NARROWEST_NS / (this.to - this.from));
        this.setView(pivot - (pivot - this.from) * factor, pivot + (this.to - pivot) * factor);
    }

    pan(share) {
        const shift = (this.to - this.from) * share;
        this.setView(this.from + shift, this.to + shift);
    }

    // Marks a stretch of time and brings it into view, with room on both sides.
    reveal(from, to, op = -1) {
        this.highlight = {from, to};
        this.setView(from - 1.5 * (to - from), to + 1.5 * (to - from));
        this.select(op < 0 ? null : {source: this.sources.engine, item: op});
        const line = this.selection && this.lineOf(this.selection.source, op);
        if (line)
            this.scroller.scrollTop = line.y - this.scroller.clientHeight / 2;
        byId('timeline').scrollIntoView({block: 'nearest'});
    }

    select(selection) {
        const description = selection?.source.describe(selection.item);
        this.selection = selection;
        byId('selection').hidden = !selection;
        if (selection)
            byId('selection').replaceChildren(el('b', {}, description.title),
                                              facts(description.facts));
        this.redraw();
    }

    lineOf(source, item) {
        return this.lines.find(line => line.row?.source === source && line.row.has(item));
    }

    hit(x, y) {
        y += this.scroller.scrollTop;
        const line = this.lines.find(l => l.row && y >= l.y && y <= l.y + l.height);
        const slack = 3 * (this.to - this.from) / this.plotWidth;
        const item = line && x >= this.gutter ? line.row.itemAt(this.timeAt(x), slack) : -1;
        return item < 0 ? null : {source: line.row.source, item};
    }

    redraw() {
        this.frame ??= requestAnimationFrame(() => {
            this.frame = null;
            this.draw();
        });
    }

    draw() {
        const height = this.scroller.clientHeight, top = this.scroller.scrollTop;
        const context = freshContext(this.canvas, height);
        const pen = {context, palette: currentPalette(), stripes: stripePattern(context),
                     from: this.from, to: this.to, left: this.gutter, width: this.plotWidth,
                     fadesOffPath: this.fadesOffPath};
        const visible = this.lines.filter(line => line.y + line.height > top &&
                                                  line.y < top + height);
        this.drawOverview(pen);
        this.drawRuler(pen, height);
        context.translate(0, -top);
        visible.forEach(line => this.drawName(pen, line));
        context.beginPath();
        context.rect(this.gutter, top, this.plotWidth, height);
        context.clip();
        visible.forEach(line => line.row?.draw(pen, line.y, line.height));
        this.drawHighlight(pen);
        this.drawSelection(pen);
        byId('window').textContent = `${formatNs(Math.round(this.to - this.from))} shown`;
    }

    drawName({context, palette}, line) {
        const font = context.font;
        if (!line.row || line.isBold)
            context.font = `600 ${font}`;
        context.fillStyle = palette(line.row && !line.isBold ? 'muted' : 'ink');
        if (line.row)
            context.fillText(shortened(line.name, Math.floor(this.gutter / 5.8)),
                             line.isBold ? 0 : 8, line.y + line.height / 2, this.gutter - 14);
        else
            context.fillText(line.name, 0, line.y + line.height / 2 + 1);
        context.font = font;
        context.fillStyle = palette('lane');
        if (line.row)
            context.fillRect(this.gutter, line.y, this.plotWidth, line.height);
    }

    drawOverview(pen) {
        const {startNs, endNs} = this.records;
        const context = freshContext(byId('overview'), OVERVIEW_PX);
        const whole = Math.max(endNs - startNs, NARROWEST_NS);
        const x = time => pen.left + (time - startNs) / whole * pen.width;
        context.fillStyle = pen.palette('muted');
        context.fillText('Whole trace', 0, OVERVIEW_PX / 2);
        context.fillStyle = pen.palette('lane');
        context.fillRect(pen.left, 4, pen.width, OVERVIEW_PX - 8);
        this.stateRows[this.device]?.draw({...pen, context, from: startNs, to: startNs + whole}, 4,
                                          OVERVIEW_PX - 8);
        context.strokeStyle = pen.palette('ink');
        context.lineWidth = 1.5;
        context.strokeRect(x(this.from) + 0.75, 1, Math.max(x(this.to) - x(this.from) - 1.5, 1),
                           OVERVIEW_PX - 2);
    }

    // Times count from the trace's first record, as the report's --from and --to do.
    drawRuler({context: grid, palette}, height) {
        const context = freshContext(byId('ruler'), RULER_PX);
        const step = roundStep((this.to - this.from) * 110 / this.plotWidth);
        const [unit, name] = step >= 1e8 ? [1e9, 's'] : [1e6, 'ms'];
        const decimals = Math.max(0, Math.round(Math.log10(unit) - Math.floor(Math.log10(step))));
        const first = Math.ceil(this.from / step);
        context.fillStyle = palette('muted');
        grid.fillStyle = palette('line');
        for (let n = 0; n < 100 && (first + n) * step <= this.to; n++) {
            const time = (first + n) * step, x = Math.round(this.xOf(time));
            const label = `${(time / unit).toFixed(decimals)} ${name}`;
            context.fillRect(x, RULER_PX - 14, 1, 14);
            if (x + 4 + context.measureText(label).width <= this.canvas.clientWidth)
                context.fillText(label, x + 4, RULER_PX - 8);
            grid.fillRect(x, 0, 1, height);
        }
    }

    drawHighlight({context, palette}) {
        if (!this.highlight)
            return;
        const left = Math.max(this.xOf(this.highlight.from), 0);
        const right = Math.min(this.xOf(this.highlight.to), this.canvas.clientWidth + 1);
        if (right < left)
            return;
        context.fillStyle = palette('accent');
        context.fillRect(left - 1, 0, 1, this.height);
        context.fillRect(right, 0, 1, this.height);
        context.globalAlpha = 0.09;
        context.fillRect(left, 0, right - left, this.height);
        context.globalAlpha = 1;
    }

    boxOf(source, item) {
        const line = this.lineOf(source, item), start = source.times.start[item];
        const x = time => clamp(this.xOf(time), -1e4, 1e4);
        return line && {x: x(start), y: line.y, height: line.height,
                        width: Math.max(x(start + source.times.duration[item]) - x(start), 1)};
    }

    // The selected record's call and that call's work, as indices.
    relatives() {
        const {source, item} = this.selection, callOf = this.records.ops.call;
        if (source === this.sources.engine)
            return {call: callOf[item], ops: [item]};
        const ops = [];
        if (source === this.sources.calls) {
            for (let op = -1; ops.length < ARROW_LIMIT && (op = callOf.indexOf(item, op + 1)) >= 0;)
                ops.push(op);
        }
        return {call: item, ops};
    }

    drawSelection({context, palette}) {
        if (!this.selection)
            return;
        const {call, ops} = this.selection.relatives ??= this.relatives();
        const own = this.boxOf(this.selection.source, this.selection.item);
        const from = ops.length > 0 && this.boxOf(this.sources.calls, call);
        context.strokeStyle = context.fillStyle = palette('ink');
        context.lineWidth = 1.5;
        if (own)
            context.strokeRect(own.x, own.y, own.width, own.height);
        for (const to of from ? ops.map(op => this.boxOf(this.sources.engine, op)) : []) {
            const tip = to.y + to.height, middle = (from.y + tip) / 2;
            context.beginPath();
            context.moveTo(from.x, from.y);
            context.bezierCurveTo(from.x, middle, to.x, middle, to.x, tip + 6);
            context.stroke();
            context.fill(new Path2D(`M${to.x} ${tip} l-4 7 h8 z`));
        }
    }
}
