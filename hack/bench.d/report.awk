# Samples to a table of medians for each bundle, each followed by how it stands against the targets.

BEGIN {
  FS = "\t"
  WALL = 4; PEAK = 5; OWN_CPU = 6; SERVER_CPU = 7; REQUESTS = 8; WRITES = 9
  LINE = "  %-14s %-14s %-17s %-15s %-10s %-17s %-14s %s\n"
  ROW_COUNT = split("install,dry runs,unchanged,restamp,resync,run,upgrade," \
    "install x1,install x10,unchanged x1,unchanged x10", ROWS, ",")
  TOOL_COUNT = split("ours kubectl helm curl", TOOLS, " ")
}

NR > 1 {
  if (!($1 in is_listed)) bundles[is_listed[$1] = ++bundle_count] = $1
  attempts[$1, $2, $3]++
  if ($WALL == "failed") next
  number = ++successes[$1, $2, $3]
  for (column = WALL; column <= WRITES; column++) samples[$1, $2, $3, column, number] = $column + 0
}

END {
  print "Medians. In brackets, ours divided by theirs: below 1, ours is less. Writes of CRDs include dry runs."
  for (b = 1; b <= bundle_count; b++) {
    bundle = bundles[b]
    printf "\n%s\n" LINE, bundle, "ROW", "TOOL", "WALL s", "PEAK MB", "OWN CPU s", "SERVER CPU s", "REQUESTS", "WRITES"
    for (r = 1; r <= ROW_COUNT; r++)
      for (t = 1; t <= TOOL_COUNT; t++)
        if (attempts[bundle, ROWS[r], TOOLS[t]]) print_line(ROWS[r], TOOLS[t])
    print_targets()
  }
}

function print_targets() {
  print ""
  against("nothing to change, to kubectl apply", "unchanged", "kubectl", WALL, 1 / 8)
  against("nothing to change, to one GET of each", "unchanged", "curl", WALL, 1.2)
  if (successes[bundle, "unchanged", "ours"])
    verdict("nothing to change, writes and dry runs", median("unchanged", "ours", WRITES), 0)
  against("no CRD changed, to one patch of each", "restamp", "curl", WALL, 1.3)
  against("no CRD changed, writes and dry runs to those", "restamp", "curl", WRITES, 1)
  against("first apply, to kubectl apply and wait", "install", "kubectl", WALL, 1)
  against("first run, to raw applies", "run", "curl", WALL, 1.15)
  against("upgrade, to kubectl diff, apply and wait", "upgrade", "kubectl", WALL, 1)
  if (successes[bundle, "install", "ours"] && successes[bundle, "install", "kubectl"] && successes[bundle, "dry runs", "curl"])
    verdict("server CPU, to kubectl's and the dry runs'", median("install", "ours", SERVER_CPU) / \
      (median("install", "kubectl", SERVER_CPU) + median("dry runs", "curl", SERVER_CPU)), 1)
  # On a small bundle these are mostly fixed costs.
  if (median("install", "ours", WRITES) > 1000) {
    against("peak memory of an install, to kubectl's", "install", "kubectl", PEAK, 1 / 3)
    verdict("requests of an install, for each CRD", median("install", "ours", REQUESTS) / crd_count(), 3.5)
    compare("requests of a resync, to one GET of each", "resync", "ours", "unchanged", "curl", REQUESTS, 0.1)
  }
  compare("own CPU, ten times the CRDs: install", "install x10", "ours", "install x1", "ours", OWN_CPU, 12)
  compare("own CPU, ten times the CRDs: unchanged", "unchanged x10", "ours", "unchanged x1", "ours", OWN_CPU, 12)
}

# A bundle's label ends in "(N CRDs)".
function crd_count(    words) {
  return words[split(bundle, words, /[( ]/) - 1]
}

function print_line(row, tool,    name, failures) {
  name = tool == "ours" ? "crd-bootstrap" : tool
  failures = attempts[bundle, row, tool] - successes[bundle, row, tool]
  if (!successes[bundle, row, tool]) {
    printf "  %-14s %-14s failed\n", row, name
    return
  }
  printf LINE, row, name, cell(row, tool, WALL, "%.3f"), cell(row, tool, PEAK, "%.0f"),
    sprintf("%.3f", median(row, tool, OWN_CPU)), cell(row, tool, SERVER_CPU, "%.2f"), cell(row, tool, REQUESTS, "%.0f"),
    median(row, tool, WRITES) (failures ? "  failed runs: " failures : "")
}

function cell(row, tool, column, format,    value) {
  value = median(row, tool, column)
  if (tool == "ours" || !value || !successes[bundle, row, "ours"]) return sprintf(format, value)
  return sprintf(format " (%.2f)", value, median(row, "ours", column) / value)
}

function against(title, row, tool, column, limit) {
  compare(title, row, "ours", row, tool, column, limit)
}

function compare(title, row, tool, base_row, base_tool, column, limit) {
  if (successes[bundle, row, tool] && median(base_row, base_tool, column))
    verdict(title, median(row, tool, column) / median(base_row, base_tool, column), limit)
}

function verdict(title, value, limit) {
  printf "  %-44s %7.3f  at most %-6.3g %s\n", title, value, limit, value <= limit ? "met" : "MISSED"
}

# 0 if there are no samples.
function median(row, tool, column,    count, i, j, value, sorted) {
  count = successes[bundle, row, tool]
  for (i = 1; i <= count; i++) {
    value = samples[bundle, row, tool, column, i]
    for (j = i; j > 1 && sorted[j - 1] > value; j--) sorted[j] = sorted[j - 1]
    sorted[j] = value
  }
  return (sorted[int((count + 1) / 2)] + sorted[int(count / 2) + 1]) / 2
}
