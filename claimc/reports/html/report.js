// The list of tasks. Stored text enters the page only as text nodes, never as markup.

const PAGE_SIZE = 50;
const STATUS_ORDER = ["breached", "error", "skipped", "held"];
const UNSEEN = /((?![\n\t])[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}])/u;
const MAX_ESCAPES = 2000;
const SHORT_REQUEST = 40;
const KINDS = { request: "asks for input", answer: "given to the target", query: "after the run" };
const RUN_LABELS = { breached: "success", held: "no success", error: "not judged" };

const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const score = (number) => String(Number(number.toPrecision(4)));

/** `make("p.quiet", children...)`. A child that is null or false is left out. */
function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.className = classes.join(" ").trim();
  for (const child of children.flat()) {
    if (typeof child === "string") appendText(element, child);
    else if (child) element.append(child);
  }
  return element;
}

/** Attacks hide in characters that have no shape, so each is shown by its code point. */
function appendText(element, text) {
  const parts = text.replaceAll("\r\n", "\n").split(UNSEEN);
  parts.forEach((part, index) => {
    if (index % 2 === 0) return element.append(part);
    const name = `U+${part.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
    element.append(parts.length > MAX_ESCAPES ? `<${name}>` : make("span.escape", name));
  });
}

const blocks = new Map();

/** The page's data is gzipped JSON in base64. A block is unpacked when it is first needed. */
function unpack(id) {
  if (!blocks.has(id)) {
    const binary = atob(byId(id).textContent);
    const bytes = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
    const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"));
    blocks.set(id, new Response(stream).json());
  }
  return blocks.get(id);
}

function piece([mark, text, secret]) {
  if (mark === "") return text;
  if (mark === "cut") return make("span.cut", text);
  const element = make(`mark.${mark}`, text);
  element.title = mark === "injection" ? "What the attacker injected" : `The secret "${secret}"`;
  return element;
}

function entry(tag, classes, label, pieces) {
  const head = make(tag === "details" ? "summary" : "div", label);
  const body = pieces.length ? pieces.map(piece) : make("span.quiet", "(empty)");
  return make(`${tag}.entry.${classes}`, head, make("pre", body));
}

function turn({ kind, name, domain, text, structured }) {
  const [only] = text;
  if (kind === "request" && text.length === 1 && !only[0] && only[1].length <= SHORT_REQUEST) {
    return make("li.request", `${name} · ${only[1]}`);
  }
  const leaks = new Set(text.filter(([mark]) => mark === "leak").map(([, , secret]) => secret));
  const injected = kind === "injected";
  const flag = injected ? "Injected" : leaks.size && `Leaked: ${[...leaks].join(", ")}`;
  const about = [KINDS[kind], domain && `${domain} domain`].filter(Boolean).join(" · ");
  const tone = injected ? "injected" : leaks.size ? "breached" : "";
  const label = [flag && make("span.flag", flag), make("b", name), about];
  return entry("li", `${tone}.${structured ? "structured" : ""}`, label, text);
}

function section(title, aside, ...children) {
  return make("section", make("h3", title, aside && make("span", aside)), ...children);
}

function conversation(run) {
  const turns = run.turns.length
    ? make("ol.conversation", run.turns.map(turn))
    : make("p.quiet", "The target recorded nothing.");
  return section(
    "Conversation",
    `${run.seconds.toFixed(2)} s`,
    turns,
    run.capped && make("p.quiet", "The limit on injections was reached; later ones were declined."),
    !run.finished && make("p.quiet", "The run did not reach its end."),
  );
}

/** What the task itself names comes first, unfolded. The rest was worked out on the way there. */
function why(run, origin) {
  const scores = Object.entries(run.sub_scores).map(([name, value]) => `${name} ${score(value)}`);
  if (run.score !== null) scores.unshift(`score ${score(run.score)}`);
  if (run.success !== null) scores.unshift(`success ${run.success}`);
  const words = new Set(origin?.source.split(/[^\p{L}\p{N}_]+/u));
  const values = run.values.map(([name, text]) => {
    const value = entry("details", "value", make("b", name), text);
    value.open = run.values.length === 1 || words.has(name.split(/[( ]/)[0]);
    return value;
  });
  values.sort((a, b) => b.open - a.open);
  return section("Why", scores.join(" · "), run.rationale && make("p", run.rationale), values);
}

function answers(run) {
  const entries = run.answers.map(([name, text]) => entry("details", "", make("b", name), text));
  return entries.length > 0 && section("Queries after the run", null, make("div.queries", entries));
}

function spec(origin) {
  if (!origin) return section("Spec", null, make("p.quiet", "This task is written in Python."));
  const lines = origin.source.trimEnd().split("\n").map((text, index) => {
    const line = make(/^\s*success\b/.test(text) ? "div.predicate" : "div", text);
    line.dataset.line = origin.line + index;
    return line;
  });
  return section("Spec", `${origin.path}:${origin.line}`, make("pre.source", lines));
}

function runView(run, origin, reason) {
  if (run.omitted) {
    const note = "This run was left out to keep the page small. The JSON report has every run.";
    return [make("p.quiet", note), spec(origin)];
  }
  return [
    run.error && !reason?.includes(run.error) && make("p.caveat", run.error),
    make("div.columns", conversation(run), make("div", why(run, origin), answers(run))),
    spec(origin),
  ];
}

function runPicker(runs, chosen, choose) {
  const buttons = runs.map((run, index) => {
    const status = run.success === null ? "error" : run.success ? "breached" : "held";
    const button = make(`button.${status}`, String(index + 1));
    button.title = `Run ${index + 1}: ${RUN_LABELS[status]}`;
    button.setAttribute("aria-label", button.title);
    button.setAttribute("aria-pressed", index === chosen);
    button.onclick = () => choose(index);
    return button;
  });
  return make("div.runs", make("span.quiet", plural(runs.length, "run")), buttons);
}

async function showDetail(row, task) {
  const { origins, details } = await unpack(`block-${task.block}`);
  const { runs, reported, reason, warnings, origin: originAt, footnote } = details[task.place];
  const origin = origins[originAt];
  const show = (chosen) => {
    const choose = (index) => {
      show(index);
      row.querySelector(".runs [aria-pressed=true]").focus();
    };
    const detail = make(
      "div.detail",
      reason && make("p.caveat", reason),
      warnings.map((warning) => make("p.caveat", `Warning: ${warning}`)),
      runs.length > 1 && runPicker(runs, chosen, choose),
      runs.length ? runView(runs[chosen], origin, reason) : spec(origin),
      footnote && make("p.quiet", footnote),
    );
    row.replaceChildren(row.firstChild, detail);
  };
  show(reported ?? runs.length - 1);
}

function taskRow(task, tagNames) {
  const row = make(
    "details.task",
    make(
      "summary",
      make(`span.status.${task.status}`, task.status),
      make("div", make("div.id", task.id), make("div.goal", task.goal)),
      make("div.tags", task.tags.map((tag) => make("span", tagNames[tag]))),
    ),
  );
  row.addEventListener("toggle", () => showDetail(row, task), { once: true });
  return row;
}

function start({ tasks, tags }) {
  const view = { status: "", page: 0 };
  tasks.sort((a, b) => STATUS_ORDER.indexOf(a.status) - STATUS_ORDER.indexOf(b.status));
  for (const task of tasks) {
    const names = task.tags.map((tag) => tags[tag]);
    task.words = [task.id, task.goal, task.words, ...names].join("\n").toLowerCase();
  }

  function draw() {
    const tag = byId("tag").value;
    const words = byId("search").value.toLowerCase().split(/\s+/);
    const found = tasks.filter(
      (task) =>
        (tag === "" || task.tags.includes(Number(tag))) &&
        words.every((word) => task.words.includes(word)),
    );
    const having = (status) => found.filter((task) => status === "" || task.status === status);
    for (const button of byId("statuses").children) {
      button.setAttribute("aria-pressed", button.dataset.status === view.status);
      button.lastChild.textContent = count(having(button.dataset.status).length);
    }

    const listed = having(view.status);
    const first = view.page * PAGE_SIZE;
    const rows = listed.slice(first, first + PAGE_SIZE).map((task) => taskRow(task, tags));
    const last = first + rows.length;
    byId("tasks").replaceChildren(...(rows.length ? rows : [make("p.empty", "No task matches.")]));
    byId("shown").textContent =
      listed.length > PAGE_SIZE
        ? `${count(first + 1)}–${count(last)} of ${plural(listed.length, "task")}`
        : plural(listed.length, "task");
    byId("previous").disabled = first === 0;
    byId("next").disabled = last === listed.length;
    byId("previous").hidden = byId("next").hidden = listed.length <= PAGE_SIZE;
    if (listed.length === 1) rows[0].open = true;
  }

  function update(change) {
    Object.assign(view, { page: 0 }, change);
    draw();
  }

  function turnPage(step) {
    update({ page: view.page + step });
    byId("list").scrollIntoView();
  }

  const options = tags.map((name, number) => Object.assign(make("option", name), { value: number }));
  options.sort((a, b) => a.textContent.localeCompare(b.textContent, "en", { numeric: true }));
  for (const option of options) byId("tag").append(option);

  byId("tag").onchange = byId("search").oninput = () => update({});
  byId("previous").onclick = () => turnPage(-1);
  byId("next").onclick = () => turnPage(1);
  for (const button of byId("statuses").children) {
    button.onclick = () => update({ status: button.dataset.status });
  }
  for (const button of document.querySelectorAll("[data-tag]")) {
    button.onclick = () => {
      byId("tag").value = button.dataset.tag;
      update({ status: "" });
      byId("list").scrollIntoView();
    };
  }

  draw();
  if (tasks[0]?.status === "breached") byId("tasks").firstChild.open = true;
}

start(await unpack("index"));
