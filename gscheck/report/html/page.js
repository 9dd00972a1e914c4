const form = document.getElementById("filters");
const rows = [...document.querySelectorAll("#matrix tbody tr")];

function filter() {
  const words = document.getElementById("text").value.toLowerCase().split(/\s+/);
  const backend = document.getElementById("backend").value;
  const statuses = [...form.querySelectorAll("input:checked")].map((box) => box.value);
  for (const row of rows) {
    const cells = [...row.cells].slice(1, -1).filter((_, column) => backend === "" || column === Number(backend));
    const text = row.textContent.toLowerCase();
    row.hidden = !(words.every((word) => text.includes(word)) && cells.some((cell) => statuses.includes(cell.className)));
  }
  document.getElementById("count").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} cases`;
}

function reveal() {
  const target = document.getElementById(location.hash.slice(1));
  for (let details = target; details; details = details.parentElement.closest("details")) details.open = true;
  target?.scrollIntoView();
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", reveal);
filter();
reveal();
