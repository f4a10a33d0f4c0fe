// What a signed-in operator sees: the budgets beside the one in the address, kept fresh.

import { budgetPage, notice } from "./budget.js";
import { button, byId, foreign, form, h, redraw, textInput } from "./dom.js";
import { blank } from "./region.js";
import { abilities, signOut } from "./session.js";
import { clock, updateAges } from "./times.js";
import { budgetTree } from "./tree.js";

const REFRESH_MS = 15_000;

export async function openWorkspace(me) {
  const may = abilities(me);
  const tree = may.readBudgets ? budgetTree() : opener(me);
  const slot = h("div", {});
  const focusHeading = () => slot.querySelector("h1")?.focus({ preventScroll: true });
  const sidebar = h(
    "nav",
    { "aria-label": "Budgets", tabindex: -1 },
    button("Skip to the budget", focusHeading, { class: "skip" }),
    h("h2", {}, "Budgets"),
    tree.element,
  );
  const main = h("main", {}, h("a", { class: "back", href: "#" }, "← Budgets"), slot);
  const workspace = h("div", { class: "workspace" }, sidebar, main);
  let page, shownId;

  /** Shows the budget in the address, or else the first. Tells whether that is another page. */
  function route() {
    const named = location.hash.slice(1);
    const id = named || shownId || tree.first();
    // A narrow screen has room for the tree or for a budget.
    workspace.dataset.view = named ? "budget" : "tree";
    if (page && id === shownId) return false;
    shownId = id;
    page = id ? budgetPage(id, may, refresh) : notice("No budget is open", "Its figures will be here.");
    document.title = id ? `${id} · Earmark` : "Earmark";
    tree.select(id);
    redraw(slot, page.element);
    return true;
  }

  async function refresh() {
    updateAges();
    const loaded = await Promise.all([tree.load(), page?.load() ?? true]);
    if (route()) loaded.push(await page.load());
    redraw(byId("updated"), loaded.every(Boolean) && `Updated ${clock(new Date())}`);
  }

  function refreshIfIdle() {
    if (!document.hidden && !document.querySelector("dialog, [aria-busy=true]")) refresh();
  }

  redraw(byId("who"), foreign(me.name), h("span", { class: "quiet" }, ` · ${me.roles.join(", ")}`));
  redraw(byId("page"), workspace);
  byId("session").hidden = false;
  byId("refresh").addEventListener("click", refresh);
  byId("sign-out").addEventListener("click", () => signOut());
  addEventListener("hashchange", () => {
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    if (route()) page.load();
    scrollTo(0, 0);
    if (location.hash) focusHeading();
    else (sidebar.querySelector("[aria-current=true]") ?? sidebar).focus();
  });
  document.addEventListener("visibilitychange", refreshIfIdle);
  setInterval(refreshIfIdle, REFRESH_MS);

  workspace.dataset.view = "tree";
  // A budget that the address names need not wait for the tree.
  if (location.hash) route();
  await refresh();
}

/** Stands in for the tree when the key may not list budgets. */
function opener({ budget }) {
  const own = budget === "*" ? undefined : budget;
  const input = textInput({ "aria-label": "Budget id", placeholder: "Budget id", value: own });
  const open = () => (location.hash = input.value.trim().toLowerCase());
  return {
    element: h(
      "div",
      {},
      form({ class: "finder" }, open, input, h("button", {}, "Open")),
      blank("An observer's key reads operations, but cannot list budgets or see their balances."),
    ),
    load: async () => true,
    first: () => own,
    select() {},
  };
}
