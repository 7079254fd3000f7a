<% macro table(table) %>
#figures(
  (<% for side in table.align %><<("left" if side == "l" else "right") | source>>, <% endfor %>),
  (<% for text in table.heading %><<text>>, <% endfor %>),
  (
<% for row in table.rows %>
    (<% for cell in row %>(<<cell.text>>, <<cell.detail>>), <% endfor %>),
<% endfor %>
  ),
  (<% for width in widths(table) %><<width>>fr, <% endfor %>),
  << -1 if table.marked is none else table.marked>>,
  <<table.note>>,
)
<% endmacro %>
<% macro body(section) %>
<% for text in section.paragraphs %>
#block(sticky: <<((section.pictures or section.tables or section.code) | length > 0) | lower | source>>, par(<<text>>))
<% endfor %>
<% if section.points %>
#list(<% for text in section.points %><<text>>, <% endfor %>)
<% endif %>
<% for each in section.tables %>
<<table(each) | source>>
<% endfor %>
<% for pair in section.pictures | batch(2) %>
#panels(<<62 if section.pictures | length == 1 else 48>>%, <% for picture in pair %>(<<picture.name>>, <<picture.caption>>), <% endfor %>)
<% endfor %>
<% if section.code %>
#block(fill: tint, inset: 8pt, width: 100%, [<% for line in lines(section.code) %>#raw(<<line>>)#linebreak()<% endfor %>])
<% endif %>
<% endmacro %>
#let (accent, quiet, tint) = (rgb("17527d"), rgb("566070"), rgb("f4f7fa"))
#set document(title: <<report.title>>)
#set page(paper: "a4", margin: 21mm, numbering: "1")
#set text(font: ("Libertinus Serif", "DejaVu Sans"), size: 10.5pt, ligatures: false, number-type: "lining")
#set par(spacing: 0.9em)
// A word that is too long for a narrow column may be broken.
#show regex("\\S{25,}"): word => word.text.clusters().chunks(8).map(part => box(part.join())).join()
#show heading.where(level: 1): set block(above: 1.6em, below: 0.8em)
#show heading.where(level: 2): set text(fill: accent, size: 12pt)

#let note(words) = if words != "" { block(above: 0.7em, text(size: 9pt, fill: quiet, words)) }
#let cell((main, detail), marked) = {
  if marked { strong(main) } else { main }
  if detail != "" { linebreak(); text(size: 8pt, fill: quiet, detail) }
}
#let figures(sides, heading, rows, widths, marked, words) = block(above: 1.2em, breakable: rows.len() > 15, {
  set text(size: 9.5pt, number-width: "tabular")
  set par(leading: 0.45em)
  set table.cell(breakable: false)
  table(
    columns: widths,
    align: (x, y) => sides.at(x) + if y == 0 { bottom } else { top },
    inset: (x: 4pt, y: 4.5pt),
    stroke: (x, y) => (bottom: if y == 0 { 0.8pt + quiet } else { 0.3pt + luma(200) }),
    fill: (x, y) => if marked >= 0 and y == marked + 1 { accent.lighten(88%) },
    table.header(..heading.map(strong)),
    ..rows.enumerate().map(((i, row)) => row.map(each => cell(each, i == marked))).flatten(),
  )
  note(words)
})
#let panels(width, ..pictures) = block(above: 1.2em, width: 100%, breakable: false, align(center, grid(
  columns: (width,) * pictures.pos().len(),
  column-gutter: 4%,
  align: left,
  ..pictures.pos().map(((name, caption)) => { image(name + ".png", width: 100%, alt: caption); note(caption) }),
)))

#block(text(size: 20pt, weight: "bold", <<report.title>>))
#block(text(fill: quiet, <<report.subtitle>>))

= Findings
<% for finding in report.findings %>
#block(fill: tint, stroke: (left: 2.5pt + accent), inset: 10pt, width: 100%, breakable: false)[
#heading(level: 2, <<finding.title>>)
<<body(finding) | source>>
]
<% endfor %>
<% for section in report.sections %>
#heading(<<section.title>>)
<<body(section) | source>>
<% endfor %>
<% if lacking %>
#note(<<respelt>>)
<% endif %>
