// Asks the server for the chosen moment, and passes it to the diagram and the panels.

import { Diagram } from "./diagram.js";
import { $, html, setText } from "./dom.js";
import { Panels, symbol } from "./panels.js";
import { showRuns } from "./runs.js";
import { get } from "./server.js";
import { showStatus } from "./status.js";

// How often a node's state is asked for, and how often any other `bt view` is checked for a restart.
const [POLL_MS, PING_MS] = [100, 500];
// How long the answer may take about a node's state, and about anything else.
const [LIVE_TIMEOUT_MS, TIMEOUT_MS] = [2000, 60000];
// A node that fails again within this time does not move the view again.
const REPEATED_FAILURE_MS = 3000;

const diagram = new Diagram(select);
const panels = new Panels(choose);
// The moment that is asked for, or null for the newest, and whether its failure is to be brought into view.
let [wanted, wantsFailure] = [null, true];
// Of a node's runs, the keys of the one that was picked from the list, and of the one that `wanted` is a moment of.
let [pickedRun, wantedRun] = [null, null];
let [source, node, tree, moment] = [null, null, null, null];
let [isBusy, isDue, error] = [false, false, null];
// The last live failure that was seen, how often its tick was repeated, and when each node of the run last failed.
let [lastFailure, lastRepeats] = [null, 0];
const failedAt = new Map();

const request = (path, query = {}) => get(path, query, node && path === "state" ? LIVE_TIMEOUT_MS : TIMEOUT_MS);
const updateStatus = () => showStatus({ source, node, moment, isLive: wanted === null, error });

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
  } catch (cause) {
    error = cause.message;
    // The controls go back to what is drawn.
    if (moment) show();
    else updateStatus();
  } finally {
    isBusy = false;
  }
}

async function poll() {
  if (!document.hidden) await (node || error ? refresh() : request("ping").catch(refresh));
  setTimeout(poll, node ? POLL_MS : PING_MS);
}

async function load() {
  if (!source) begin(await request("source"));
  const [asked, run] = [wanted, wantedRun ?? pickedRun];
  const state = await request("state", { at: asked, run });
  const key = state.node?.shown?.key ?? null;
  // A run that is no longer kept gives way to the latest.
  if (run !== null && run !== key && run === (wantedRun ?? pickedRun)) {
    [wanted, wantedRun, pickedRun] = [null, null, null];
    return refresh();
  }
  const next = state.moment;
  if (next && tree?.id !== next.run) {
    const loaded = await request("tree", { at: next.at, run: key });
    if (loaded.id !== next.run) return refresh();
    const isSameShape = JSON.stringify(loaded.nodes) === JSON.stringify(tree?.nodes);
    tree = loaded;
    failedAt.clear();
    if (!isSameShape) {
      diagram.load(tree);
      findMatches();
    }
  }
  [node, moment, error] = [state.node, next, null];
  if (!moment) return updateStatus();
  show();
  if (asked === wanted) revealFailure();
}

// Sets the page up for its kind of source.
function begin(loaded) {
  source = loaded;
  const { kind, title, choices } = source;
  Object.assign($("#title"), { textContent: title, title });
  $("#live").hidden = kind !== "node";
  for (const { label } of choices) $("#trees").append(html("option", {}, label));
  $("#trees").hidden = choices.length < 2;
  $("#tree-name").hidden = !$("#trees").hidden;
  document.body.classList.toggle("static", kind === "files");
  // The address keeps what was picked, for a reload or a restart.
  const picked = new URLSearchParams(location.hash.slice(1)).get("show");
  const choice = choices.find(({ label }) => label === picked);
  wanted = choice?.at ?? source.first;
  if (picked === null || choice) return;
  if (choices.length > 1) source.notices.unshift(`${picked} is no longer in the list.`);
  history.replaceState(null, "", location.pathname);
}

// Brings a failure into view if it was asked for, or has just happened on the node.
function revealFailure() {
  const origin = moment.causes.find((cause) => cause.is_origin)?.node;
  const isFatal = Boolean(moment.outcome?.origin);
  const isFollowing = node && wanted === null;
  const failure = `${moment.run} ${origin} ${isFatal || (moment.has_failure ? moment.at : moment.failures[0])}`;
  let isWanted = wantsFailure && (isFatal || moment.has_failure);
  const isNew = failure !== lastFailure || (moment.has_failure && moment.repeats !== lastRepeats);
  if (isFollowing && origin !== undefined && isNew) {
    isWanted ||= isFatal || performance.now() - (failedAt.get(origin) ?? -Infinity) > REPEATED_FAILURE_MS;
    failedAt.set(origin, performance.now());
    [lastFailure, lastRepeats] = [failure, moment.repeats];
  }
  wantsFailure = false;
  if (!isWanted || origin === undefined) return;
  diagram.reveal(origin);
  $("#failure").scrollIntoView({ block: "nearest" });
  $("#changes p:has(.failure)")?.scrollIntoView({ block: "nearest" });
}

function show() {
  updateStatus();
  document.title = `${tree.tree} · bt view`;
  setText("#tree-name", tree.tree);
  if (node) {
    setText("#title", `${source.title}, ${tree.background ? "background run" : "run"} of ${tree.id}`);
    showRuns(node.runs, wantedRun ?? pickedRun);
  }
  $("#trees").selectedIndex = source.choices.findIndex(({ at }) => at >= moment.at);

  // The path to a failure is drawn until its top node starts again. Its origin is marked in its own tick in any case.
  const blamed = moment.outcome?.origin || moment.marks[moment.causes[0]?.node]?.startsWith("fail") ? moment.causes : [];
  Object.assign(diagram, {
    marks: moment.marks,
    causes: new Map(blamed.map((cause) => [cause.node, cause])),
    justFailed: moment.has_failure ? moment.causes.find((cause) => cause.is_origin)?.node : null,
  });
  diagram.paint();
  panels.show(tree, moment, diagram.selected);

  Object.assign($("#timeline"), { min: moment.first, max: moment.last, value: error ? moment.at : wanted ?? moment.at });
  $("#back").disabled = moment.at === moment.first;
  $("#forward").disabled = moment.at === moment.last;
  $("#failure-back").disabled = moment.failures[0] === null;
  $("#failure-forward").disabled = moment.failures[1] === null;
  $("#live").setAttribute("aria-pressed", wanted === null);
}

function go(at, showsFailure = false) {
  [wanted, wantsFailure] = [at, showsFailure];
  wantedRun = at === null ? null : node?.shown.key ?? null;
  refresh();
}

function pickRun(value) {
  pickedRun = value === "" ? null : Number(value);
  go(null, true);
}

function pick({ label, at }) {
  history.replaceState(null, "", `#${new URLSearchParams({ show: label })}`);
  go(at, true);
}

function select(index) {
  diagram.selected = index;
  show();
  // The panels may only now have taken their share of the width.
  diagram.camera.reveal(diagram.nodes[index]);
  $("#selected").scrollIntoView({ block: "nearest" });
}

function choose(index) {
  diagram.reveal(index);
  select(index);
}

function findMatches() {
  const query = $("#search").value.trim().toLowerCase();
  const has = (one) => [one.name, one.type, ...one.attributes.flat()].some((text) => text.toLowerCase().includes(query));
  diagram.matches = new Set(query ? diagram.nodes.filter(has).map((one) => one.index) : []);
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
  "#failure-back": () => go(moment.failures[0], true),
  "#failure-forward": () => go(moment.failures[1], true),
  "#live": () => go(wanted === null ? moment.at : null),
};
for (const [button, act] of Object.entries(clicks)) $(button).addEventListener("click", () => moment && act());
$("#timeline").addEventListener("input", (event) => go(event.target.valueAsNumber));
$("#trees").addEventListener("change", (event) => pick(source.choices[event.target.selectedIndex]));
$("#runs").addEventListener("change", (event) => pickRun(event.target.value));
$("#search").addEventListener("input", () => {
  findMatches();
  visitMatch(0);
});
$("#search").addEventListener("keydown", (event) => event.key === "Enter" && visitMatch(event.shiftKey ? -1 : 1));

for (const mark of ["running", "success", "failure", "halted", "idle"]) $("#legend").append(html("li", {}, symbol(mark), mark));
refresh().then(poll);
