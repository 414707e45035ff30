"use strict";
// Lays out what summary.py has worked out. Text from the data only ever becomes text nodes.

let DATA; // set once, by start
const COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"];
const RULES = { val: "validation (val)", id: "graphs like training (id)", last: "the last epoch (last)" };
const byId = (id) => document.getElementById(id);
const state = { table: null, rule: null, measure: null, sort: null };

Chart.defaults.animation = false;
Chart.defaults.maintainAspectRatio = false;
Chart.defaults.color = "#1b2128";

function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made[name] = value;
    else if (value) made.setAttribute(name, value);
  }
  made.append(...children.filter(Boolean));
  return made;
}

function fill(parent, ...children) {
  parent.querySelectorAll("canvas").forEach((canvas) => Chart.getChart(canvas)?.destroy());
  parent.replaceChildren(...children.filter(Boolean));
}

function plainTable({ caption, header, rows }) {
  const head = element("tr", {}, ...header.map((name) => element("th", { scope: "col" }, name)));
  const body = rows.map((row) => element("tr", {}, ...row.map((text) => element("td", {}, String(text)))));
  const parts = [caption && element("caption", {}, caption), element("thead", {}, head), element("tbody", {}, ...body)];
  return element("div", { class: "scrolling", tabindex: "0" }, element("table", {}, ...parts));
}

function addChart(parent, description, config) {
  const canvas = element("canvas", { role: "img", "aria-label": description });
  parent.append(element("div", { class: "chart" }, canvas));
  new Chart(canvas, config);
}

const axis = (text, more = {}) => ({ type: "linear", title: { display: true, text }, ...more });
const currentView = () => state.table.views[state.rule][state.measure];

// The table of scores

function showTable() {
  const table = DATA.tables.find(({ name }) => name === decodeURIComponent(location.hash.slice(1))) ?? DATA.tables[0];
  Object.assign(state, { table, rule: table.select, measure: null, sort: null });
  document.querySelectorAll("nav a").forEach((link, number) => {
    if (DATA.tables[number] === table) link.setAttribute("aria-current", "page");
    else link.removeAttribute("aria-current");
  });
  byId("title").textContent = `${table.title} (profile ${table.profile})`;
  const own = table.own.map((text) => element("p", { class: "own" }, text));
  fill(byId("headline"), ...own, table.headline.length && element("p", {}, table.headline.join(" ")));

  const rules = Object.entries(RULES).map(([rule, words]) => {
    const isLacking = !(rule in table.views);
    return element("option", { value: rule, disabled: isLacking }, words, isLacking && ": no records");
  });
  fill(byId("rule"), ...rules);
  byId("rule").value = state.rule;
  showUserData(table.user_data);
  const figures = table.figures.map(({ source, caption }) =>
    element("figure", {}, element("img", { src: source, alt: caption.split(". ")[0] }), element("figcaption", {}, caption)),
  );
  fill(byId("figures"), figures.length && element("h2", {}, "Figure"), ...figures);
  showView();
}

function showView() {
  const views = state.table.views[state.rule];
  if (!(state.measure in views)) state.measure = Object.keys(views)[0];
  fill(byId("measure"), ...Object.entries(views).map(([value, { name }]) => element("option", { value }, name)));
  byId("measure").value = state.measure;
  const view = currentView();
  byId("caption").textContent = view.caption;
  byId("alerts").textContent = view.alerts.join(" ");
  // The headline is of the table as it was made.
  byId("headline").classList.toggle("aside", state.rule !== state.table.select || state.measure !== state.table.measure);
  fill(byId("notes"), ...view.notes.map((note) => element("li", {}, note)));
  byId("quoting").hidden = !view.lines.some((line) => line.cells.some((cell) => "quoted" in cell));
  state.sort = null;
  showScores();
  showCost();
}

function sortBy(column) {
  const first = column < 0 ? 1 : -(currentView().signs[column] || 1); // the best row on top
  state.sort = { column, order: state.sort?.column === column ? -state.sort.order : first };
  showScores();
  byId("scores").querySelectorAll("thead button")[column + 1].focus();
}

function sortedLines({ lines }) {
  if (!state.sort) return lines;
  const { column, order } = state.sort;
  const labels = state.table.labels;
  if (column < 0) return [...lines].sort((a, b) => order * labels[a.row].localeCompare(labels[b.row]));
  const scored = lines.filter((line) => "mean" in line.cells[column]);
  scored.sort((a, b) => order * (a.cells[column].mean - b.cells[column].mean));
  return [...scored, ...lines.filter((line) => !scored.includes(line))];
}

function showScores() {
  const view = currentView();
  const head = ["Method", ...view.header].map((name, place) => {
    const direction = state.sort?.column === place - 1 && (state.sort.order > 0 ? "ascending" : "descending");
    return element("th", { scope: "col", "aria-sort": direction }, element("button", { onclick: () => sortBy(place - 1) }, name));
  });
  const body = [];
  let group = "";
  for (const line of sortedLines(view)) {
    if (!state.sort && line.group && line.group !== group) {
      body.push(element("tr", {}, element("th", { colspan: head.length }, line.group)));
    }
    group = line.group;
    const isOwn = state.table.own_rows.includes(line.row);
    const label = element("th", { scope: "row" }, state.table.labels[line.row], isOwn && element("span", { class: "badge" }, "yours"));
    const cells = line.cells.map((_, column) => scoreCell(line, column));
    body.push(element("tr", { class: isOwn && "own" }, label, ...cells));
  }
  fill(byId("scores"), element("thead", {}, element("tr", {}, ...head)), element("tbody", {}, ...body));
}

function scoreCell(line, column) {
  const cell = line.cells[column];
  const parts = [
    element("span", { class: cell.style }, cell.text),
    cell.behind && element("span", { class: "behind", role: "img", "aria-label": "significantly behind the best" }),
    "quoted" in cell && element("small", {}, `quoted ${cell.quoted.toFixed(2)}`),
  ];
  if (!cell.seeds) return element("td", {}, ...parts);
  return element("td", {}, element("button", { onclick: () => showCell(line, column), "aria-haspopup": "dialog" }, ...parts));
}

// Score against cost

const pointLabels = {
  id: "pointLabels",
  afterDatasetsDraw(chart) {
    const { ctx, chartArea } = chart;
    const taken = [];
    ctx.font = "12px system-ui, sans-serif";
    ctx.fillStyle = Chart.defaults.color;
    chart.getDatasetMeta(0).data.forEach((point, number) => {
      const text = chart.data.datasets[0].data[number].label;
      const width = ctx.measureText(text).width;
      const fits = (left) =>
        left >= chartArea.left &&
        left + width <= chart.width &&
        !taken.some((other) => Math.abs(other.y - point.y) < 13 && other.left < left + width && left < other.right);
      const left = [point.x + 8, point.x - 8 - width].find(fits);
      if (left === undefined) return; // its tooltip still names it
      taken.push({ left, right: left + width, y: point.y });
      ctx.fillText(text, left, point.y + 4);
    });
  },
};

function showCost() {
  const view = currentView();
  const last = view.header.length - 1;
  const points = view.lines
    .filter((line) => "mean" in line.cells[last] && line.seconds > 0)
    .map((line) => ({
      x: line.seconds,
      y: line.cells[last].mean,
      label: state.table.labels[line.row],
      isOwn: state.table.own_rows.includes(line.row),
    }))
    .sort((a, b) => b.isOwn - a.isOwn || b.y - a.y);
  fill(byId("cost"));
  if (points.length < 2) return;
  const words = "Each row's score against the mean time of one of its jobs, on the machines that made the records.";
  byId("cost").append(element("h2", {}, "Score against cost"), element("p", { class: "quiet" }, words));
  addChart(byId("cost"), words, {
    type: "scatter",
    data: {
      datasets: [
        {
          data: points,
          backgroundColor: points.map((point) => COLOURS[Number(point.isOwn)]),
          pointStyle: points.map((point) => (point.isOwn ? "rectRot" : "circle")),
          pointRadius: points.map((point) => (point.isOwn ? 8 : 4)),
        },
      ],
    },
    options: {
      scales: {
        x: axis("Seconds of training", { type: "logarithmic" }),
        y: axis(`${view.name}: ${view.header[last]}`, { grace: "5%" }),
      },
      plugins: {
        legend: { display: false },
        tooltip: { callbacks: { label: ({ raw }) => `${raw.label}: ${raw.y.toFixed(2)} in ${raw.x} s` } },
      },
    },
    plugins: [pointLabels],
  });
}

// One cell

function showCell(line, column) {
  const view = currentView();
  const { by_name: cells, settings } = state.table.cells;
  const cell = cells[`${line.row}/${view.columns[column]}`];
  const rule = cell.select ?? state.rule;
  const scores = line.cells[column].seeds;
  const runs = cell.runs.filter((run) => run.seed in scores);
  byId("cell-title").textContent = `${state.table.labels[line.row]} on ${view.header[column]}: ${line.cells[column].text}`;

  const seeds = runs.map((run) => {
    const job = DATA.jobs[run.key];
    const epochs = usedMembers(run, rule).map((member) => chosenEpoch(job.members[member], rule) ?? "–");
    return [run.seed, scores[run.seed], epochs.join(", "), job.seconds, job.hardware, run.key];
  });
  const curves = element("div", { id: "curves" });
  const onchange = (event) => showCurves(curves, runs[event.target.selectedIndex], rule);
  const picker = element("select", { id: "seed", onchange }, ...runs.map((run) => element("option", {}, String(run.seed))));
  fill(
    byId("cell-body"),
    element("h3", {}, "Seeds and cost"),
    plainTable({ header: ["Seed", view.name, "Epochs kept", "Training (s)", "Hardware", "Key"], rows: seeds }),
    element("h3", {}, element("label", {}, "Curves of seed ", picker)),
    curves,
    element("h3", {}, "Tuning"),
    cell.trials ? plainTable(cell.trials) : element("p", { class: "quiet" }, "There are no trials of these settings."),
    element("h3", {}, "To make it again"),
    element("pre", { tabindex: "0" }, `${cell.command} --select ${state.rule}`),
    element("h3", {}, "Settings"),
    plainTable({ header: ["Setting", "Value", "From"], rows: settings[cell.settings] }),
  );
  byId("cell").showModal();
  byId("cell").scrollTop = 0;
  showCurves(curves, runs[0], rule);
}

function usedMembers(run, rule) {
  return run.members?.[rule] ?? run.members?.val ?? DATA.jobs[run.key].members.map((_, number) => number);
}

// Where validation is drawn like the training data, it serves the rule "id" too.
const historyOf = (member, rule) => member[rule] ?? member.val;

function chosenEpoch(member, rule) {
  return rule === "last" ? historyOf(member, rule)?.curve.length : historyOf(member, rule)?.epoch;
}

function lineChart(parent, name, datasets, legend) {
  addChart(parent, `${name} by epoch`, {
    type: "line",
    data: { datasets },
    options: {
      scales: { x: axis("Epoch", { min: 1, bounds: "data", ticks: { precision: 0 } }), y: axis(name, { grace: "5%" }) },
      interaction: { mode: "nearest", intersect: false },
      plugins: { legend: { display: legend } },
    },
  });
}

const byEpoch = (values) => values.map((y, epoch) => ({ x: epoch + 1, y }));

function showCurves(parent, run, rule) {
  const job = DATA.jobs[run.key];
  const used = usedMembers(run, rule);
  fill(parent);
  if (historyOf(job.members[0], rule)) {
    const datasets = job.members.map((member, number) => {
      const colour = used.includes(number) ? COLOURS[0] : "#c3cad2";
      return {
        label: job.members.length > 1 ? `Member ${number + 1}` : "Validation",
        data: byEpoch(historyOf(member, rule).curve),
        borderColor: colour,
        borderWidth: 1.5,
        backgroundColor: used.includes(number) ? COLOURS[1] : colour,
        pointRadius: ({ dataIndex }) => (dataIndex + 1 === chosenEpoch(member, rule) ? 5 : 0),
        order: used.includes(number) ? 0 : 1,
        clip: false,
      };
    });
    const pool = job.members.length > 1 ? " Each line is a member, and those that the read-out left out are grey." : "";
    parent.append(element("p", { class: "quiet" }, `A dot marks the epoch that was kept.${pool}`));
    lineChart(parent, rule === "id" ? "Score on graphs like training" : "Validation score", datasets, false);
  }
  const terms = Object.entries(job.losses).map(([label, values], number) => {
    const colour = COLOURS[number % COLOURS.length];
    return { label, data: byEpoch(values), borderColor: colour, backgroundColor: colour, borderWidth: 1.5, pointRadius: 1.5 };
  });
  if (terms.length) lineChart(parent, "Training loss", terms, true);
  else parent.append(element("p", { class: "quiet" }, "This record holds no training losses."));
}

// The rest

function showUserData(about) {
  if (!about) return fill(byId("user-data"));
  const notes = about.notes.map((note) => element("p", {}, note));
  fill(byId("user-data"), element("h2", {}, "Your data"), ...notes, ...about.grids.map(plainTable));
}

function unpacked(base64) {
  const gzipped = new Blob([Uint8Array.from(atob(base64), (character) => character.charCodeAt(0))]);
  return new Response(gzipped.stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

async function start() {
  DATA = await unpacked(byId("data").textContent);
  if (DATA.tables.length) {
    for (const name of ["rule", "measure"]) {
      byId(name).onchange = (event) => {
        state[name] = event.target.value;
        showView();
      };
    }
    byId("quoted").onchange = (event) => byId("scores").classList.toggle("unquoted", !event.target.checked);
    addEventListener("hashchange", showTable);
    showTable();
  }
  if (DATA.trials.length) {
    const summary = element("summary", {}, "The searches in this folder");
    const searches = element("details", { open: !DATA.tables.length }, summary, ...DATA.trials.map(plainTable));
    fill(byId("trials"), element("h2", {}, "Tuning"), searches);
  }
  document.querySelector("main").removeAttribute("aria-busy");
}

start();
