"use strict";
const { resources, nodes, pods, views } = JSON.parse(document.getElementById("data").textContent);
const [search, metric, matches, legend, map, nodePanel, podPanel] =
  ["search", "metric", "matches", "legend", "nodes", "node", "pod"].map((id) => document.getElementById(id));
const size = nodes.length <= 24 ? "cards" : nodes.length <= 800 ? "small" : "tiny";
const HUES = [25, 300, 75, 200, 345, 150];
const cells = [], order = [];
let pod = null, picked = null;

function add(parent, tag, text, className) {
  const element = parent.appendChild(document.createElement(tag));
  if (text) element.textContent = text;
  if (className) element.className = className;
  return element;
}

function verdictOf(row) {
  const view = pod && views[pod[2]];
  return view ? view.verdicts[view.of[row]] : null;
}

function layOut() {
  const groups = new Map();
  nodes.forEach(([, zone, pool], row) => {
    const title = [zone && (/zone/.test(zone) ? zone : `zone ${zone}`), pool].filter(Boolean).join(" · ") || "nodes";
    (groups.get(title) || groups.set(title, []).get(title)).push(row);
  });
  map.className = size;
  for (const [title, rows] of [...groups].sort()) {
    add(map, "h4", `${title} (${rows.length.toLocaleString("en")})`);
    const box = add(map, "div", "", "cells");
    for (const row of rows) {
      cells[row] = Object.assign(add(box, "button"), { tabIndex: order.length ? -1 : 0, row });
      order.push(row);
    }
  }
  resources.forEach((name) => add(metric, "option", `${name} requested`));
}

function paint() {
  const view = pod && views[pod[2]], query = search.value.trim().toLowerCase();
  const totals = view ? view.verdicts.map(([total]) => total).filter((total) => total !== null) : [];
  const reasons = view ? [...new Set(view.of)].sort((a, b) => a - b).map((n) => view.verdicts[n]).filter(([total]) => total === null) : [];
  const low = Math.min(...totals), high = Math.max(...totals);
  const named = nodes.map((node) => node.slice(0, 5).join(" ").toLowerCase().includes(query));
  const narrowing = query && named.includes(true);
  nodes.forEach(([name, , , state, taints, devices, shares], row) => {
    const cell = cells[row], verdict = verdictOf(row), share = shares[metric.selectedIndex];
    const blocked = verdict && verdict[0] === null, home = pod && pod[1] === row;
    const level = verdict ? 20 + 80 * (high > low ? (verdict[0] - low) / (high - low) : 1) : share ? share[0] : 0;
    const words = blocked ? `✗ ${verdict[1][0] || "blocked"}` : verdict ? `${home ? "✓ " : ""}score ${verdict[0]}` : share ? `${share[0]}%, ${share[1]}` : "none";
    const marks = [state, taints.length && `${taints.length} taint${taints.length > 1 ? "s" : ""}`, devices].filter(Boolean);
    const flags = { blocked, home, down: state && !verdict, tainted: taints.length, faded: narrowing && !named[row], picked: picked === row };
    cell.className = ["cell", ...Object.keys(flags).filter((flag) => flags[flag])].join(" ");
    cell.style.setProperty("--level", `${Math.min(level, 100)}%`);
    const reason = blocked ? reasons.indexOf(verdict) : -1;
    cell.style.setProperty("--hue", blocked ? HUES[reason % HUES.length] : "");
    cell.title = cell.ariaLabel = [name, words, ...marks].join(", ");
    cell.textContent = size === "cards" ? [name, words, ...marks].join("\n") : size === "tiny" ? "" : blocked ? reason + 1 : flags.down ? "✗" : home ? "✓" : "";
  });
  const strong = size === "tiny" ? "stronger the blue" : "fuller";
  legend.replaceChildren();
  if (!view) add(legend, "p", `The ${strong}, the more is requested. Red takes no pods. A yellow mark is a taint.`);
  if (totals.length) add(legend, "p", `The ${strong}, the higher the score for ${pod[0]}.`);
  (size === "cards" ? [] : reasons.slice(0, HUES.length)).forEach(([, lines], n) => {
    const line = add(legend, "p");
    add(line, "span", `${n + 1}`, "cell blocked").style.setProperty("--hue", HUES[n]);
    line.append(lines.filter((text) => text[0] !== "(").join("; "));
  });
  showNode();
}

function showNode() {
  nodePanel.replaceChildren();
  if (picked === null) return;
  const [name, , , state, taints, devices, shares] = nodes[picked], verdict = verdictOf(picked);
  add(nodePanel, "h3", [name, state].filter(Boolean).join(", "));
  if (verdict) {
    const item = add(nodePanel, "div", "", verdict[0] === null ? "item bad" : "item good");
    add(add(item, "p"), "b", verdict[0] === null ? "blocked" : `score ${verdict[0]}`, "tag");
    verdict[1].forEach((line) => add(item, "p", line, "line"));
  }
  shares.forEach((share, n) => share && add(nodePanel, "p", `${resources[n]}: ${share[1]} (${share[0]}%)`));
  taints.forEach((taint) => add(nodePanel, "p", `taint ${taint}`));
  if (devices) add(nodePanel, "p", devices);
  const here = pods.filter((one) => one[1] === picked).map(([path]) => path);
  add(nodePanel, "p", here.slice(0, 12).join(", ") + (here.length > 12 ? ` and ${here.length - 12} more` : ""), "dim");
}

function showPod() {
  podPanel.replaceChildren();
  if (!pod) return add(podPanel, "p", "Pick a pod to see what blocks it on each node, or how each scored. Pick a node to see what it holds.", "dim");
  const [path, row, number] = pod, view = views[number];
  add(podPanel, "h3", row < 0 ? `${path} has no node` : `${path} is on ${nodes[row][0]}`);
  if (!view) return add(podPanel, "p", `This page has no room for its verdicts. Run: moorage why pod/${path}`, "dim");
  if (view.pod !== path) add(podPanel, "p", `The verdicts are those of ${view.pod}, which is like it.`, "dim");
  add(podPanel, "div").innerHTML = view.html; // escaped when the page was made
}

function choose(one) {
  pod = one === pod ? null : one;
  for (const button of matches.querySelectorAll("button")) button.ariaPressed = button.pod === pod;
  showPod();
  paint();
}

function listPods() {
  const query = search.value.trim().toLowerCase(), found = pods.filter(([path]) => path.toLowerCase().includes(query));
  matches.replaceChildren();
  for (const one of found.slice(0, 12)) {
    const button = add(Object.assign(add(matches, "span"), { role: "listitem" }), "button", (one[1] < 0 ? "✗ " : "") + one[0], one[1] < 0 ? "bad" : "");
    Object.assign(button, { pod: one, ariaPressed: one === pod, onclick: () => choose(one) });
  }
  if (found.length > 12 || !found.length) add(matches, "span", found.length ? `and ${(found.length - 12).toLocaleString("en")} more` : "No pod has that name.", "dim");
}

function pick(row) {
  for (const other of [picked, order[0]]) if (other !== null) { cells[other].classList.remove("picked"); cells[other].tabIndex = -1; }
  picked = row;
  Object.assign(cells[row], { tabIndex: 0 }).classList.add("picked");
  cells[row].focus();
  showNode();
}

map.onclick = ({ target }) => { if (target.row !== undefined) pick(target.row); };
map.onkeydown = (event) => {
  const cell = event.target, across = Math.max([...cell.parentNode.children].filter((one) => one.offsetTop === cell.parentNode.firstChild.offsetTop).length, 1);
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
  if (!step) return;
  event.preventDefault();
  pick(order[Math.min(Math.max(order.indexOf(cell.row) + step, 0), order.length - 1)]);
};
search.oninput = () => { listPods(); paint(); };
search.onkeydown = ({ key }) => { const first = matches.querySelector("button"); if (key === "Enter" && first && first.pod !== pod) first.click(); };
metric.onchange = () => choose(null);
document.onkeydown = (event) => {
  if (event.key === "/" && event.target !== search) { event.preventDefault(); search.focus(); }
  if (event.key === "Escape") choose(null);
};

layOut();
listPods();
choose(pods.length && pods[0][1] < 0 ? pods[0] : null);
