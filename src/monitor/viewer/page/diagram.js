// The tree, drawn from left to right: each leaf has a row, and children run from top to bottom.

import { Camera } from "./camera.js";
import { $, SYMBOLS, TARGETS, svg, target } from "./dom.js";

const [HEIGHT, ROW, GAP, INSET, CAPTION] = [36, 44, 34, 26, 16];
// The maximum text width of a leaf and of any other node.
const [LEAF_TEXT, INNER_TEXT] = [260, 180];
// A tree with more than UNFOLDED leaves starts folded to about ROWS rows.
const [UNFOLDED, ROWS] = [36, 22];
// What an idle node shows in place of a status.
const GLYPHS = [[/Sequence/, "→"], [/Fallback/, "?"], [/Parallel/, "⇉"]];
const KINDS = { Control: "⋔", Decorator: "◇", SubTree: "⊞" };

const textMeasurer = document.createElement("canvas").getContext("2d");

// The text, cut to fit, and its width.
function clip(text, font, room) {
  textMeasurer.font = `${font} system-ui, sans-serif`;
  const line = text.slice(0, 120).replace(/\s+/g, " ");
  let shown = line;
  for (let length = line.length - 1; textMeasurer.measureText(shown).width > room; length--) shown = `${line.slice(0, length)}…`;
  return { text: shown, width: textMeasurer.measureText(shown).width };
}

function measure(node) {
  const room = node.children.length ? INNER_TEXT : LEAF_TEXT;
  const ports = node.attributes.filter(([name]) => name !== "_autoremap" && !(target(node) && name === "type"))
    .map(([name, value]) => (name === "code" || TARGETS.includes(name) ? value : `${name}=${value}`));
  const type = node.name !== node.type ? node.type : node.kind === "SubTree" && "SubTree";
  const name = clip(node.number ? `${node.name} #${node.number}` : node.name, "600 13px", room + 60);
  const detail = clip([type, ...ports].filter(Boolean).join(" · "), "11px", Math.max(room, name.width));
  node.glyph = (node.kind === "Control" && GLYPHS.find(([word]) => word.test(node.type))?.[1]) || KINDS[node.kind] || SYMBOLS.idle;
  node.lines = [name.text, detail.text];
  node.width = INSET + Math.max(name.width, detail.width) + (node.children.length ? 20 : 14);
}

export class Diagram {
  camera = new Camera($("#diagram"), $("#world"));
  nodes = [];
  roots = [];
  shown = [];
  marks = [];
  causes = new Map();
  matches = new Set();
  selected = null;
  justFailed = null;

  constructor(onSelect) {
    this.onSelect = onSelect;
  }

  load({ nodes, scopes }) {
    this.nodes = nodes.map((row, index) => ({ ...row, index, children: [], size: 0, height: HEIGHT }));
    for (const node of this.nodes) {
      node.parent = this.nodes[node.parent];
      node.depth = node.parent ? node.parent.depth + 1 : 0;
      node.isCleanup = node.parent ? node.parent.kind === "SubTree" && node.parent.children.length > 0 : node.index > 0;
      node.parent?.children.push(node);
    }
    for (const node of this.nodes.toReversed()) if (node.parent) node.parent.size += node.size + 1;
    for (const { owner, number } of Object.values(scopes)) this.nodes[owner].number = number;
    this.roots = this.nodes.filter((node) => !node.parent);
    this.selected = null;
    this.#foldToSize();
    this.#draw();
    this.camera.fit(this.extent, 0.7);
  }

  // Unfolds from the roots down, until the rows are used up. Subtrees come last.
  #foldToSize() {
    const parents = this.nodes.filter((node) => node.children.length);
    if (this.nodes.length - parents.length <= UNFOLDED) return;
    for (const node of parents) node.folded = true;
    let rows = this.roots.length;
    const waiting = [[...this.roots], []];
    for (let node; (node = waiting[0].shift() ?? waiting[1].shift()); ) {
      const more = node.children.length - 1;
      if (more < 0 || (rows > this.roots.length && rows + Math.max(1, more) > ROWS)) continue;
      node.folded = false;
      rows += more;
      for (const child of node.children) waiting[Number(child.kind === "SubTree")].push(child);
    }
    // A subtree is not opened only to show a fold.
    for (const node of parents) node.folded ||= node.kind === "SubTree" && node.depth > 0 && node.children[0].folded;
  }

  foldBelow(depth) {
    for (const node of this.nodes) node.folded = node.children.length > 0 && node.depth >= depth;
    this.#draw();
    this.camera.fit(this.extent, 0.7);
  }

  toggle(node) {
    const { y } = node;
    node.folded = !node.folded;
    this.#draw();
    this.camera.move(0, (y - node.y) * this.camera.scale);
  }

  // Unfolds the ancestors of a node, and brings it into view.
  reveal(index) {
    const node = this.nodes[index];
    for (let above = node.parent; above; above = above.parent) above.folded = false;
    if (!this.shown.includes(node)) this.#draw();
    this.camera.reveal(node);
  }

  #place(node, x, top) {
    if (!node.lines) measure(node);
    this.shown.push(node);
    if (node.isCleanup && node.parent) top += CAPTION;
    node.x = x;
    node.y = top;
    if (node.folded || !node.children.length) return top + ROW;
    const bottom = node.children.reduce((y, child) => this.#place(child, x + node.width + GAP, y), top);
    // Between its children, but never far from the first, so that a tall tree reads from its top.
    const [first, last] = [node.children[0].y, node.children.at(-1).y];
    node.y = Math.max(first, Math.min((first + last) / 2, top + 7 * ROW));
    return bottom + (node.children.length > 1 ? 6 : 0);
  }

  #draw() {
    this.shown = [];
    const height = this.roots.reduce((y, root) => this.#place(root, 0, y) + ROW, 0) - ROW;
    this.extent = { height, width: this.shown.reduce((most, node) => Math.max(most, node.x + node.width + 20), 0) };
    const captions = this.shown.filter((node) => node.isCleanup).map((root) =>
      svg("g", { class: "node caption" }, svg("text", { class: "detail", x: root.x, y: root.y - 10 }, `Cleanup: ${root.tree}`)));
    this.edgeLayers = [svg("g"), svg("g")];
    $("#world").replaceChildren(...this.edgeLayers, ...captions, svg("g", {}, this.shown.map((node) => this.#box(node))));
    for (const node of this.shown) {
      node.edge = node.parent && edge(node.parent, node);
      node.classes = null;
    }
    this.paint();
  }

  #box(node) {
    const [name, detail] = node.lines;
    const round = node.kind === "Condition" ? HEIGHT / 2 : 6;
    const rect = (kind, out) => svg("rect", {
      class: kind, x: -out, y: -out, width: node.width + 2 * out, height: HEIGHT + 2 * out, rx: round + out,
    });
    node.symbol = svg("text", { class: "symbol", x: 14, y: HEIGHT / 2 });
    node.element = svg("g", { transform: `translate(${node.x} ${node.y})`, "data-node": node.index },
      svg("title", {}, node.source), rect("halo", 4), rect("box", 0), node.symbol,
      svg("text", { class: "name", x: INSET, y: detail ? 11.5 : HEIGHT / 2 }, name),
      detail && svg("text", { class: "detail", x: INSET, y: 26 }, detail),
      node.children.length > 0 && this.#toggle(node));
    node.element.addEventListener("click", () => this.onSelect(node.index));
    return node.element;
  }

  #toggle(node) {
    const label = node.folded ? `+${node.size}` : "−";
    const width = 8 + 6.5 * label.length;
    const toggle = svg("g", { class: node.folded ? "toggle folded" : "toggle", transform: `translate(${node.width - 7} ${HEIGHT / 2})` },
      svg("title", {}, node.folded ? "Unfold" : "Fold"),
      svg("rect", { y: -7, width, height: 14, rx: 7 }), svg("text", { x: width / 2 }, label));
    toggle.addEventListener("click", (event) => {
      event.stopPropagation();
      this.toggle(node);
    });
    return toggle;
  }

  // Brings the colours and symbols up to date, touching only what has changed.
  paint() {
    for (const node of this.shown) {
      const [mark, cause] = [this.marks[node.index] ?? "idle", this.causes.get(node.index)];
      const state = cause ? "failed blamed" : mark;
      const classes = ["node", node.kind, state, cause?.is_origin && "origin", this.matches.has(node.index) && "match",
        this.selected === node.index && "selected", this.justFailed === node.index && "just-failed"].filter(Boolean).join(" ");
      if (node.classes === classes) continue;
      node.classes = classes;
      node.element.setAttribute("class", classes);
      node.symbol.textContent = state === "idle" ? node.glyph : SYMBOLS[cause ? "failed" : mark];
      if (!node.edge) continue;
      const isBold = cause ? cause.depth > 0 : mark === "running";
      node.edge.setAttribute("class", isBold ? `edge ${state}` : "edge");
      this.edgeLayers[Number(isBold)].append(node.edge);
    }
  }
}

function edge(parent, child) {
  const [from, to, bend] = [parent.y + HEIGHT / 2, child.y + HEIGHT / 2, child.x - GAP / 2 + 3];
  const radius = Math.min(7, Math.abs(to - from) / 2);
  const turn = radius * Math.sign(to - from);
  return svg("path", {
    d: `M${parent.x + parent.width} ${from}H${bend - radius}q${radius} 0 ${radius} ${turn}` +
      `V${to - turn}q0 ${turn} ${radius} ${turn}H${child.x}`,
  });
}
