// Asks the server for the chosen moment, and passes it to the diagram and the panels.

import { Diagram } from "./diagram.js";
import { $, html } from "./dom.js";
import { Panels, symbol } from "./panels.js";

const POLL_MS = 100;
const TONES = { SUCCESS: "success", FAILURE: "failure", ERROR: "failure", running: "running", cleaning_up: "running" };

const diagram = new Diagram(select);
const panels = new Panels(choose);
// The moment that is asked for, or null for the newest.
let wanted = null;
let [tree, moment, kind] = [null, null, null];
let [isBusy, isDue] = [false, false];

async function get(path, at) {
  const response = await fetch(at === null ? path : `${path}?at=${at}`);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// One request at a time; calls in the meantime cause one more request.
async function refresh() {
  isDue = true;
  if (isBusy) return;
  isBusy = true;
  try {
    while (isDue) {
      isDue = false;
      await load();
    }
  } catch (error) {
    notify([`The page is not up to date. Is bt view still running? (${error.message})`]);
  } finally {
    isBusy = false;
  }
}

async function load() {
  const state = await get("state", wanted);
  if (!kind && begin(state)) return refresh();
  const next = state.moment;
  notify([
    state.notice || (!next && "No tree has run on this node yet."),
    next?.lost > 0 && `${next.lost} events of this run were lost on the node.`,
    next?.missed > 0 && `${next.missed} ticks are missing from the timeline.`,
  ]);
  if (!next) return;
  const isFirst = !tree;
  if (tree?.id !== next.run) {
    const loaded = await get("tree", next.at);
    if (loaded.id !== next.run) return refresh();
    const isSameShape = JSON.stringify(loaded.nodes) === JSON.stringify(tree?.nodes);
    [tree, moment] = [loaded, next];
    if (!isSameShape) {
      diagram.load(tree.nodes);
      findMatches();
    }
  }
  moment = next;
  show();
  if (isFirst && moment.outcome?.origin) diagram.reveal(moment.outcome.origin[0]);
}

// Sets the page up for its kind of source, and returns whether it must start at another moment.
function begin({ source, title }) {
  kind = source.kind;
  $("#title").textContent = title;
  $("#live").hidden = kind !== "node";
  if (kind === "node") setInterval(() => document.hidden || refresh(), POLL_MS);
  if (kind !== "files") return false;
  document.body.classList.add("static");
  for (const id of source.trees) $("#trees").append(html("option", {}, id));
  $("#trees").hidden = source.trees.length < 2;
  $("#tree-name").hidden = !$("#trees").hidden;
  wanted = 0;
  return true;
}

function notify(sentences) {
  const text = sentences.filter(Boolean).join(" ");
  if ($("#notice").textContent !== text) $("#notice").textContent = text;
  $("#notice").hidden = !text;
}

function show() {
  document.title = `${tree.tree} · bt view`;
  $("#tree-name").textContent = tree.tree;
  const result = moment.outcome?.result ?? moment.phase;
  Object.assign($("#result"), { hidden: !result, className: `badge ${TONES[result] ?? "halted"}` });
  $("#result").textContent = result.replace("_", " ").toUpperCase();

  // The path to a failure is drawn until its top node starts again.
  const blamed = moment.outcome?.origin || moment.marks[moment.causes[0]?.node]?.startsWith("fail") ? moment.causes : [];
  Object.assign(diagram, { marks: moment.marks, causes: new Map(blamed.map((cause) => [cause.node, cause])) });
  diagram.paint();
  panels.show(tree, moment, diagram.selected);

  Object.assign($("#timeline"), { min: moment.first, max: moment.last, value: wanted ?? moment.at });
  $("#time").textContent = `${moment.seconds.toFixed(3)} s`;
  $("#back").disabled = moment.at === moment.first;
  $("#forward").disabled = moment.at === moment.last;
  $("#failure-back").disabled = moment.failures[0] === null;
  $("#failure-forward").disabled = moment.failures[1] === null;
  $("#live").setAttribute("aria-pressed", wanted === null);
}

function go(at) {
  wanted = at;
  refresh();
}

function select(index) {
  diagram.selected = index;
  show();
  // The panels may only now have taken their share of the width.
  diagram.camera.reveal(diagram.nodes[index]);
}

function choose(index) {
  diagram.reveal(index);
  select(index);
}

function findMatches() {
  const query = $("#search").value.trim().toLowerCase();
  const has = (node) => [node.name, node.type, ...node.attributes.flat()].some((text) => text.toLowerCase().includes(query));
  diagram.matches = new Set(query ? diagram.nodes.filter(has).map((node) => node.index) : []);
  $("#matches").textContent = query && (diagram.matches.size ? `${diagram.matches.size} found` : "None found");
  diagram.paint();
}

// Goes to the first match, or `by` matches on from the selected one.
function visitMatch(by) {
  const matches = [...diagram.matches];
  if (!matches.length) return;
  const place = by ? (matches.indexOf(diagram.selected) + by + matches.length) % matches.length : 0;
  choose(matches[place]);
  $("#matches").textContent = `${place + 1} of ${matches.length}`;
}

const clicks = {
  "#fold": () => diagram.foldBelow(1),
  "#unfold": () => diagram.foldBelow(Infinity),
  "#zoom-in": () => diagram.camera.zoom(1.25),
  "#zoom-out": () => diagram.camera.zoom(0.8),
  "#fit": () => diagram.camera.fit(diagram.extent),
  "#back": () => go(moment.at - 1),
  "#forward": () => go(moment.at + 1),
  "#failure-back": () => go(moment.failures[0]),
  "#failure-forward": () => go(moment.failures[1]),
  "#live": () => go(wanted === null ? moment.at : null),
};
for (const [button, act] of Object.entries(clicks)) $(button).addEventListener("click", () => moment && act());
$("#timeline").addEventListener("input", (event) => go(event.target.valueAsNumber));
$("#trees").addEventListener("change", (event) => go(event.target.selectedIndex));
$("#search").addEventListener("input", () => {
  findMatches();
  visitMatch(0);
});
$("#search").addEventListener("keydown", (event) => event.key === "Enter" && visitMatch(event.shiftKey ? -1 : 1));

for (const mark of ["running", "success", "failure", "halted", "idle"]) $("#legend").append(html("li", {}, symbol(mark), mark));
refresh();
