// What the diagram and the panels share. Names and values only ever become text nodes.

export const $ = (selector) => document.querySelector(selector);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const SYMBOLS = {
  idle: "○", running: "▶", success: "✓", succeeded: "✓", failure: "✗", failed: "✗", halted: "■",
};

// The ports that name the service, action or topic of a ROS leaf.
export const TARGETS = ["service_name", "action_name", "topic_name"];
export const target = (node) => node.attributes.find(([name]) => TARGETS.includes(name))?.[1];

// Leaves an unchanged text alone, so that it stays selected.
export function setText(selector, text) {
  if ($(selector).textContent !== text) $(selector).textContent = text;
}
