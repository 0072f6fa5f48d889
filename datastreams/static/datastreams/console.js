// Keeps the console's pages current. Every page also works without it.
"use strict";

const REFRESH_MS = 3000;
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

async function load(url) {
  const response = await fetch(url, { signal: AbortSignal.timeout(15000) });
  if (response.redirected) throw new Error("you are logged out");
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!page.getElementById("stale")) throw new Error(`the server answered ${response.status}`);
  return page;
}

// Figures that have silently stopped changing would look like good news.
function warn(text) {
  const notice = document.getElementById("stale");
  notice.textContent = text;
  notice.hidden = !text;
}

function inUse(region) {
  const selection = getSelection();
  const selected = !selection.isCollapsed && selection.containsNode(region, true);
  return selected || region.querySelector(":active, :checked, input:focus");
}

function replace(region, fresh) {
  for (const details of all("details[id]", region)) {
    fresh.querySelector(`#${details.id}`)?.toggleAttribute("open", details.open);
  }
  if (fresh.isEqualNode(region)) return;
  const focusable = "a, button, summary";
  const focused = all(focusable, region).indexOf(document.activeElement);
  const scrolled = all(".scroll, pre", region).map((box) => [box.scrollLeft, box.scrollTop]);
  region.replaceWith(fresh);
  all(focusable, fresh)[focused]?.focus({ preventScroll: true });
  all(".scroll, pre", fresh).forEach((box, index) => box.scrollTo(...(scrolled[index] ?? [0, 0])));
}

async function keepCurrent() {
  let updated = new Date();
  while (document.querySelector("[data-live]")) {
    await sleep(REFRESH_MS);
    if (document.hidden) continue;
    try {
      const page = await load(location.href);
      for (const region of all("[data-live]").filter((each) => !inUse(each))) {
        const fresh = page.getElementById(region.id);
        if (fresh) replace(region, fresh);
        else region.remove();
      }
      updated = new Date();
      warn("");
    } catch (error) {
      warn(`This page has not been updated since ${updated.toLocaleTimeString()}: ${error.message}.`);
    }
  }
}

async function keepScanning(found) {
  let next;
  while (found.rows.length < found.dataset.wanted && (next = document.querySelector("#scan [rel=next]"))) {
    try {
      const page = await load(next.href);
      if (!page.getElementById("found")) throw new Error("Kafka does not answer");
      found.append(...page.getElementById("found").rows);
      document.getElementById("scan").replaceWith(page.getElementById("scan"));
    } catch (error) {
      return warn(`The search stopped: ${error.message}.`);
    }
  }
}

document.addEventListener("change", ({ target }) => {
  if ("submits" in target.dataset) target.form.requestSubmit();
  if (target.dataset.ticks) {
    for (const box of all(`[name=${target.dataset.ticks}]`, target.form)) box.checked = target.checked;
  }
});
document.addEventListener("input", ({ target }) => {
  if (target.dataset.checks) document.getElementById(target.dataset.checks).checked = true;
});

document.querySelector("form[data-continues]")?.requestSubmit();
if (document.getElementById("found")) keepScanning(document.getElementById("found"));
keepCurrent();
