// Building the page. Children are appended as nodes or text, never parsed, so users' text stays text.

export const $ = (id) => document.getElementById(id);

export const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function filled(node, { style = {}, onclick, ...attributes }, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  // The content security policy forbids a style attribute, but not this.
  for (const [name, value] of Object.entries(style)) node.style.setProperty(name, value);
  node.onclick = onclick;
  node.append(...children.flat());
  return node;
}

export const note = (text) => html("p", { class: "note" }, text);

/** Labelled bars from `{ name, share, text, colour }`, where a share of 1 fills the width. */
export function bars(entries) {
  const cells = entries.flatMap(({ name, share, text, colour = "" }) => [
    html("span", { title: name }, name),
    html("div", { class: "bar" }, html("div", { style: { width: `${share * 100}%`, background: colour } })),
    html("span", {}, text),
  ]);
  return html("div", { class: "bars" }, cells);
}

export function download(blob, name) {
  const url = URL.createObjectURL(blob);
  html("a", { href: url, download: name }).click();
  URL.revokeObjectURL(url);
}

/** Wraps an event handler so that whatever goes wrong in it is shown to the user. */
export const reporting = (action) => async (event) => {
  if (event?.type === "submit") event.preventDefault();
  $("problem").hidden = true;
  try {
    await action(event);
  } catch (error) {
    $("problem").hidden = false;
    $("problem-text").textContent = error.message;
  }
};
