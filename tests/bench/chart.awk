# Draws the tables "Validating" and "Mutating" of a Markdown file as an SVG bar chart.

function text(x, y, attributes, words) {
  gsub(/&/, "\\&amp;", words)
  gsub(/</, "\\&lt;", words)
  return sprintf("<text x=\"%d\" y=\"%d\"%s>%s</text>\n", x, y, attributes, words)
}

BEGIN { FS = " *\\| *" }

/^#/ { section = $0; sub(/^#+ /, "", section) }

section ~ /^(Validating|Mutating)$/ && $3 ~ /^[0-9]/ {
  rows++
  sections[rows] = section
  labels[rows] = $2
  gsub(/,/, "", $3)
  rates[rows] = $3 + 0
  if (rates[rows] > most) most = rates[rows]
}

END {
  for (row = 1; row <= rows; row++) {
    if (sections[row] != sections[row - 1]) {
      body = body text(12, y += 30, " font-weight=\"bold\"", sections[row] ": requests per second on one core")
    }
    y += labels[row - 1] ~ /^OPA/ && sections[row] == sections[row - 1] ? 28 : 20
    width = 1 + 420 * rates[row] / most
    body = body text(290, y, " text-anchor=\"end\"", labels[row]) text(304 + width, y, "", rates[row])
    body = body sprintf("<rect x=\"298\" y=\"%d\" width=\"%d\" height=\"15\" fill=\"%s\"/>\n", y - 12, width,
      labels[row] ~ /^wasmgate/ ? "#2a6fb0" : "#d98324")
  }
  printf "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"790\" height=\"%d\" font-family=\"sans-serif\" font-size=\"13\">\n", y + 18
  printf "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n%s</svg>\n", body
}
