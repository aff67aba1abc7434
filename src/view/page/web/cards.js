/* The views that are plain tables: the recording's health, and SPE's memory tables. */
/* global data, functions, binaryName, byId, element, grouped, heading, linkTo, functionLink, bar */
/* exported cardViews */
"use strict";

const cardViews = (() => {
  const card = (className, title, ...content) => element("div", `card ${className}`, element("h2", "", title), ...content);
  const IDENTIFIERS = ["pid", "tid", "cpu", "line"];

  function cell(name, value, percentages, fractions = []) {
    if (typeof value === "number" && percentages.includes(name)) {
      return bar(element("td", "number", `${value.toFixed(2)}%`), value / 100);
    }
    if (typeof value === "number" && fractions.includes(name)) return element("td", "number", value.toFixed(2));
    if (typeof value === "number") return element("td", "number", IDENTIFIERS.includes(name) ? value : grouped(value));
    if (typeof value === "boolean") return element("td", "", value ? "yes" : "no");
    return Object.assign(element("td", "", value || ""), { title: value || "" });
  }

  /* A link, unless several functions of the binary have that name. */
  function functionCell({ function: name, binary, address }) {
    const named = functions.filter((fn) => fn.name === name && (!binary || [fn.binary, binaryName(fn)].includes(binary)));
    if (named.length !== 1) return cell("function", name);
    const link = functionLink(named[0], name);
    if (address) link.hash += `/${address.slice(2)}`;
    return element("td", "", link);
  }

  function table(rows, percentages = []) {
    const names = Object.keys(rows[0]).filter((name) => rows.some((row) => row[name] !== null));
    const fractions = names.filter((name) => rows.some((row) => row[name] % 1));
    const title = (name) => element("th", rows.every((row) => typeof row[name] !== "string") ? "number" : "", heading(name));
    const line = (row) => element("tr", "",
      ...names.map((name) => (name === "function" ? functionCell(row) : cell(name, row[name], percentages, fractions))));
    const head = element("thead", "", element("tr", "", ...names.map(title)));
    return element("table", "", head, element("tbody", "", ...rows.map(line)));
  }

  function facts() {
    const known = Object.entries(data.health).filter(([, value]) => value !== null && !Array.isArray(value));
    const line = ([name, value]) => element("tr", "", element("th", "", heading(name)),
      Object.assign(cell(name, value, ["decoded"]), { className: "" }));
    return element("table", "", element("tbody", "", ...known.map(line)));
  }

  function warning({ message, remedy, count, loses_data: losesData }) {
    return element("p", losesData ? "lost" : "", element("strong", "", losesData ? "Lost: " : "Note: "), message,
      count > 1 ? ` (${grouped(count)} times)` : "", element("br"), element("span", "soft", remedy ? `Fix: ${remedy}` : ""));
  }

  function showHealth() {
    const { warnings, binaries, events, gap_causes: gaps } = data.health;
    byId("health").replaceChildren(...[
      warnings.length && card("wide", "Warnings", ...warnings.map(warning)),
      data.omissions.length && card("wide", "Left out of this page", ...data.omissions.map((text) => element("p", "", text))),
      card("", "Recording", facts()),
      gaps.length && card("", "Gaps", table(gaps)),
      binaries.length && card("", "Binaries", table(binaries)),
      events.length && card("", "Events", table(events)),
    ].filter(Boolean));
  }

  function memoryCard({ title, rows, available, percentages }) {
    const note = available > rows.length ? `The first ${rows.length} of ${grouped(available)}; \`taken mem\` shows more.` : "";
    return card("tall", title, table(rows, percentages), element("p", "soft", note));
  }

  /* One table at a time. The first only counts records, so the second is the one to start with. */
  function showMemory(number) {
    const tables = data.memory.filter(({ rows }) => rows.length);
    const chosen = tables[number] || tables[1] || tables[0];
    const menu = byId("memory-menu");
    if (!menu.children.length) menu.append(...tables.map(({ title }, index) => linkTo(`memory/${index}`, "", title)));
    tables.forEach((each, index) => menu.children[index].setAttribute("aria-current", each === chosen));
    byId("memory-table").replaceChildren(memoryCard(chosen));
  }

  return { showHealth, showMemory };
})();
