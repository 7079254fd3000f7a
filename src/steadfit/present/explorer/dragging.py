"""Moving, adding and removing points in the browser.

Bokeh paints and sends all the points of a source at each edit. So a large table stands still in one source,
`crowd`, and a row passes to the small source of editable points when it is picked up.
"""

from typing import Any

from bokeh.events import Pan, PanEnd, PanStart
from bokeh.models import ColumnDataSource, CustomJS, PointDrawTool

DRAG = """
const {x_scale, y_scale, bbox} = cb_context.index.find_one(cb_obj.origin).frame, {sx, sy} = cb_obj
if (cb_obj.event_name == "panstart") {
    let source = null, row = null, nearest = 8  // pixels
    for (const each of [points, crowd]) {
        const {x, y} = each.data
        for (let i = 0; i < x.length; i++) {
            const distance = Math.hypot(x_scale.compute(x[i]) - sx, y_scale.compute(y[i]) - sy)
            if (distance < nearest) [source, row, nearest] = [each, i, distance]
        }
        if (source) break
    }
    if (source == crowd) {
        const joined = ["x", "y", "w"].map(key => [key, [...points.data[key], crowd.data[key][row]]])
        crowd.patch({y: [[row, NaN]]})
        points.data = Object.fromEntries(joined)
        row = points.get_length() - 1
    }
    points.selected.indices = source ? [row] : []
} else if (points.selected.indices.length) {
    const [row] = points.selected.indices, {data} = points
    data.x[row] = x_scale.invert(Math.min(Math.max(sx, bbox.left), bbox.right))
    data.y[row] = y_scale.invert(Math.min(Math.max(sy, bbox.top), bbox.bottom))
    if (cb_obj.event_name == "pan") points.change.emit()
    else points.setv({data}, {check_eq: false})  // only now does the server hear of it
}
"""


def make_editable(plot: Any, dots: Any, crowd: ColumnDataSource) -> None:
    drag = CustomJS(args={"crowd": crowd, "points": dots.data_source}, code=DRAG)
    for event in (PanStart, Pan, PanEnd):
        plot.js_on_event(event, drag)
    tool = PointDrawTool(renderers=[dots], drag=False, default_overrides={"w": 1.0})
    plot.add_tools(tool)
    plot.toolbar.active_tap = tool
