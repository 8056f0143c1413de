
// Steps through the pictures of the heap. The address bar's `#map=N` chooses the first one shown.
function showMaps(maps) {
  const [COLUMNS, ROW] = [128, 26];
  const SPACE_COLOURS = { eden: "eden", survivor: "survivor", old: "old", humongous: "other", free: "line" };
  const [canvas, caption, totals] = [element("canvas"), element("p"), element("p.hint")];
  const slider = Object.assign(element("input"), { type: "range", max: maps.length - 1, ariaLabel: "Picture" });
  slider.value = new URLSearchParams(location.hash.slice(1)).get("map") ?? 0;
  canvas.style.cursor = "auto";

  function paint() {
    const map = maps[slider.valueAsNumber];
    const cells = map.areas.flatMap(area => [...area.cells].map((used, index) => ({ area, index, used, live: area.live[index] ?? used })));
    const [width, height] = [canvas.clientWidth, Math.ceil(cells.length / COLUMNS) * ROW];
    canvas.style.height = height + "px";
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const colours = Object.fromEntries([...Object.values(SPACE_COLOURS), "full", "ink"].map(name => [name, colour(name)]));
    cells.forEach(({ area, index, used, live }, place) => {
      const [left, bottom] = [((place % COLUMNS) * width) / COLUMNS, (Math.floor(place / COLUMNS) + 1) * ROW - 3];
      const fill = (name, alpha, eighths, across = width / COLUMNS) => {
        Object.assign(pen, { fillStyle: colours[name], globalAlpha: alpha });
        pen.fillRect(left, bottom, across, (-(ROW - 3) * eighths) / 8);
      };
      fill(SPACE_COLOURS[area.space], area.space === "free" ? 0.5 : 0.18, 8);
      if (used > live) fill("full", 1, used);
      fill(SPACE_COLOURS[area.space], 1, live);
      if (area.chosen) fill("ink", 1, 1);
      if (index === 0) fill("ink", 1, 8, 1);
    });
    const when = { before: "before it", marked: "after marking", after: "after it" }[map.moment];
    caption.textContent = `GC(${map.id}), ${map.kind}: ${when}. A cell is ${size(map.cell_bytes)}.`;
    if (map.areas.some(area => area.chosen)) caption.textContent += " The underlined regions are evacuated.";
    const describe = space => {
      const areas = map.areas.filter(area => area.space === space);
      const gap = space === "old" && areas.length === 1 ? `, largest free block ${size(areas[0].largest_gap)}` : "";
      return areas.length ? [`${space} ${size(sum(areas.map(it => it.used)))} of ${size(sum(areas.map(it => it.bytes)))}${gap}`] : [];
    };
    totals.textContent = ["eden", "survivor", "old", "humongous"].flatMap(describe).join("; ");
  }

  // The rest of the page follows the picture.
  function show() {
    paint();
    const index = collections.findIndex(it => it.id === maps[slider.valueAsNumber].id);
    if (index >= 0) choose(index);
  }

  const step = by => {
    slider.value = (slider.valueAsNumber + by + maps.length) % maps.length;
    show();
  };
  const button = (label, onclick) => Object.assign(element("button", label), { onclick });
  let timer = null;
  const play = button("Play", () => {
    timer = timer ? clearInterval(timer) : setInterval(step, 700, 1);
    play.textContent = timer ? "Stop" : "Play";
  });
  slider.oninput = show;
  slider.onkeydown = event => event.stopPropagation();
  addEventListener("resize", paint);
  const keys = [["eden", "eden"], ["survivor", "survivor"], ["old", "old"], ["other", "humongous"], ["full", "found dead"]];
  byId("maps").append(
    element("h2", "A map of the heap, in address order"),
    element("p.legend", ...legend(keys)),
    element("p", button("Previous", () => step(-1)), " ", play, " ", button("Next", () => step(1)), " ", slider),
    caption, canvas, totals,
  );
  if (location.hash) show();
  else paint();
}

if (data.maps.length) showMaps(data.maps);
