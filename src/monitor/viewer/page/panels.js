// The panels beside the diagram.

import { $, SYMBOLS, html, setText, target } from "./dom.js";

const MARKS = { succeeded: "idle, after SUCCESS", failed: "idle, after FAILURE", halted: "idle, after a halt" };

// The most running nodes, and the most causes, that are listed.
const [MAX_RUNNING, MAX_CAUSES] = [20, 100];

const label = (node) => (node.name === node.type ? `${node.type} ${target(node) ?? ""}`.trim() : `${node.type} "${node.name}"`);
const more = (count) => count > 0 && quiet(`And ${count} more.`);
const quiet = (text) => html("p", { class: "quiet" }, text);
export const symbol = (mark) => html("span", { class: `tone ${mark}` }, `${SYMBOLS[mark]} `);

export class Panels {
  // The data that each panel was last built from, so that an unchanged one keeps its selection.
  #sources = new Map();
  #opened = new Set();

  constructor(onChoose) {
    this.onChoose = onChoose;
  }

  show(tree, moment, selected) {
    this.tree = tree;
    const isFatal = Boolean(moment.outcome?.origin);
    const origin = moment.causes.find((cause) => cause.is_origin)?.node;
    const hasRunAgain = !isFatal && !moment.marks[origin]?.startsWith("fail");
    $("#failure").hidden = !moment.causes.length;
    $("#failure h2").textContent = isFatal ? "Why the run failed" : "Latest failure";
    this.#fill("#failure", [moment.causes, hasRunAgain], () => this.#failure(moment.causes, hasRunAgain));
    // In document order, a running node with a running child is followed by one of its own.
    const running = [...moment.marks.keys()].filter((node) => moment.marks[node] === "running");
    const leaves = running.filter((node, place) => tree.nodes[running[place + 1]]?.parent !== node);
    $("#running").hidden = !leaves.length;
    this.#fill("#running", leaves, () => [
      ...leaves.slice(0, MAX_RUNNING).map((node) => html("p", {}, symbol("running"), this.#link(node), this.#scope(node))),
      more(leaves.length - MAX_RUNNING),
    ]);
    setText("#running h2", document.body.classList.contains("stale") ? "Last seen running" : "Running");
    this.#fill("#selected", [selected, moment.marks[selected], moment.is_partial], () => this.#node(selected, moment));
    this.#fill("#blackboard", moment.boards, () => this.#boards(moment.boards));
    this.#fill("#changes", [moment.notes, moment.repeats, moment.outcome], () => this.#changes(moment));
  }

  #fill(panel, source, make) {
    const text = JSON.stringify([this.tree.id, source]);
    // A panel with a pressed button is not rebuilt, because the click would be lost.
    if (this.#sources.get(panel) === text || $(`${panel} :active`)) return;
    this.#sources.set(panel, text);
    $(`${panel} > div`).replaceWith(html("div", {}, make()));
  }

  #link(index, text = label(this.tree.nodes[index])) {
    const button = html("button", { class: "link" }, text);
    button.addEventListener("click", () => this.onChoose(index));
    return button;
  }

  // Says which use of a subtree a node is in.
  #scope(index) {
    const scope = this.tree.scopes[this.tree.nodes[index].scope];
    return scope && html("span", { class: "quiet scope" }, ` in ${scope.name}`);
  }

  #source(index) {
    const { file, line, source } = this.tree.nodes[index];
    const path = this.tree.files[file];
    return [html("p", { class: "quiet", title: path }, `${this.tree.short_files[file]}:${line}`), html("pre", {}, source)];
  }

  #failure(causes, hasRunAgain) {
    const origin = causes.find((cause) => cause.is_origin);
    if (!origin) return [];
    const chain = causes.slice(0, MAX_CAUSES).map(({ node, depth, reason, is_origin }) => {
      const row = html("div", {}, symbol("failed"), this.#link(node),
        reason && !is_origin && html("span", { class: "quiet" }, ` ${reason}`));
      row.style.setProperty("--depth", depth);
      return row;
    });
    return [
      html("p", {}, html("b", {}, this.#link(origin.node)), this.#scope(origin.node)),
      html("p", { class: "reason failed" }, origin.reason ?? "returned FAILURE"),
      hasRunAgain && quiet("It has been started again since."),
      ...this.#source(origin.node),
      chain.length > 1 && html("div", { class: "chain" }, chain),
      more(causes.length - MAX_CAUSES),
    ];
  }

  #node(index, moment) {
    if (index === null) return quiet("Click a node to see its ports and source.");
    const [node, mark] = [this.tree.nodes[index], moment.marks[index]];
    const ports = node.attributes.flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, html("code", {}, value))]);
    return [
      html("p", {}, html("b", {}, label(node)), html("span", { class: "quiet" }, ` ${node.kind} in ${this.tree.scopes[node.scope]?.name ?? node.tree}`)),
      html("p", { class: "of-run" }, symbol(mark), mark === "idle" && moment.is_partial ? "not known" : MARKS[mark] ?? mark.toUpperCase()),
      ...this.#source(index),
      html("dl", {}, ports),
    ];
  }

  #boards(boards) {
    if (!boards.length) return quiet("No entry is set.");
    const { scopes } = this.tree;
    return boards.flatMap(({ scope, entries }) => [
      scope in scopes && html("h3", {}, this.#link(scopes[scope].owner, scopes[scope].name)),
      html("dl", {}, entries.flatMap(([key, value]) => [html("dt", {}, key), html("dd", {}, this.#value(`${scope} ${key}`, value))])),
    ]);
  }

  // A value of several lines is folded to one.
  #value(id, text) {
    if (!text.includes("\n")) return html("code", {}, text);
    const details = html("details", {}, html("summary", {}, text.replace(/\n\s*/g, " ")), html("pre", {}, text));
    details.open = this.#opened.has(id);
    details.firstChild.addEventListener("click", () => this.#opened[details.open ? "delete" : "add"](id));
    return details;
  }

  #changes({ notes, more_notes, repeats, outcome }) {
    const rows = notes.map(({ what, node, text }) => node === null
      ? html("p", {}, html("span", { class: "quiet" }, `${what} `), text)
      : html("p", { class: "status" }, symbol(what.toLowerCase()), this.#link(node, text)));
    return [
      repeats > 0 && quiet(`The last of ${repeats + 1} identical ticks in a row.`),
      ...rows,
      more(more_notes),
      outcome?.reason && quiet(outcome.reason),
      !rows.length && quiet("Nothing changed."),
    ];
  }
}
