// Draws only the rows in view, so that a run of thousands of steps stays quick.
const ROW = 30;
const MOST_ROWS = 18;

function element(className, text, tone) {
  const made = document.createElement("span");
  made.className = className;
  made.textContent = text ?? "";
  if (tone) made.style.setProperty("--tone", `var(--${tone})`);
  return made;
}

function drawRow(step, position, isSelected) {
  const row = element(step.reused ? "step dim" : "step");
  row.style.top = `${position * ROW}px`;
  row.dataset.index = step.index;
  row.role = "option";
  row.ariaSelected = isSelected;
  const name = element("name");
  name.style.paddingLeft = `${Math.min(step.depth, 8) * 12}px`;
  name.title = `${step.kind} ${step.name}`;
  name.append(element("dot", "", step.kind), element("", step.name));
  name.append(...step.signs.map(([text, tone]) => element("badge", text, tone)));
  const track = element("track");
  if (step.bar) {
    const bar = element(`split ${step.look}`);
    bar.style.left = `${step.bar[0]}%`;
    bar.style.width = `${step.bar[1]}%`;
    for (const [tone, share] of step.parts) {
      bar.appendChild(element("", "", tone)).style.flex = share;
    }
    track.append(bar);
  }
  row.append(element("right faint", step.index), name, track, element("right faint", step.time));
  return row;
}

export default function ({ data, parentElement, setStateValue }) {
  const view = parentElement.querySelector(".waterfall");
  const canvas = view.firstElementChild;
  const { steps } = data;
  const isFirst = view.selected === undefined;
  if (!view.wasChosen) view.selected = data.selected;
  view.style.height = `${Math.min(steps.length, MOST_ROWS) * ROW + 2}px`;
  canvas.style.height = `${steps.length * ROW}px`;

  const draw = () => {
    const first = Math.max(Math.floor(view.scrollTop / ROW) - 5, 0);
    const shown = steps.slice(first, first + MOST_ROWS + 10);
    canvas.replaceChildren(...shown.map((step, n) => drawRow(step, first + n, step.index === view.selected)));
  };
  const position = () => steps.findIndex((step) => step.index === view.selected);
  const reveal = () => {
    const top = position() * ROW;
    view.scrollTop = Math.min(Math.max(view.scrollTop, top + ROW - MOST_ROWS * ROW), top);
  };
  const select = (index) => {
    Object.assign(view, { selected: index, wasChosen: true });
    reveal();
    draw();
    setStateValue("selected", index);
  };

  view.onscroll = draw;
  view.onclick = (event) => {
    const row = event.target.closest(".step");
    if (row) select(Number(row.dataset.index));
  };
  view.onkeydown = (event) => {
    const next = steps[position() + { ArrowDown: 1, ArrowUp: -1 }[event.key]];
    if (next) {
      event.preventDefault();
      select(next.index);
    }
  };
  if (isFirst || !view.wasChosen) reveal();
  draw();
}
