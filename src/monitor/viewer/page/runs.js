// The list of a node's runs.

import { $, html } from "./dom.js";

// What the list was last built from.
let listed = null;

function option({ key, id, tree, background, result }) {
  const label = [`${tree}, ${id.slice(11, 23)} UTC`, background && "background", result].filter(Boolean).join(", ");
  return html("option", { value: key }, label);
}

// `runs` are newest first. `picked` is the key of one, or null while the latest is followed.
export function showRuns(runs, picked) {
  const list = $("#runs");
  // An open list stays as it is, so that no item moves away under the pointer.
  if (CSS.supports("selector(:open)") && list.matches(":open")) return;
  list.hidden = runs.length < 2;
  if (listed !== JSON.stringify(runs)) {
    listed = JSON.stringify(runs);
    const sorted = runs.toSorted((one, other) => one.background - other.background);
    const group = (label, members) => members.length > 0 && html("optgroup", { label }, members.map(option));
    const groups = [group("Under way", sorted.filter((run) => !run.result)), group("Ended", sorted.filter((run) => run.result))];
    const count = runs.filter((run) => !run.result).length;
    list.replaceChildren(html("option", { value: "" }, `Latest run (${count} under way)`), ...groups.filter(Boolean));
  }
  list.value = picked ?? "";
}
