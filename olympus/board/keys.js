
// The keyboard.

function step(items, current, by) {
  const at = items.indexOf(current);
  return items[Math.min(Math.max(at < 0 ? 0 : at + by, 0), items.length - 1)];
}

function moveInDiff(diff, by) {
  const current = diff.querySelector("[aria-current]");
  const line = step([...diff.querySelectorAll("[data-new]:not(.heading)")], current, by);
  current?.removeAttribute("aria-current");
  line?.setAttribute("aria-current", "true");
  line?.scrollIntoView({ block: "nearest" });
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const isChord = event.ctrlKey || event.metaKey;
  if (key === "Enter" && isChord) target.form?.requestSubmit();
  else if (isChord || event.altKey || target.closest("input, textarea, select, dialog")) return;
  else if (key === "j" || key === "k") {
    const items = [...main.querySelectorAll("a.run, #change .file > summary")];
    const current = target.closest("#change .file")?.firstElementChild ?? target;
    step(items, current, key === "j" ? 1 : -1)?.focus();
  } else if (key === "n") document.querySelector("#new-goal")?.click();
  else if (key === "u") document.querySelector("#home").click();
  else if (target.matches(".diff") && (key === "ArrowDown" || key === "ArrowUp")) {
    moveInDiff(target, key === "ArrowDown" ? 1 : -1);
  } else if (target.matches(".diff") && key === "Enter") commentOn(target.querySelector("[aria-current]"));
  else return;
  event.preventDefault();
});
