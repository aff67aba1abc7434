/* The source pane. A line's heat includes the code that was inlined at it. */
/* global byId, element, percent */
/* exported showSource */
"use strict";

/* Returns a map from each line's key to its row. `choose` is called with the key of a clicked line. */
function showSource(listing, total, choose) {
  const pane = byId("source");
  const heatOf = new Map();
  for (const line of listing.lines) {
    for (const key of new Set(line.sourceKeys)) heatOf.set(key, (heatOf.get(key) || 0) + line.heat);
  }
  const rows = new Map();

  function lineRow(key, number, text) {
    const heat = heatOf.get(key);
    const row = element("div", heat === 0 ? "row cold" : "row",
      element("span", "percent", heat ? percent(heat, total) : ""),
      element("span", "line-number", number),
      element("span", "", text || ""));
    row.style.setProperty("--heat", heat ? 2.5 * Math.sqrt(heat / total) : 0);
    row.addEventListener("click", () => choose(key));
    rows.set(key, row);
    return row;
  }

  function fileRows(file, index) {
    const path = element("span", "path", file.path.slice(file.path.lastIndexOf("/") + 1));
    path.title = file.path;
    const block = element("div", "rows", element("div", "row heading", path, element("span", "remark", file.remark || "")));
    for (let i = 0; i < file.lines.length; i += 2) {
      const number = file.lines[i];
      if (i && number > file.lines[i - 2] + 1 && file.lines[i + 1] !== null) {
        block.append(element("div", "row cold", element("span", "percent"), element("span", "line-number", "⋮")));
      }
      block.append(lineRow(`${index}:${number}`, number, file.lines[i + 1]));
    }
    return block;
  }

  const hasText = listing.files.some((file) => file.lines.some((item) => typeof item === "string"));
  pane.hidden = !listing.files.length;
  pane.classList.toggle("bare", !hasText);
  pane.replaceChildren(element("div", "rows", ...listing.files.map(fileRows)));
  return rows;
}
