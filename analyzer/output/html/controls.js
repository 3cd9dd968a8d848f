// The timeline's mouse, touch, keyboard and buttons.

const DRAG_MIN_PX = 4;

function localPoint(event, element) {
    const box = element.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
}

function watchPointer(timeline) {
    const canvas = timeline.canvas;
    const hitOf = event => timeline.hit(...localPoint(event, canvas));
    let drag = null;

    canvas.addEventListener('pointerdown', event => {
        drag = {x: event.clientX, hasMoved: false};
        canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener('pointermove', event => {
        if (drag && (drag.hasMoved || Math.abs(event.clientX - drag.x) > DRAG_MIN_PX)) {
            timeline.pan((drag.x - event.clientX) / timeline.plotWidth);
            drag = {x: event.clientX, hasMoved: true};
        }
        const hit = drag ? null : hitOf(event);
        showTooltip(event, hit?.source.describe(hit.item));
    });
    canvas.addEventListener('pointerup', event => {
        if (drag && !drag.hasMoved)
            timeline.select(hitOf(event));
        drag = null;
    });
    canvas.addEventListener('pointercancel', () => drag = null);
    canvas.addEventListener('pointerleave', event => showTooltip(event, null));
    canvas.addEventListener('dblclick', event => {
        const hit = hitOf(event);
        if (!hit)
            return;
        const start = hit.source.times.start[hit.item];
        const duration = hit.source.times.duration[hit.item];
        timeline.setView(start - duration / 4, start + duration * 1.25);
    });
}

// Over the names, the wheel scrolls as everywhere else on the page.
function watchWheel(timeline) {
    timeline.canvas.addEventListener('wheel', event => {
        const [x] = localPoint(event, timeline.canvas);
        const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
        if (x < timeline.gutter)
            return;
        event.preventDefault();
        if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY))
            timeline.pan((event.deltaX || event.deltaY) * pixels / timeline.plotWidth);
        else
            timeline.zoom(Math.exp(event.deltaY * pixels * (event.ctrlKey ? 0.01 : 0.003)),
                          timeline.timeAt(x));
        showTooltip(event, null);
    }, {passive: false});
}

// A drag across the overview chooses a stretch; a click moves the view there.
function watchOverview(timeline) {
    const overview = byId('overview'), {startNs, endNs} = timeline.records;
    const timeOf = event => startNs + (endNs - startNs) *
        clamp((localPoint(event, overview)[0] - timeline.gutter) / timeline.plotWidth, 0, 1);
    let anchor = null;

    overview.addEventListener('pointerdown', event => {
        const half = (timeline.to - timeline.from) / 2;
        anchor = {x: event.clientX, time: timeOf(event)};
        overview.setPointerCapture(event.pointerId);
        timeline.setView(anchor.time - half, anchor.time + half);
    });
    overview.addEventListener('pointermove', event => {
        if (anchor && Math.abs(event.clientX - anchor.x) > DRAG_MIN_PX)
            timeline.setView(Math.min(anchor.time, timeOf(event)),
                             Math.max(anchor.time, timeOf(event)));
    });
    overview.addEventListener('lostpointercapture', () => anchor = null);
}

function watchKeysAndButtons(timeline) {
    const zoomIn = () => timeline.zoom(0.5), zoomOut = () => timeline.zoom(2);
    const earlier = () => timeline.pan(-0.2), later = () => timeline.pan(0.2);
    const fit = () => timeline.fit();
    const clear = () => {
        timeline.highlight = null;
        timeline.select(null);
    };
    const keys = {'w': zoomIn, '+': zoomIn, '=': zoomIn, 's': zoomOut, '-': zoomOut, 'a': earlier,
                  'ArrowLeft': earlier, 'd': later, 'ArrowRight': later, '0': fit, 'Escape': clear};

    document.addEventListener('keydown', event => {
        if (!event.ctrlKey && !event.metaKey && !event.altKey && event.target.type !== 'radio')
            keys[event.key]?.();
    });
    byId('zoom-in').onclick = zoomIn;
    byId('zoom-out').onclick = zoomOut;
    byId('fit').onclick = fit;
    for (const grouping of ['engine', 'stream'])
        byId(`by-${grouping}`).onchange = () => timeline.setGrouping(grouping);
    byId('only-path').parentElement.hidden = timeline.records.path.count === 0;
    byId('only-path').onchange = event => {
        timeline.fadesOffPath = event.target.checked;
        timeline.redraw();
    };
}

function attachControls(timeline) {
    watchPointer(timeline);
    watchWheel(timeline);
    watchOverview(timeline);
    watchKeysAndButtons(timeline);
    timeline.scroller.addEventListener('scroll', () => timeline.redraw());
}
