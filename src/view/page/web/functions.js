/* The sortable, searchable table of functions. */
/* global data, functions, binaryName, byId, element, grouped, compact, percent, heading, functionLink, bar, reveal */
/* exported functionTable */
"use strict";

const functionTable = (() => {
  const ROWS_AT_A_TIME = 200;
  const [total] = data.total;
  const hottest = functions[0].heat;
  const table = byId("functions");
  const body = table.tBodies[0];

  const number = (text, title) => Object.assign(element("td", "number", text), { title });
  const counted = (count) => number(compact(count), grouped(count));
  const nameCell = (fn) => element("td", "",
    element("div", "name", functionLink(fn, fn.name), element("span", "soft", binaryName(fn))));
  const columns = [
    { key: "name", label: "Function", cell: nameCell },
    { key: "heat", label: "Self",
      cell: (fn) => bar(number(percent(fn.heat, total), `${grouped(fn.count)} ${data.measure}`), fn.heat / hottest) },
    data.inclusive && { key: "inclusive", label: "Total",
      cell: (fn) => number(percent(fn.inclusive, total), `${grouped(fn.inclusive)} with callees`) },
    data.hasCalls ? { key: "calls", label: "Calls", cell: (fn) => counted(fn.calls) }
      : { key: "count", label: heading(data.measure), cell: (fn) => counted(fn.count) },
    data.cycles && { key: "cycles", label: heading(data.cycles), cell: (fn) => counted(fn.cycles) },
  ].filter(Boolean);

  let sortKey = "heat";
  let descending = true;
  let matching = [];
  let chosen = null;

  function addRows() {
    for (const fn of matching.slice(body.rows.length, body.rows.length + ROWS_AT_A_TIME)) {
      const row = element("tr", fn === chosen ? "chosen" : "", ...columns.map((column) => column.cell(fn)));
      row.querySelector("a").tabIndex = fn === chosen ? 0 : -1;
      row.addEventListener("click", () => { location.hash = `code/${fn.rank}`; });
      body.append(row);
    }
  }

  function compare(a, b) {
    const order = sortKey === "name" ? a.name.localeCompare(b.name) : a[sortKey] - b[sortKey];
    return (descending ? -order : order) || a.rank - b.rank;
  }

  function refill() {
    const words = byId("search").value.toLowerCase().split(/\s+/);
    const matches = (fn) => words.every((word) => `${fn.name} ${binaryName(fn)}`.toLowerCase().includes(word));
    matching = functions.filter(matches).sort(compare);
    columns.forEach((column, index) => {
      const cell = table.tHead.rows[0].cells[index];
      if (column.key === sortKey) cell.setAttribute("aria-sort", descending ? "descending" : "ascending");
      else cell.removeAttribute("aria-sort");
    });
    body.replaceChildren();
    addRows();
    const share = percent(matching.reduce((sum, fn) => sum + fn.heat, 0), total);
    byId("function-count").textContent = `${grouped(matching.length)} of ${grouped(functions.length)} functions, ${share}`;
  }

  function headingCell(column) {
    const button = element("button", "", column.label);
    button.addEventListener("click", () => {
      descending = column.key === sortKey ? !descending : column.key !== "name";
      sortKey = column.key;
      refill();
    });
    return element("th", column.key === "name" ? "" : "number", button);
  }

  function choose(fn) {
    const index = matching.indexOf(fn);
    const hadFocus = body.contains(document.activeElement);
    chosen = fn;
    while (index >= body.rows.length) addRows();
    Array.from(body.rows).forEach((row, at) => {
      row.classList.toggle("chosen", at === index);
      row.querySelector("a").tabIndex = at === index ? 0 : -1;
    });
    if (index >= 0) reveal(body.rows[index], byId("function-scroller"), "nearest");
    if (hadFocus) focus();
  }

  function focus() {
    (body.querySelector(".chosen a") || byId("search")).focus();
  }

  /* The function `steps` rows from the chosen one; the first row if that one is not listed. */
  function neighbour(steps) {
    const index = matching.indexOf(chosen);
    return matching[index < 0 ? 0 : Math.max(0, Math.min(index + steps, matching.length - 1))];
  }

  table.tHead.append(element("tr", "", ...columns.map(headingCell)));
  byId("search").addEventListener("input", refill);
  byId("function-scroller").addEventListener("scroll", ({ target }) => {
    if (target.scrollTop + 2 * target.clientHeight > target.scrollHeight) addRows();
  });
  refill();
  return { choose, focus, neighbour, first: () => matching[0] };
})();
