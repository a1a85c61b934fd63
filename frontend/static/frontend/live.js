// Makes htmx's updates polite. The pages work without this file, and without htmx.
"use strict";

const HIDDEN_POLL_MS = 15000;
let polledAtMs = 0;
let isPressing = false;
let scrollOffsets = [];

const isPoll = (event) => event.target.hasAttribute("data-live");
const showOffline = (isOffline) => (document.getElementById("offline").hidden = !isOffline);

document.addEventListener("pointerdown", () => (isPressing = true));
for (const name of ["pointerup", "pointercancel", "contextmenu"]) {
  document.addEventListener(name, () => (isPressing = false));
}

document.addEventListener("htmx:beforeRequest", (event) => {
  if (!isPoll(event)) return;
  if (document.hidden && Date.now() - polledAtMs < HIDDEN_POLL_MS) event.preventDefault();
  else polledAtMs = Date.now();
});

// A swap would swallow a click that is under way, or text that is being copied. Dropping the whole
// reply, status 286 included, means that a later poll brings the last state.
document.addEventListener("htmx:beforeOnLoad", (event) => {
  if (!isPoll(event)) return;
  if (isPressing || getSelection().isCollapsed === false) event.preventDefault();
  scrollOffsets = [...document.querySelectorAll(".sheet[id]")].map((sheet) => [sheet.id, sheet.scrollLeft]);
});

document.addEventListener("htmx:afterSwap", () => {
  showOffline(false);
  for (const [id, left] of scrollOffsets) document.getElementById(id)?.scrollTo({ left });
  const icon = document.getElementById("icon");
  const wanted = document.querySelector("[data-icon]")?.dataset.icon;
  if (wanted && icon.getAttribute("href") !== wanted) icon.setAttribute("href", wanted);
});

// A connection's test result is true only of the values that were tested.
document.addEventListener("input", () => document.getElementById("test")?.replaceChildren());

for (const name of ["htmx:sendError", "htmx:responseError"]) {
  document.addEventListener(name, () => showOffline(true));
}
