/* The header, the address bar's say over what is shown, and the keyboard. */
/* global data, functions, byId, element, grouped, linkTo, functionTable, listingView, flameView, cardViews */
"use strict";

(() => {
  let shownFunction = functions[0];

  function showCode(rank, address) {
    shownFunction = functions[Number.parseInt(rank, 10)] || shownFunction;
    functionTable.choose(shownFunction);
    listingView.show(shownFunction);
    listingView.goTo(address);
  }

  const views = [
    { id: "code", label: "Code", show: showCode },
    data.flame && { id: "flame", label: "Flame graph", show: flameView.show },
    data.memory.length && { id: "memory", label: "Memory", show: cardViews.showMemory },
    { id: "health", label: "Health", show: cardViews.showHealth },
  ].filter(Boolean);
  let current = views[0];

  function route() {
    const [id, ...rest] = location.hash.slice(1).split("/");
    current = views.find((view) => view.id === id) || views[0];
    for (const view of views) {
      byId(view.id).hidden = view !== current;
      view.tab.setAttribute("aria-current", view === current);
    }
    current.show(...rest);
  }

  function fillHeader() {
    const { file, gaps, warnings, emulated } = data.health;
    const name = file.slice(file.lastIndexOf("/") + 1);
    const lost = gaps || warnings.some((warning) => warning.loses_data);
    const kind = data.exact ? "exact, no gaps" : "sampled";
    const state = gaps ? `${grouped(gaps)} gap${gaps === 1 ? "" : "s"}` : lost ? "incomplete" : kind;
    document.title = `${name} · taken`;
    byId("summary").append(element("strong", "", name),
      element("span", "soft", `${grouped(data.total[1])} ${data.measure} from ${data.origin}`),
      linkTo("health", `chip ${lost ? "bad" : data.exact ? "good" : ""}`, state),
      emulated && (data.cycles || data.memory.length) ? linkTo("health", "chip bad", "invented timing") : "",
      data.omissions.length ? linkTo("health", "chip", "some detail left out") : "");
    for (const view of views) view.tab = byId("tabs").appendChild(linkTo(view.id, "", view.label));
    byId("syntax").hidden = !Object.values(data.listings).some(({ lines }) => lines.some((line) => line[5]));
  }

  function setTheme(dark) {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
  }

  const toggleTheme = () => setTheme(document.documentElement.dataset.theme !== "dark");
  const inListing = () => byId("panes").contains(document.activeElement);

  /* Stepping through the table replaces the address, so that Back leaves it in one go. */
  function stepTo(fn) {
    if (!fn) return;
    location.replace(`#code/${fn.rank}`);
    route();
  }

  const move = (steps) => (inListing() ? listingView.move(steps) : stepTo(functionTable.neighbour(steps)));

  function search() {
    location.hash = `code/${shownFunction.rank}`;
    route();
    byId("search").select();
    byId("search").focus();
  }

  function enter() {
    if (document.activeElement === byId("search")) stepTo(functionTable.first());
    if (inListing()) listingView.follow();
    byId("assembly").focus();
  }

  const searchKeys = { ArrowDown: () => move(1), ArrowUp: () => move(-1), Enter: enter, Escape: functionTable.focus };
  const viewKeys = {
    code: { ...searchKeys, j: () => move(1), k: () => move(-1), h: listingView.goToHottest, c: listingView.toggleFolds,
      PageDown: () => move(20), PageUp: () => move(-20) },
    flame: { Escape: flameView.zoomOut },
  };
  const commonKeys = { "/": search, i: listingView.toggleSyntax, t: toggleTheme, "?": () => byId("keys").showModal() };
  views.forEach((view, index) => { commonKeys[index + 1] = () => { location.hash = view.id; }; });

  function onKey(event) {
    const activates = event.key === "Enter" && event.target.matches("a, button") && !event.target.closest("#functions tbody");
    if (event.ctrlKey || event.metaKey || event.altKey || activates || byId("keys").open) return;
    const keys = event.target === byId("search") ? searchKeys : { ...commonKeys, ...viewKeys[current.id] };
    if (!keys[event.key]) return;
    event.preventDefault();
    keys[event.key]();
  }

  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
  for (const button of byId("syntax").children) {
    button.addEventListener("click", () => listingView.setSyntax(button.dataset.syntax));
  }
  byId("theme").addEventListener("click", toggleTheme);
  byId("show-keys").addEventListener("click", commonKeys["?"]);
  addEventListener("keydown", onKey);
  addEventListener("hashchange", route);
  setTheme(prefersDark.matches);
  fillHeader();
  listingView.setSyntax(data.syntax);
  route();
})();
