// Shows HTML that Python has escaped, and follows its links without reloading the app.
export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".sl");
  if (root.shown !== data) {
    root.innerHTML = root.shown = data;
  }
  root.onclick = (event) => {
    const target = event.target.closest("a[href], [data-href]");
    const wantsNewTab = event.metaKey || event.ctrlKey || event.shiftKey;
    if (target && !wantsNewTab) {
      event.preventDefault();
      setTriggerValue("go", target.getAttribute("href") ?? target.dataset.href);
    }
  };
}
