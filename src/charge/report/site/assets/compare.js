// The slider and its crops. They use CSS alone, since a page opened from a file may not read pixels.
"use strict";

const CROP_RATIO = 4 / 3;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// Calls back with the pointer's place on the stage, from 0 to 1, while it drags the handle.
function onDrag(handle, stage, move) {
  const follow = (event) => {
    const box = stage.getBoundingClientRect();
    move((event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height);
  };
  handle.onpointerdown = (event) => {
    event.stopPropagation();
    handle.setPointerCapture(event.pointerId);
    follow(event);
  };
  handle.onpointermove = (event) => handle.hasPointerCapture(event.pointerId) && follow(event);
}

function setUpComparison(part) {
  const find = (selector) => part.querySelector(selector);
  const [views, stage, slider, loupe] = [dataOf(part), find(".stage"), find(".stage input"), find(".loupe")];
  const sides = { left: find("select.left"), right: find("select.right") };
  let [view, focus] = [null, null];

  const fileOf = (picture) => ROOT + ((find(".errors").checked && picture.error_map) || picture.image);

  function moveCrops(x = focus[0], y = focus[1]) {
    const ratio = view.size[0] / view.size[1];
    const height = Math.min(1, ratio / CROP_RATIO) / find(".zoom").value;
    const width = (height * CROP_RATIO) / ratio;
    const [left, top] = [clamp(x - width / 2, 0, 1 - width), clamp(y - height / 2, 0, 1 - height)];
    focus = [left + width / 2, top + height / 2];
    loupe.style.cssText = `left:${100 * left}%;top:${100 * top}%;width:${100 * width}%;height:${100 * height}%`;
    for (const crop of part.querySelectorAll(".crop")) {
      crop.style.backgroundSize = `${100 / width}% ${100 / height}%`;
      crop.style.backgroundPosition = `${(100 * left) / (1 - width)}% ${(100 * top) / (1 - height)}%`;
    }
  }

  function showPictures() {
    for (const [side, select] of Object.entries(sides)) {
      const picture = view.pictures[select.selectedIndex];
      Object.assign(find(`img.${side}`), { src: fileOf(picture), alt: picture.label });
      find(`.tag.${side}`).textContent = [picture.label, picture.score].filter(Boolean).join(" · ");
    }
    part.querySelectorAll(".crop").forEach((crop, place) => {
      crop.style.backgroundImage = `url("${fileOf(view.pictures[place])}")`;
    });
    press(find(".crops").children, sides.right.selectedIndex);
    find(".scale").hidden = !find(".errors").checked;
  }

  function cropOf(picture, place) {
    const onclick = () => ((sides.right.selectedIndex = place), showPictures());
    const captions = [element("b", {}, picture.label), element("small", {}, picture.score)];
    return element("button", { onclick }, element("span", { className: "crop" }), ...captions);
  }

  function showView(place) {
    view = views[place];
    const labels = view.pictures.map((picture) => picture.label);
    for (const [select, start] of [[sides.left, 0], [sides.right, view.best]]) {
      const kept = labels.indexOf(select.value);
      select.replaceChildren(...labels.map((label) => new Option(label, label)));
      select.selectedIndex = kept < 0 ? start : kept;
    }
    const warnings = view.pictures.filter((each) => each.warning).map((each) => `${each.label}: ${each.warning}`);
    if (!view.has_truth) warnings.push("The true image was not found, so there are no error maps.");
    Object.assign(find(".warning"), { textContent: warnings.join("\n"), hidden: !warnings.length });
    find(".switch").hidden = !view.has_truth;
    find(".crops").replaceChildren(...view.pictures.map(cropOf));
    find(".crops").style.setProperty("--count", view.pictures.length);
    stage.style.setProperty("--ratio", view.size[0] / view.size[1]);
    stage.classList.toggle("enlarged", stage.clientWidth > 2 * view.size[0]);
    press(find(".views").children, place);
    moveCrops(...view.focus);
    showPictures();
  }

  slider.oninput = () => stage.style.setProperty("--split", `${slider.value}%`);
  onDrag(stage, stage, (x) => ((slider.value = 100 * x), slider.oninput()));
  onDrag(loupe, stage, moveCrops);
  loupe.onkeydown = (event) => {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!step) return;
    event.preventDefault();
    moveCrops(focus[0] + step[0] / 50, focus[1] + step[1] / 50);
  };
  find(".zoom").oninput = () => moveCrops();
  find(".errors").onchange = sides.left.onchange = sides.right.onchange = showPictures;
  [...find(".views").children].forEach((button, place) => (button.onclick = () => showView(place)));
  showView(0);
}

document.querySelectorAll(".compare").forEach(setUpComparison);
