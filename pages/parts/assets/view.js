// Shows HTML that Python has escaped, and follows its links without reloading the app.

// Streamlit takes this as it takes the Back button. Its own switch_page would leave a false entry in the history.
function go(address) {
  history.pushState({}, "", address);
  window.dispatchEvent(new PopStateEvent("popstate"));
}

export default function ({ data, parentElement }) {
  const root = parentElement.querySelector(".sl");
  root.onclick = (event) => {
    const target = event.target.closest("a[href], [data-href]");
    const wantsNewTab = event.metaKey || event.ctrlKey || event.shiftKey;
    if (target && !wantsNewTab) {
      event.preventDefault();
      go(target.getAttribute("href") ?? target.dataset.href);
    }
  };
  if (root.shown !== data) {
    root.innerHTML = root.shown = data;
    root.querySelector("a.at-once")?.click();
  }
}
