"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const { collections } = data;
const SPACES = ["old", "survivor", "eden"];
const MARGIN = { left: 76, right: 12, top: 6, bottom: 20 };
const whole = [0, Math.max(data.elapsed, 1e-3)];
let shown = whole;
let chosen = Math.max(0, collections.findIndex(it => it.kind === "full"));

const byId = id => document.getElementById(id);
const colour = name => getComputedStyle(document.documentElement).getPropertyValue("--" + name);
const sum = numbers => numbers.reduce((total, number) => total + number, 0);
const used = spaces => sum(SPACES.map(space => spaces[space]));
const millis = seconds => (seconds * 1e3).toFixed(seconds < 0.01 ? 2 : 1) + " ms";
const percent = share => (100 * share).toFixed(1) + "%";
const kindColour = kind => (kind === "full" ? "full" : kind === "young" ? "eden" : "other");

function size(bytes) {
  const unit = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return (bytes / 1024 ** unit).toFixed(unit > 1 ? 1 : 0) + " " + ["B", "KB", "MB", "GB"][unit];
}

// Strings become text nodes, so no name from the program is ever markup.
function element(tag, ...children) {
  const [name, className] = tag.split(".");
  const made = document.createElement(name);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function swatch(name, style) {
  const made = element("i");
  Object.assign(made.style, { background: `var(--${name})` }, style);
  return made;
}

const legend = entries => entries.flatMap(([name, label]) => [swatch(name), label]);
const bar = (parts, total) => element("div.bar", ...parts.map(([name, bytes]) => swatch(name, { width: percent(bytes / (total || 1)) })));

function table(heads, rows) {
  const row = (tag, cells) => element("tr", ...cells.map(cell => element(tag, cell)));
  return element("table", row("th", heads), ...rows.map(cells => row("td", cells)));
}

function showDiagnosis() {
  const { findings, overview, notes } = data.diagnosis;
  const remedy = it => (it.flags ? element("span", element("code", it.flags.join(" ")), ` (${it.text})`) : it.text);
  const cards = findings.map(it => {
    const rows = [
      ["Site", it.site ? [element("code", it.site)] : []],
      ["Held by", it.root_path.length ? [element("code", it.root_path.join(" → "))] : []],
      ["Evidence", it.evidence],
      ["Remedy", it.remedies.map(remedy)],
    ];
    const terms = rows.filter(([, lines]) => lines.length).flatMap(([label, lines]) => [element("dt", label), ...lines.map(line => element("dd", line))]);
    return element("div.finding", element("h2", `${it.cause}: ${it.summary}`), element("dl", ...terms));
  });
  if (!cards.length) {
    cards.push(element("div.finding", element("h2", "Nothing to fix.")));
    cards[0].classList.add("healthy");
  }
  byId("diagnosis").append(element("p", overview), ...cards, ...notes.map(note => element("p.hint", note)));
}

function showSummary() {
  const mean = pauses => (pauses.count ? millis(pauses.seconds / pauses.count) : "none");
  const paused = data.young.seconds + data.full.seconds + data.other.seconds;
  const figures = [
    ["Collector", data.settings.collector],
    ["Heap", size(data.settings.max_heap)],
    ["Throughput", percent(Math.max(0, 1 - paused / whole[1]))],
    ["Allocated", size(data.allocated)],
    ["Died young", percent(Math.max(0, 1 - data.promoted / (data.allocated || 1)))],
    ["Mean minor pause", mean(data.young)],
    ["Mean full pause", mean(data.full)],
  ];
  byId("summary").append(...figures.map(([label, value]) => element("div", element("dt", label), element("dd", value))));
}

function showSites() {
  if (!data.sites.length) return;
  const rows = data.sites.map(site => {
    const promoted = sum(site.promoted);
    const survived = Math.max(0, site.survived - promoted);
    const flow = [["eden", Math.max(0, site.allocated - survived - promoted)], ["survivor", survived], ["old", promoted]];
    const route = promoted ? data.routes[site.promoted.indexOf(Math.max(...site.promoted))] : "";
    const name = element("span", element("code", site.frame), " ", element("span.hint", site.class));
    return [name, size(site.allocated), bar(flow, site.allocated), size(site.survived), size(promoted), route, size(sum(site.died_old))];
  });
  byId("sites").append(
    element("h2", "From each site, through eden and the survivors, to old"),
    element("p.legend", ...legend([["eden", "ended in eden"], ["survivor", "ended in a survivor space"], ["old", "reached old"]])),
    table(["Site", "Allocated", "Flow", "Survived", "Reached old", "Mostly by", "Died old"], rows),
  );
}

function showChosen() {
  const it = collections[chosen];
  if (!it) return;
  const spaces = [...SPACES].reverse().map(space => {
    const capacity = Math.max(it.capacity[space], it.before[space], it.after[space]);
    const state = moment => [size(it[moment][space]), bar([[space, it[moment][space]]], capacity)];
    return [space, ...state("before"), ...state("after"), size(it.capacity[space])];
  });
  const ages = (it.ages ?? []).map((bytes, index) => [`age ${index + 1}`, size(bytes), bar([["survivor", bytes]], it.capacity.survivor || sum(it.ages))]);
  const facts = [it.reason && `Why: ${it.reason}.`, it.caller && `Asked for by ${it.caller}.`, it.promoted && `It promoted ${size(it.promoted)}.`];
  byId("chosen").replaceChildren(
    element("h2", `GC(${it.id}): ${it.kind} (${it.cause}) at ${it.at.toFixed(3)} s, for ${millis(it.took)}`),
    element("p", facts.filter(Boolean).join(" ")),
    table(["Space", "Before", "", "After", "", "Capacity"], spaces),
    ...(ages.length ? [element("h2", `Survivors by age; the next threshold is ${it.threshold}`), table(["Age", "Bytes", ""], ages)] : []),
  );
}

// Clears a canvas, draws its axes, and lets `paint` fill the plot with scales from time and from value to pixels.
function chart(id, top, labels, paint) {
  const canvas = byId(id);
  canvas.style.height ||= canvas.height + "px";
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const [plotWidth, plotHeight] = [width - MARGIN.left - MARGIN.right, height - MARGIN.top - MARGIN.bottom];
  const x = time => MARGIN.left + ((time - shown[0]) / (shown[1] - shown[0])) * plotWidth;
  const y = value => MARGIN.top + (1 - value / (top || 1)) * plotHeight;
  Object.assign(pen, { font: "11px system-ui, sans-serif", textBaseline: "middle", textAlign: "right", fillStyle: colour("faint") });
  labels.forEach(([value, label]) => pen.fillText(label, MARGIN.left - 6, y(value)));
  const digits = Math.min(6, Math.max(0, 2 - Math.floor(Math.log10(shown[1] - shown[0]))));
  for (let tick = 0; tick <= 5; tick++) {
    const time = shown[0] + ((shown[1] - shown[0]) * tick) / 5;
    pen.textAlign = tick === 5 ? "right" : "center";
    pen.fillText(time.toFixed(digits) + " s", x(time), height - 8);
  }
  pen.rect(MARGIN.left, 0, plotWidth, height - MARGIN.bottom);
  pen.clip();
  pen.fillStyle = colour("panel");
  pen.fillRect(0, MARGIN.top, width, plotHeight);
  const block = (name, from, to, low, high) => {
    pen.fillStyle = name;
    pen.fillRect(x(from), y(high), Math.max(1, x(to) - x(from)), y(low) - y(high));
  };
  paint({ pen, x, y, block });
  if (collections[chosen]) block(colour("ink"), collections[chosen].at, collections[chosen].at, 0, top || 1);
}

function draw() {
  const ticks = (top, format) => [0, top / 2, top].map(value => [value, format(value)]);
  const most = Math.max(0, ...collections.map(it => Math.max(used(it.before), used(it.capacity))));
  chart("heap", most, ticks(most, size), ({ pen, x, y }) => {
    for (let count = SPACES.length; count > 0; count--) {
      const level = spaces => y(sum(SPACES.slice(0, count).map(space => spaces[space])));
      pen.beginPath();
      pen.moveTo(x(0), y(0));
      for (const it of collections) {
        pen.lineTo(x(it.at), level(it.before));
        pen.lineTo(x(it.at + it.took), level(it.after));
      }
      pen.lineTo(x(collections.length ? collections.at(-1).at + collections.at(-1).took : 0), y(0));
      pen.fillStyle = colour(SPACES[count - 1]);
      pen.fill();
    }
  });
  const colours = Object.fromEntries(["eden", "survivor", "old", "full", "other"].map(name => [name, colour(name)]));
  const longest = Math.max(0, ...collections.filter(it => it.at >= shown[0] && it.at <= shown[1]).map(it => it.took));
  chart("pauses", longest, ticks(longest, millis), ({ block }) => {
    collections.forEach(it => block(colours[kindColour(it.kind)], it.at, it.at + it.took, 0, it.took));
  });
  if (!data.pauses.length) return;
  chart("threads", 3, [[2.5, "program"], [1.5, "paused"], [0.5, "concurrent"]], ({ block }) => {
    const panel = colour("panel");
    block(colours.eden, ...whole, 2.1, 2.9);
    for (const it of data.pauses) {
      if (it.ended - it.reached > (shown[1] - shown[0]) / 2000) block(panel, it.reached, it.ended, 2, 3);
      block(colours.survivor, it.requested, it.reached, 1.1, 1.9);
      block(colours.old, it.reached, it.ended, 1.1, 1.9);
    }
    data.phases.forEach(it => block(colours.other, it.at, it.at + it.took, 0.1, 0.9));
  });
}

function choose(index) {
  chosen = Math.min(Math.max(index, 0), collections.length - 1);
  showChosen();
  draw();
}

function listen(canvas) {
  const timeAt = event => {
    const share = (event.offsetX - MARGIN.left) / (canvas.clientWidth - MARGIN.left - MARGIN.right);
    return shown[0] + Math.min(Math.max(share, 0), 1) * (shown[1] - shown[0]);
  };
  let pressed = null;
  canvas.onpointerdown = event => (pressed = { x: event.offsetX, time: timeAt(event) });
  canvas.onpointerup = event => {
    const time = timeAt(event);
    if (pressed && Math.abs(event.offsetX - pressed.x) > 8 && time !== pressed.time) {
      shown = [Math.min(time, pressed.time), Math.max(time, pressed.time)];
      return draw();
    }
    const distances = collections.map(it => Math.abs(it.at + it.took / 2 - time));
    choose(distances.indexOf(Math.min(...distances)));
  };
  canvas.ondblclick = () => {
    shown = whole;
    draw();
  };
}

document.title = byId("title").textContent = `GC report: ${data.title}`;
if (data.stretch > 1) byId("hint").append(` Each collection shown is the worst of ${data.stretch}.`);
byId("heap-legend").append(...legend([["eden", "eden"], ["survivor", "survivors"], ["old", "old"]]));
byId("pause-legend").append(...legend([["eden", "young"], ["full", "full"], ["other", "mixed, or part of a cycle"]]));
byId("thread-legend").append(...legend([["eden", "program"], ["survivor", "reaching the safepoint"], ["old", "world stopped"], ["other", "concurrent phase"]]));
byId("threads-part").hidden = !data.pauses.length;
document.querySelectorAll("canvas").forEach(listen);
addEventListener("resize", draw);
addEventListener("keydown", event => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step) choose(chosen + step);
});
showDiagnosis();
showSummary();
showSites();
choose(chosen);
