// This script only chooses what is in view. Every still was drawn when the page was written.
"use strict";

const PLAY_MS = 450, SLOW_PLAY_MS = 1200;
const recording = JSON.parse(document.getElementById("recording").textContent);

// Add images to the page. Sliders may share one, so its piece is emptied once it is there.
function loadImages(symbols) {
  const markup = symbols.map(piece => recording.pieces[piece]).join("");
  document.querySelector(".images").insertAdjacentHTML("beforeend", markup);
  for (const piece of symbols.splice(0)) recording.pieces[piece] = "";
}

function connectSlider(controls) {
  const { stills, symbols } = recording.sliders[controls.dataset.slider];
  const input = controls.querySelector("input");
  const play = controls.querySelector(".play");
  const stage = controls.parentNode.querySelector(".still");
  let timer = null;

  function show() {
    loadImages(symbols);
    const still = stills[input.value];
    const scrolled = [...stage.querySelectorAll(".wide > div")].map(panel => panel.scrollLeft);
    stage.innerHTML = still.pieces.map(piece => recording.pieces[piece]).join("");
    stage.querySelectorAll(".wide > div").forEach((panel, k) => { panel.scrollLeft = scrolled[k] ?? 0; });
    controls.parentNode.querySelector(".caption").textContent = still.caption;
    controls.querySelector("output").textContent = still.label;
    if (still.title) controls.closest(".exhibit").querySelector("h3").textContent = still.title;
    input.setAttribute("aria-valuetext", still.label);
  }

  function pause() {
    clearInterval(timer);
    timer = null;
    play.setAttribute("aria-pressed", "false");
  }

  function advance() {
    input.value = input.value === input.max ? 0 : input.valueAsNumber + 1;
    show();
    if (input.value === input.max) pause();
  }

  const loadIfNear = entries => entries.some(entry => entry.isIntersecting) && loadImages(symbols);
  new IntersectionObserver(loadIfNear, { rootMargin: "50%" }).observe(controls);
  input.addEventListener("input", () => { pause(); show(); });
  play.addEventListener("click", () => {
    if (timer !== null) return pause();
    timer = setInterval(advance, "slow" in controls.dataset ? SLOW_PLAY_MS : PLAY_MS);
    play.setAttribute("aria-pressed", "true");
    advance();
  });
}

function connectTabs(tabs) {
  const buttons = [...tabs.children];
  const sliders = tabs.parentNode.querySelectorAll(".slider");
  for (const chosen of buttons) {
    chosen.addEventListener("click", () => buttons.forEach((button, k) => {
      button.setAttribute("aria-pressed", button === chosen);
      sliders[k].hidden = button !== chosen;
      if (button === chosen) sliders[k].querySelector("input")?.dispatchEvent(new Event("input"));
    }));
  }
}

function showScore() {
  const chosen = [...document.querySelectorAll("label.chosen")];
  const right = chosen.filter(label => label.dataset.right === "true");
  document.getElementById("score").textContent =
    chosen.length ? `Predictions: ${right.length} of ${chosen.length} right.` : "";
}

function connectQuestion(section) {
  const details = section.querySelector("details");
  details.addEventListener("toggle", () => {
    if (!details.open || section.classList.contains("answered")) return;
    const chosen = section.querySelector(".question input:checked")?.parentNode;
    chosen?.classList.add("chosen");
    section.classList.add("answered");
    if (chosen && section.querySelector("[data-right=true]")) {
      section.querySelector(".verdict").textContent = chosen.dataset.verdict;
    }
    for (const input of section.querySelectorAll(".question input")) input.disabled = true;
    showScore();
  });
  // A tap or a click is a prediction. The arrow keys only move, and Enter predicts.
  for (const label of section.querySelectorAll(".question label")) {
    label.addEventListener("click", event => {
      if (event.detail === 0 || label.control.disabled) return;
      label.control.checked = details.open = true;
    });
    label.addEventListener("keydown", event => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      label.control.checked = details.open = true;
      details.querySelector("summary").focus();
    });
  }
}

document.body.classList.add("scripted");
document.querySelectorAll(".controls").forEach(connectSlider);
document.querySelectorAll(".tabs").forEach(connectTabs);
document.querySelectorAll(".asks").forEach(connectQuestion);
