// Bandwidth against size: a dot for each of one device's copies. A click shows it on the timeline.

const SCATTER = {height: 250, left: 62, right: 26, top: 10, bottom: 24, cell: 3};

class Scatter {
    constructor(timeline) {
        this.timeline = timeline;
        this.source = timeline.sources.engine;
        this.canvas = byId('scatter');
        this.dots = [];
        this.canvas.onpointermove = event => {
            const dot = this.dotAt(event);
            showTooltip(event, dot && this.source.describe(dot.op));
        };
        this.canvas.onpointerleave = event => showTooltip(event, null);
        this.canvas.onclick = event => {
            const op = this.dotAt(event)?.op, {start, duration} = this.source.times;
            if (op !== undefined)
                timeline.reveal(start[op], start[op] + duration[op], op);
        };
    }

    dotAt(event) {
        const [x, y] = localPoint(event, this.canvas);
        const distance = dot => Math.hypot(dot.x - x, dot.y - y);
        const near = this.dots.filter(dot => distance(dot) < 8);
        return near.sort((a, b) => distance(a) - distance(b))[0];
    }

    // Both axes are logarithmic: copies within a device are a hundred times faster than the link.
    setDevice(device) {
        const ops = this.source.times;
        this.copies = [];
        this.sizes = {low: 8, high: 14};  // powers of four: at least 64 KiB to 256 MiB
        this.rates = {low: 0, high: 2};   // powers of ten: at least 1 to 100 GB/s
        const widen = (axis, value) => {
            axis.low = Math.min(axis.low, Math.ceil(value - 1.05));
            axis.high = Math.max(axis.high, Math.floor(value + 1.05));
        };
        for (let op = 0; op < ops.count; op++) {
            if (ops.device[op] !== device || !this.source.isCopy(op) || !ops.value[op] ||
                !ops.duration[op])
                continue;
            this.copies.push(op);
            widen(this.sizes, Math.log2(ops.value[op]) / 2);
            widen(this.rates, Math.log10(ops.value[op] / ops.duration[op]));
        }
        byId('bandwidth').hidden = this.copies.length === 0;
        this.draw();
    }

    xOf(powerOfFour) {
        const {low, high} = this.sizes, width = this.width - SCATTER.left - SCATTER.right;
        return SCATTER.left + (powerOfFour - low) / (high - low) * width;
    }

    yOf(powerOfTen) {
        const {low, high} = this.rates, height = SCATTER.height - SCATTER.top - SCATTER.bottom;
        return SCATTER.top + (high - powerOfTen) / (high - low) * height;
    }

    drawAxes(context, palette) {
        const {left, right, top, bottom, height} = SCATTER;
        const mark = (box, label, x, y) => {
            context.fillStyle = palette('line');
            context.fillRect(...box.map(Math.round));
            context.fillStyle = palette('muted');
            context.fillText(label, x, y);
        };
        const step = Math.ceil((this.sizes.high - this.sizes.low) * 64 / this.width);
        context.textAlign = 'center';
        for (let power = this.sizes.low; power <= this.sizes.high; power += step)
            mark([this.xOf(power), top, 1, height - top - bottom],
                 power < 0 ? '' : formatBytes(4 ** power), this.xOf(power), height - 10);
        context.textAlign = 'right';
        const factors = this.rates.high - this.rates.low > 3 ? [1] : [1, 2, 5];
        for (let power = this.rates.low; power <= this.rates.high; power++) {
            for (const factor of power < this.rates.high ? factors : [1]) {
                const y = this.yOf(power + Math.log10(factor));
                mark([left, y, this.width - left - right, 1],
                     formatRate(Math.round(factor * 10 ** (power + 9)), 1e9), left - 6, y);
            }
        }
    }

    // Copies of one look within a few pixels share a dot, which bounds the drawing.
    gatherDots() {
        const ops = this.source.times, cells = new Map();
        for (const op of this.copies) {
            const x = this.xOf(Math.log2(ops.value[op]) / 2);
            const y = this.yOf(Math.log10(ops.value[op] / ops.duration[op]));
            const cell = (x / SCATTER.cell << 8 | y / SCATTER.cell) << 4 | ops.direction[op] << 1 |
                         this.source.isStriped(op);
            if (!cells.has(cell))
                cells.set(cell, {op, x, y});
        }
        this.dots = [...cells.values()];
    }

    draw() {
        this.width = this.canvas.clientWidth;
        if (!this.copies.length || !this.width)
            return;
        const context = freshContext(this.canvas, SCATTER.height), palette = currentPalette();
        this.drawAxes(context, palette);
        this.gatherDots();
        context.globalAlpha = 0.75;
        context.lineWidth = 1.5;
        for (const {op, x, y} of this.dots) {
            context.fillStyle = context.strokeStyle = palette(this.source.color(op));
            context.beginPath();
            context.arc(x, y, 3.5, 0, 2 * Math.PI);
            if (this.source.isStriped(op))
                context.stroke();
            else
                context.fill();
        }
    }
}
