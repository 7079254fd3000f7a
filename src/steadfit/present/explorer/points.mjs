// Moving, adding and removing points, for events of the data view, the button and the document.
//
// Bokeh paints and sends all the points of a source at each edit. So a large table stands still in one
// source, `crowd`, and a row passes to the small source of editable `points` when it is picked up.

const REACH = 8 // pixels

export default ({plot, points, crowd}, event, _, {index}) => {
  const {x_scale, y_scale, bbox} = index.find_one(plot).frame
  const {sx, sy} = event
  const [selected] = points.selected.indices

  function edit(change) {
    points.data = Object.fromEntries(["x", "y", "w"].map((key) => [key, change([...points.data[key]], key)]))
  }

  function add(row) {
    edit((values, key) => [...values, row[key]])
    return points.get_length() - 1
  }

  function remove() {
    const [row] = points.selected.indices
    points.selected.indices = []
    if (row != null) edit((values) => values.filter((_, i) => i != row))
  }

  function nearest(source) {
    const {x, y} = source.data
    let found = null, least = REACH
    for (let i = 0; i < x.length; i++) {
      const distance = Math.hypot(x_scale.compute(x[i]) - sx, y_scale.compute(y[i]) - sy)
      if (distance < least) [found, least] = [i, distance]
    }
    return found
  }

  function pickFromCrowd() {
    const i = nearest(crowd)
    if (i == null) return null
    const row = {x: crowd.data.x[i], y: crowd.data.y[i], w: crowd.data.w[i]}
    crowd.patch({y: [[i, NaN]]})
    return add(row)
  }

  switch (event.event_name) {
    case "tap":
    case "panstart": {
      const inside = bbox.contains(sx, sy)
      let row = inside ? nearest(points) ?? pickFromCrowd() : null
      if (inside && event.event_name == "tap") row ??= add({x: event.x, y: event.y, w: 1})
      points.selected.indices = row == null ? [] : [row]
      break
    }
    case "pan":
    case "panend": {
      if (selected == null) break
      const {data} = points
      data.x[selected] = x_scale.invert(Math.min(Math.max(sx, bbox.left), bbox.right))
      data.y[selected] = y_scale.invert(Math.min(Math.max(sy, bbox.top), bbox.bottom))
      if (event.event_name == "pan") points.change.emit()
      else points.setv({data}, {check_eq: false}) // only now does the server hear of it
      break
    }
    case "button_click":
      remove()
      break
    default: // the document is ready
      addEventListener("keydown", (press) => {
        const typing = press.composedPath()[0].type == "text"
        if (["Backspace", "Delete"].includes(press.key) && !typing) remove()
      })
  }
}
