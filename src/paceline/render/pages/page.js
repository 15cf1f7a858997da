const tip = document.getElementById("tip");

// Colours are the style sheet's variables, so a change of theme needs no redrawing.
function style(width) {
  return {
    background: null,
    font: getComputedStyle(document.body).fontFamily,
    padding: { top: 6, right: 2, bottom: 2, left: 2 },
    aria: false,
    view: { stroke: null },
    text: { color: "var(--ink)", fontSize: 13 },
    axis: {
      domain: false,
      ticks: false,
      gridColor: "var(--line)",
      labelColor: "var(--soft)",
      labelFontSize: 12,
      labelPadding: 8,
      labelSeparation: 10,
      labelLimit: Math.min(260, width * 0.36),
      titleColor: "var(--soft)",
      titleFontSize: 12,
      titleFontWeight: "normal",
      titlePadding: 10,
    },
    axisX: { tickCount: width < 500 ? 4 : 8 },
    axisY: { tickCount: 5 },
  };
}

function showTip(_handler, event, _item, text) {
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
  const above = event.clientY - tip.offsetHeight - 12;
  tip.style.left = `${Math.max(8, Math.min(event.clientX + 12, room))}px`;
  tip.style.top = `${above < 8 ? event.clientY + 16 : above}px`;
}

const drawings = new WeakMap();

// A hidden chart has no width, so each is drawn when it is first shown, and again when its width changes.
function draw(chart) {
  const width = chart.clientWidth;
  const last = drawings.get(chart);
  if (!width || width === last?.width) return;
  const spec = { ...JSON.parse(chart.nextElementSibling.textContent), width };
  spec.autosize = { type: "fit-x", contains: "padding" };
  const done = Promise.resolve(last?.done).then((earlier) => {
    earlier?.finalize();
    // `ast` has expressions interpreted: the page's policy forbids compiling them.
    const options = { ast: true, actions: false, defaultStyle: false, renderer: "svg", tooltip: showTip };
    return vegaEmbed(chart, spec, { ...options, mode: "vega-lite", config: style(width) });
  });
  drawings.set(chart, { width, done });
}

function choose(name, option) {
  for (const choice of document.querySelectorAll("[data-choice]")) {
    const [control, ...panels] = choice.children;
    if (choice.dataset.choice !== name || !panels.some((panel) => panel.dataset.option === option)) continue;
    for (const panel of panels) panel.hidden = panel.dataset.option !== option;
    for (const button of control.querySelectorAll("button")) button.ariaPressed = button.value === option;
    control.value = option;
  }
}

function onControl({ target }) {
  const choice = target.closest("[data-choice]");
  const top = target.getBoundingClientRect().top;
  choose(choice.dataset.choice, target.value);
  choice.querySelectorAll(".chart").forEach(draw);
  scrollBy(0, target.getBoundingClientRect().top - top);
}

const sizes = new ResizeObserver((entries) => entries.forEach(({ target }) => draw(target)));
document.querySelectorAll(".chart").forEach((chart) => sizes.observe(chart));
document.querySelectorAll("button").forEach((button) => button.addEventListener("click", onControl));
document.querySelectorAll("select").forEach((menu) => menu.addEventListener("change", onControl));
addEventListener("scroll", () => (tip.hidden = true));
