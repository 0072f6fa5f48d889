// Keeps the page's results current, so that a change in the database shows without a reload.
const live = document.getElementById("live");
// A URL with credentials in it cannot be fetched.
const here = location.origin + location.pathname + location.search;

async function refresh() {
  if (!document.hidden) {
    try {
      const html = await (await fetch(here)).text();
      const fresh = new DOMParser().parseFromString(html, "text/html").getElementById("live");
      if (fresh && !fresh.isEqualNode(live)) live.replaceChildren(...fresh.childNodes);
    } catch {
      // The server is restarting; what is shown stays until it is back.
    }
  }
  setTimeout(refresh, 1000);
}
setTimeout(refresh, 1000);

document.getElementById("simulate")?.addEventListener("click", async ({ target: button }) => {
  const problem = document.getElementById("problem");
  button.disabled = problem.hidden = true;
  try {
    const response = await fetch(location.origin + button.dataset.url, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ customer: button.dataset.customer, count: 5 }),
    });
    if (!response.ok) throw new Error((await response.json()).detail);
  } catch (error) {
    problem.textContent = `No sales were made. ${error.message}`;
    problem.hidden = false;
  }
  button.disabled = false;
});
