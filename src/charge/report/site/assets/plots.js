// Plots as SVG, drawn at the size that they are shown, so that their text stays legible on a phone.
"use strict";

const PALETTE = document.documentElement.dataset.palette.split(" ");
const DASHES = ["none", "6 4", "2 3"];
const MARKERS = ["m-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0", "m-4-4h8v8h-8z", "m0-6 6 6-6 6-6-6z"];
const MARGIN = { left: 50, right: 24, top: 24, bottom: 42 };

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const colourOf = (series) => PALETTE[series.style % PALETTE.length];
const turnOf = (series) => Math.floor(series.style / PALETTE.length) % MARKERS.length;
const short = (value) => String(Number(value.toPrecision(7)));

function marker(series, x, y) {
  return shape("path", { d: `M${x} ${y}${MARKERS[turnOf(series)]}`, fill: colourOf(series), "fill-opacity": 0.9 });
}

function curve(series, d) {
  const stroke = { stroke: colourOf(series), "stroke-width": 2, "stroke-dasharray": DASHES[turnOf(series)] };
  return shape("path", { d, fill: "none", "stroke-linecap": "round", "stroke-linejoin": "round", ...stroke });
}

// Round ticks that span the values, and the function from a value to its pixel.
function axis(values, from, to, { log = false, whole = false, count = 5 }) {
  const places = log ? values.map(Math.log10) : values;
  let low = places.reduce((a, b) => Math.min(a, b));
  let high = places.reduce((a, b) => Math.max(a, b));
  const pad = log ? 0.05 : high > low ? 0 : Math.abs(low) / 20 || 1;
  [low, high] = [low - pad, high + pad];
  const rough = Math.max((high - low) / count, log || whole ? 1 : 0);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  if (!whole) [low, high] = [Math.floor(low / step) * step, Math.ceil(high / step) * step];
  const first = Math.ceil(low / step - 1e-6);
  const ticks = Array.from({ length: Math.floor(high / step + 1e-6) - first + 1 }, (_, i) => (first + i) * step);
  return {
    ticks: log ? ticks.map((tick) => 10 ** tick) : ticks,
    at: (value) => from + ((to - from) * ((log ? Math.log10(value) : value) - low)) / (high - low),
  };
}

function pointsOf(series, key) {
  const points = series.x.map((x, i) => ({ series, i, x, y: series.y[key][i], width: series.half_widths[key]?.[i] }));
  return points.filter((point) => point.y !== null);
}

// Returns the points, each with its pixel.
function drawPlot(svg, plot, column, hidden) {
  const { width, height } = svg.getBoundingClientRect();
  const shown = plot.series.filter((each) => !hidden.has(each.label)).map((each) => pointsOf(each, column.key));
  const points = shown.flat();
  svg.replaceChildren();
  if (!points.length) return [];
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const across = { log: plot.log_x, whole: plot.joined && !plot.log_x, count: Math.max(width / 110, 4) };
  const x = axis(points.map((point) => point.x), MARGIN.left, right, across);
  const y = axis(points.flatMap((p) => [p.y - (p.width ?? 0), p.y + (p.width ?? 0)]), bottom, MARGIN.top, {});
  const text = (left, top, anchor, words) => shape("text", { x: left, y: top, "text-anchor": anchor }, words);
  for (const tick of y.ticks) {
    svg.append(shape("path", { class: "grid", d: `M${MARGIN.left} ${Math.round(y.at(tick)) + 0.5}H${right}` }));
    svg.append(text(MARGIN.left - 8, y.at(tick) + 4, "end", short(tick)));
  }
  svg.append(...x.ticks.map((tick) => text(x.at(tick), bottom + 18, "middle", short(tick))));
  svg.append(text(width / 2, height - 4, "middle", plot.x_label));
  const sense = { 1: ", higher is better", "-1": ", lower is better", 0: "" }[column.better];
  svg.append(text(0, 11, "start", titleOf(column) + (column.unit && ` in ${column.unit}`) + sense));
  for (const point of points) [point.left, point.top] = [x.at(point.x), y.at(point.y)];
  for (const own of shown.filter((each) => each.length)) {
    const series = own[0].series;
    if (plot.joined) {
      const steps = own.map((p, i) => `${own[i - 1]?.i === p.i - 1 ? "L" : "M"}${p.left} ${p.top}h0`);
      svg.append(curve(series, steps.join("")));
      continue;
    }
    for (const p of own) {
      const bar = `M${p.left} ${y.at(p.y - p.width)}V${y.at(p.y + p.width)}`;
      if (p.width) svg.append(shape("path", { d: bar, stroke: colourOf(series), "stroke-width": 1.5, opacity: 0.6 }));
      svg.append(marker(series, p.left, p.top));
    }
  }
  return points;
}

function titleOf(column) {
  return column.family.startsWith("NVS") ? `${column.family} ${column.heading}` : column.heading;
}

function showTip(tip, points, column, event) {
  const box = tip.parentElement.getBoundingClientRect();
  const distance = (p) => Math.hypot(p.left - event.clientX + box.left, p.top - event.clientY + box.top);
  const point = points.reduce((a, b) => (a && distance(a) <= distance(b) ? a : b), null);
  tip.hidden = !point || distance(point) > 40;
  if (tip.hidden) return;
  const value = `${point.y.toFixed(column.decimals)} ${column.unit}`.trim();
  const place = `at ${Number(point.x.toPrecision(4))}`;
  tip.textContent = `${point.series.label}: ${value} ${place}\n${point.series.names[point.i] ?? ""}`.trim();
  const leftward = point.left > box.width / 2;
  tip.style.inset = `${point.top + 8}px ${leftward ? `${box.width - point.left + 8}px` : "auto"} auto`;
  tip.style.left = leftward ? "auto" : `${point.left + 8}px`;
}

function setUpPlot(figure) {
  const find = (selector) => figure.querySelector(selector);
  const [plots, svg, hidden] = [dataOf(figure), find(".canvas svg"), new Set()];
  let [plot, column, points] = [null, null, []];

  function draw() {
    press(find(".choices").children, plot.columns.indexOf(column));
    points = drawPlot(svg, plot, column, hidden);
  }

  function legendEntry(series) {
    const sample = plot.joined ? curve(series, "M1 7h14") : marker(series, 8, 7);
    const button = element("button", {}, shape("svg", { width: 16, height: 14 }, sample), series.label);
    button.setAttribute("aria-pressed", !hidden.has(series.label));
    button.onclick = () => {
      if (!hidden.delete(series.label)) hidden.add(series.label);
      button.setAttribute("aria-pressed", !hidden.has(series.label));
      draw();
    };
    return button;
  }

  function choose(place) {
    plot = plots[place];
    column = plot.columns.find((each) => each.key === column?.key) ?? plot.columns[0];
    const choice = (each) => element("button", { onclick: () => ((column = each), draw()) }, titleOf(each));
    find(".choices").replaceChildren(...plot.columns.map(choice));
    find(".choices").hidden = plot.columns.length < 2;
    find(".legend").replaceChildren(...plot.series.map(legendEntry));
    find(".pdf").href = ROOT + plot.pdf;
    draw();
  }

  find("select")?.addEventListener("change", (event) => choose(event.target.selectedIndex));
  svg.onpointermove = svg.onpointerdown = (event) => showTip(find(".tip"), points, column, event);
  svg.onmouseleave = () => (find(".tip").hidden = true);
  choose(find("select")?.selectedIndex ?? 0);
  new ResizeObserver(draw).observe(find(".canvas"));
}

document.querySelectorAll(".plot").forEach(setUpPlot);
