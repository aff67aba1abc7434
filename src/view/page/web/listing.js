/* One function: its callers and callees, and its disassembly beside its source. */
/* global data, functions, binaryName, byId, element, grouped, compact, percent, heading, functionLink, bar */
/* global drawArrows, reveal, showSource */
/* exported listingView */
"use strict";

const listingView = (() => {
  const ROW_HEIGHT = 20;
  const SHORTEST_FOLD = 6;
  const MOST_NEIGHBOURS = 100;
  const [LOOP, REMARK, TARGET] = [0, 1, 2];
  const pane = byId("assembly");
  const view = { syntax: data.syntax, folds: Boolean(data.exact), fn: null, listing: null, chosen: null };
  let sourceRows = new Map();

  function unpack(packed) {
    let address = BigInt(packed.start);
    const lines = packed.lines.map(([step, count, heat, place, att, intel, details = {}], index) => {
      const frames = packed.places[place] || [];
      address += BigInt(step);
      return {
        index, count, heat, notes: [], ...details,
        address: address.toString(16),
        spelling: { att, intel: intel || att },
        inlined: frames.map(([name]) => name).filter(Boolean).join(" in "),
        sourceKeys: frames.filter(([, file]) => file >= 0).map(([, file, line]) => `${file}:${line}`),
      };
    });
    const most = (key) => lines.reduce((largest, line) => Math.max(largest, line[key]), 1);
    return { lines, files: packed.files, mostHeat: most("heat"), mostCount: most("count") };
  }

  function lineLink(index, text) {
    const link = element("a", "", text);
    link.href = location.hash || "#";
    link.tabIndex = -1;
    link.addEventListener("click", (event) => {
      event.preventDefault();
      event.stopPropagation();
      choose(view.listing.lines[index], "center");
    });
    return link;
  }

  function targetOf(line) {
    if (line.line !== undefined) return lineLink(line.line, view.listing.lines[line.line].address);
    return line.callee >= 0 ? functionLink(functions[line.callee], line.target) : line.target || "";
  }

  const margin = () => ["percent", "count", "address", "gutter", "mark"].map((name) => element("span", name));
  const textRow = (className, ...text) => element("div", `row ${className}`, ...margin(), element("span", "text", ...text));

  function instructionRow(line, previous) {
    const [mnemonic, operands] = line.spelling[view.syntax].split("|");
    const remarks = [line.reference, ...line.notes.filter(([kind]) => kind === REMARK).map(([, text]) => text)];
    const row = element("div", `row instruction ${line.count ? "" : "cold"}`,
      bar(element("span", "percent", line.heat ? percent(line.heat, view.fn.heat) : ""), line.heat / view.listing.mostHeat),
      element("span", "count", line.count ? grouped(line.count) : ""),
      element("span", "address", line.address),
      element("span", "gutter"),
      element("span", "mark", line.mark || ""),
      element("span", "mnemonic", mnemonic),
      element("span", "operands", operands, targetOf(line)),
      element("span", "remarks", remarks.filter(Boolean).join(" · ")));
    if (line.inlined && (!previous || previous.inlined !== line.inlined)) {
      row.append(element("span", "inlined", `inlined ${line.inlined}`));
    }
    row.style.setProperty("--heat", line.heat / view.listing.mostHeat);
    row.addEventListener("click", () => choose(line, "nearest"));
    return row;
  }

  function targetRow([, text, rank, index]) {
    const link = index >= 0 ? lineLink(index, text) : rank >= 0 ? functionLink(functions[rank], text) : text;
    return textRow("target", "  ", link);
  }

  function addLine(rows, line) {
    if (line.gap) rows.push(textRow("gap", "⋯ code left out"));
    rows.push(...line.notes.filter(([kind]) => kind === LOOP).map(([, text]) => textRow("loop", text)));
    line.at = rows.length;
    line.row = instructionRow(line, view.listing.lines[line.index - 1]);
    rows.push(line.row, ...line.notes.filter(([kind]) => kind === TARGET).map(targetRow));
  }

  function addFold(rows, lines) {
    const row = textRow("fold", `⋯ ${grouped(lines.length)} instructions that never ran`);
    row.addEventListener("click", () => {
      lines.forEach((line) => { line.unfolded = true; });
      draw();
    });
    lines.forEach((line) => Object.assign(line, { at: rows.length, row: null }));
    rows.push(row);
  }

  function buildRows() {
    const { lines } = view.listing;
    const rows = [];
    for (let start = 0, end = 0; start < lines.length; start = end) {
      while (view.folds && end < lines.length && !lines[end].count && !lines[end].unfolded) end++;
      end = Math.max(end, start + 1);
      if (end - start >= SHORTEST_FOLD) addFold(rows, lines.slice(start, end));
      else lines.slice(start, end).forEach((line) => addLine(rows, line));
    }
    return rows;
  }

  function draw() {
    const { lines, mostCount } = view.listing;
    const rows = buildRows();
    const isDrawn = (line) => line.row && line.line !== undefined && (line.taken || lines[line.line].row);
    for (const line of lines) {
      line.jump = isDrawn(line) && { from: line.at, to: lines[line.line].at, share: Math.min(line.taken / mostCount, 1) };
    }
    const { drawing, width } = drawArrows(lines.map((line) => line.jump).filter(Boolean), ROW_HEIGHT);
    const titles = margin();
    const countTitle = data.measure === "instructions" ? "Executions" : heading(data.measure);
    ["Share", countTitle, "Address"].forEach((title, index) => titles[index].append(title));
    const block = element("div", "rows", element("div", "row heading", ...titles, element("span", "", "Instruction")), drawing);
    rows.forEach((row) => block.append(row));
    block.style.setProperty("--gutter-width", `${width}px`);
    block.style.setProperty("--count-width", `${Math.max(grouped(mostCount).length, countTitle.length) + 1}ch`);
    block.style.setProperty("--address-width", `${Math.max(lines[lines.length - 1].address.length, 7) + 2}ch`);
    pane.replaceChildren(block);
    highlight();
  }

  function highlight() {
    const { chosen } = view;
    for (const marked of byId("panes").querySelectorAll(".chosen, .related")) marked.classList.remove("chosen", "related");
    if (!chosen || !chosen.row) return;
    const [key] = chosen.sourceKeys;
    for (const line of view.listing.lines) {
      if (key && line.row && line.sourceKeys[0] === key) line.row.classList.add("related");
      if (line.jump && line === chosen) line.jump.path.classList.add("chosen");
    }
    chosen.sourceKeys.forEach((each) => sourceRows.get(each).classList.add(each === key ? "chosen" : "related"));
    chosen.row.classList.add("chosen");
  }

  function choose(line, block, keepsSource) {
    view.chosen = line;
    if (!line.row) {
      const { lines } = view.listing;
      for (let at = line.index; lines[at] && !lines[at].row; at++) lines[at].unfolded = true;
      draw();
    }
    highlight();
    reveal(line.row, pane, block);
    if (line.sourceKeys.length && !keepsSource) reveal(sourceRows.get(line.sourceKeys[0]), byId("source"), block);
  }

  const hottestOf = (lines) => lines.reduce((best, line) => (line.heat > best.heat ? line : best));

  function chooseSourceLine(key) {
    const lines = view.listing.lines.filter((line) => line.sourceKeys.includes(key));
    if (lines.length) choose(hottestOf(lines), "center", true);
  }

  function neighbours(label, list) {
    const link = ({ fn, count }) => functionLink(fn, fn.name, element("span", "soft", `×${compact(count)}`));
    const more = list.length > MOST_NEIGHBOURS ? `and ${grouped(list.length - MOST_NEIGHBOURS)} more` : "";
    const links = element("div", "soft", ...list.slice(0, MOST_NEIGHBOURS).map(link), list.length ? more : "none");
    links.id = label.toLowerCase();
    return [element("span", "soft", label), links];
  }

  function showTitle(fn) {
    const facts = [`${grouped(fn.count)} ${data.measure}`, `${percent(fn.heat, data.total[0])} of the profile`];
    if (data.hasCalls) facts.push(`${grouped(fn.calls)} call${fn.calls === 1 ? "" : "s"}`);
    if (data.cycles) facts.push(`${grouped(fn.cycles)} ${heading(data.cycles).toLowerCase()}`);
    const fold = element("button", "", "Fold cold code");
    fold.id = "fold";
    fold.hidden = !data.exact;
    fold.setAttribute("aria-pressed", view.folds);
    fold.addEventListener("click", toggleFolds);
    byId("function-title").replaceChildren(element("h2", "", fn.name),
      element("span", "soft", [binaryName(fn), ...facts].join(" · ")), fold);
    byId("neighbours").replaceChildren(
      ...(data.calls.length ? [...neighbours("Callers", fn.callers), ...neighbours("Callees", fn.callees)] : []));
  }

  function show(fn) {
    if (fn === view.fn) return;
    const packed = data.listings[fn.rank];
    Object.assign(view, { fn, chosen: null, listing: packed && packed.lines.length ? unpack(packed) : null });
    showTitle(fn);
    sourceRows = showSource(view.listing || { lines: [], files: [] }, fn.heat, chooseSourceLine);
    if (view.listing) {
      draw();
      goToHottest();
      return;
    }
    const isFound = data.health.binaries.some(({ binary, state }) => binary === fn.binary && state === "found");
    pane.replaceChildren(element("p", "notice", isFound
      ? "This function's disassembly is left out of the page. `taken annotate` shows it."
      : "The binary was not found, so there is no code to show. Health says how to supply it."));
  }

  /* `address` is in hex, without 0x. */
  function goTo(address) {
    const line = view.listing && view.listing.lines.find((each) => each.address === address);
    if (line) choose(line, "center");
  }

  function goToHottest() {
    if (view.listing) choose(hottestOf(view.listing.lines), "center");
  }

  function toggleFolds() {
    if (!view.listing || !data.exact) return;
    view.folds = !view.folds;
    byId("fold").setAttribute("aria-pressed", view.folds);
    view.listing.lines.forEach((line) => { line.unfolded = false; });
    draw();
    if (view.chosen.row) reveal(view.chosen.row, pane, "center");
  }

  function setSyntax(syntax) {
    view.syntax = syntax;
    for (const button of byId("syntax").children) button.setAttribute("aria-pressed", button.dataset.syntax === syntax);
    if (view.listing) draw();
  }

  function move(steps) {
    const shown = view.listing ? view.listing.lines.filter((line) => line.row) : [];
    const next = shown[Math.max(0, Math.min(shown.indexOf(view.chosen) + steps, shown.length - 1))];
    if (next) choose(next, "nearest");
  }

  /* Follows the chosen branch, or the commonest target of an indirect one. */
  function follow() {
    const row = view.chosen && view.chosen.row;
    const link = row && (row.querySelector("a") || row.parentNode.querySelector(".chosen + .target a"));
    if (link) link.click();
  }

  const toggleSyntax = () => setSyntax(view.syntax === "att" ? "intel" : "att");
  return { show, move, follow, goTo, goToHottest, toggleFolds, setSyntax, toggleSyntax };
})();
