// One line of the timeline: records that do not overlap, in order of time.
// Drawing costs a binary search per pixel at most, however many records there are.

const LABEL_MIN_PX = 34;
const CHARACTER_PX = 4;  // no text is narrower on average

class Row {
    // Without `items`, the row holds all of the source's records.
    constructor(source, items) {
        const {start, duration} = source.times;
        this.source = source;
        this.items = items ?? new Int32Array(start.length).map((_, i) => i);
        this.starts = new Float64Array(this.items.length);
        this.ends = new Float64Array(this.items.length);
        this.busy = new Float64Array(this.items.length);  // summed up to each record's end
        for (let k = 0, end = -Infinity, busy = 0; k < this.items.length; k++) {
            this.starts[k] = start[this.items[k]];
            this.ends[k] = end = Math.max(end, this.starts[k] + duration[this.items[k]]);
            this.busy[k] = busy += duration[this.items[k]];
        }
    }

    // The record nearest to a time, within `slack`; or -1.
    itemAt(time, slack) {
        const next = firstAbove(this.ends, time);
        const after = this.starts[next] - time, before = time - this.ends[next - 1];
        if (after <= slack && !(before < after))
            return this.items[next];
        return before <= slack ? this.items[next - 1] : -1;
    }

    has(item) {
        return this.items[firstAbove(this.items, item - 1)] === item;
    }

    // `pen` holds the context, the palette, the view's times and its place on the canvas.
    draw(pen, y, height) {
        const scale = pen.width / (pen.to - pen.from);
        let k = firstAbove(this.ends, pen.from - 1);
        while (k < this.items.length && this.starts[k] <= pen.to) {
            const left = Math.max((this.starts[k] - pen.from) * scale, 0);
            const right = Math.min((this.ends[k] - pen.from) * scale, pen.width);
            if (right - left >= 1)
                this.drawBox(pen, this.items[k++], pen.left + left, y, right - left, height);
            else
                k = this.drawPixel(pen, k, Math.floor(left), y, height, scale);
        }
        pen.context.globalAlpha = 1;
    }

    // All records that end within one pixel: stronger for more busy time, and in the colour of
    // the record at the middle of that time. Returns the next record to draw.
    drawPixel(pen, first, pixel, y, height, scale) {
        const next = Math.max(firstAbove(this.ends, pen.from + (pixel + 1) / scale, first),
                              first + 1);
        const before = first > 0 ? this.busy[first - 1] : 0;
        const busy = this.busy[next - 1] - before;
        const item = this.items[firstAbove(this.busy, before + busy / 2, first, next - 1)];
        const density = Math.min(busy * scale, 1);
        pen.context.globalAlpha = (0.45 + 0.55 * density) * this.strength(pen, item);
        pen.context.fillStyle = pen.palette(this.source.color(item));
        pen.context.fillRect(pen.left + pixel, y, 1, height);
        return next;
    }

    strength(pen, item) {
        const isFaded = pen.fadesOffPath && this.source.onPath && !this.source.onPath[item];
        return (isFaded ? 0.25 : 1) * (this.source.isPale ? 0.45 : 1);
    }

    drawBox(pen, item, x, y, width, height) {
        const {context, palette} = pen;
        const inset = width > 4 ? 0.6 : 0;
        context.globalAlpha = this.strength(pen, item);
        context.fillStyle = palette(this.source.color(item));
        context.fillRect(x, y, width - inset, height);
        if (this.source.isStriped?.(item)) {
            context.fillStyle = pen.stripes;
            context.fillRect(x, y, width - inset, height);
        }
        if (width < LABEL_MIN_PX || height < 12)
            return;
        const fits = text => text.length * CHARACTER_PX < width &&
                             context.measureText(text).width <= width - 8;
        let label = this.source.label(item);
        if (!fits(label))
            label = shortened(this.source.shortLabel?.(item) ?? label, width / CHARACTER_PX | 0);
        while (label.length > 2 && !fits(label))
            label = shortened(label, Math.floor(label.length * 0.9));
        context.fillStyle = palette(context.globalAlpha < 1 ? 'ink' : 'on-color');
        context.globalAlpha = context.globalAlpha < 0.3 ? 0.55 : 1;
        context.fillText(label, x + 4, y + height / 2 + 0.5);
    }
}

function stripePattern(context) {
    const tile = el('canvas', {width: 8, height: 8}).getContext('2d');
    tile.strokeStyle = 'rgba(255, 255, 255, 0.22)';
    tile.lineWidth = 2.5;
    for (const shift of [-8, 0, 8]) {
        tile.moveTo(shift - 2, 10);
        tile.lineTo(shift + 10, -2);
    }
    tile.stroke();
    return context.createPattern(tile.canvas, 'repeat');
}
