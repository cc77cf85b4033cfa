// Makes a part of the page like a fresh copy of it, and keeps every element that it can. So focus, typed text,
// ticks, selected text and playing sound all outlast an update. An element with data-own is a script's, and stays as it is.

export function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    shown.nodeValue = fresh.nodeValue;
  } else if (!shown.matches("[data-own]") && !(shown.matches("audio") && !shown.paused)) {
    patchAttributes(shown, fresh);
    patchChildren(shown, fresh);
  }
}

function patchAttributes(shown, fresh) {
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    const isTheReadersChoice = name === "open" && shown.matches("details");
    if (isTheReadersChoice || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
}

// Nodes pair up by their ids, and buttons by their actions. Others pair up in their order among those of the same name.
function patchChildren(shown, fresh) {
  const identity = (node) => `${node.nodeName}#${node.id || node.dataset?.url || ""}`;
  const unpaired = new Map();
  for (const node of shown.childNodes) {
    if (!unpaired.has(identity(node))) unpaired.set(identity(node), []);
    unpaired.get(identity(node)).push(node);
  }
  const wanted = [...fresh.childNodes].map((node) => {
    const kept = unpaired.get(identity(node))?.shift();
    if (kept) patch(kept, node);
    return kept ?? document.importNode(node, true);
  });
  for (const node of [...unpaired.values()].flat()) node.remove();
  let place = shown.firstChild;
  for (const node of wanted) {
    if (node === place) place = node.nextSibling;
    else shown.insertBefore(node, place);
  }
}
