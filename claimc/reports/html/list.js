// The list of tasks. What it shows is kept in the address, so a reload or a link gives the same view.

const PAGE_SIZE = 50;
const EMPTY_VIEW = { status: "", tag: "", search: "", page: "", task: "", run: "" };

const toHash = (view) => `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`;
const fromHash = () => ({ ...EMPTY_VIEW, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) });
/** A text as it comes back from an address, which can't hold a lone surrogate. */
const wellFormed = (text) => text.replace(/\p{Cs}/gu, "\ufffd");
const wordsOf = (text) => text.toLowerCase().split(/\s+/).filter(Boolean);

function hasStatus(task, status) {
  if (status === "warned") return task.warned;
  if (task.benign) return status === "benign";
  return status === "" || task.status === status;
}

function taskSummary(task, tags) {
  const badge = (classes, text) => text && make(`span.${classes}`, text);
  const ownTags = task.tags.map((number) => tags[number]).filter(([, name]) => !name);
  return make(
    "summary",
    make(`span.status.${task.status}`, task.benign ?? task.status),
    make("div", make("div.id", task.id), make("div.goal", task.goal)),
    make("div.tags", ownTags.map(([code]) => make("span", code))),
    make(
      "div.badges",
      badge("tally", task.tally),
      badge("severity.medium", task.warned && "warning"),
      badge("severity", task.accepted && "accepted"),
      badge(`severity.${task.severity}`, task.severity),
    ),
  );
}

class TaskList {
  #view = fromHash();
  #drawing = 0;
  #searchable = null;

  constructor({ tasks, tags }) {
    this.tasks = tasks;
    this.tags = tags;
    this.codes = tags.map(([code]) => wellFormed(code));
  }

  /** Changes the filters or the page. With `focus`, the keyboard and the screen follow. */
  async update(change, { focus = false } = {}) {
    this.#view = { ...this.#view, page: "", task: "", run: "", ...change };
    this.#remember();
    await this.draw({ focus });
  }

  turnPage(step) {
    return this.update({ page: String(this.page + step + 1) }, { focus: true });
  }

  async follow() {
    this.#view = fromHash();
    await this.draw({ focus: Boolean(this.#view.task) });
  }

  async draw({ focus }) {
    const view = this.#view;
    const drawing = ++this.#drawing;
    const words = wordsOf(view.search);
    byId("search").value = view.search;
    byId("tag").value = view.tag;
    if (words.length) await (this.#searchable ??= this.#unpackWords());
    if (drawing !== this.#drawing) return;

    const tag = this.codes.indexOf(view.tag);
    const found = this.tasks.filter(
      (task) =>
        (!view.tag || task.tags.includes(tag)) && words.every((word) => task.words.includes(word)),
    );
    const having = (status) => found.filter((task) => hasStatus(task, status));
    const isLinked = (task) => wellFormed(task.id) === view.task;
    if (!view.status && found.find(isLinked)?.benign) view.status = "benign";
    for (const button of byId("statuses").children) {
      button.setAttribute("aria-pressed", button.dataset.status === view.status);
      button.lastChild.textContent = count(having(button.dataset.status).length);
    }

    const listed = having(view.status);
    const linked = listed.findIndex(isLinked);
    const wanted = linked < 0 ? (Number.parseInt(view.page) || 1) - 1 : linked / PAGE_SIZE;
    this.page = Math.max(0, Math.floor(Math.min(wanted, (listed.length - 1) / PAGE_SIZE)));
    view.page = this.page ? String(this.page + 1) : "";
    const first = this.page * PAGE_SIZE;
    const rows = listed.slice(first, first + PAGE_SIZE).map((task) => this.#row(task, words));
    byId("tasks").replaceChildren(...(rows.length ? rows : [make("p.empty", "No task matches.")]));
    this.#drawPages(first, first + rows.length, listed.length);

    const isFresh = toHash(view) === "#" && listed[0]?.status === "breached";
    const opened = linked < 0 ? (isFresh || listed.length === 1) && rows[0] : rows[linked - first];
    if (opened) opened.open = true;
    if (focus) {
      (linked < 0 ? byId("list") : opened).scrollIntoView();
      ((opened || rows[0])?.firstChild ?? byId("tasks")).focus({ preventScroll: true });
    }
  }

  #drawPages(first, last, total) {
    const range = total > PAGE_SIZE ? `${count(first + 1)}–${count(last)} of ` : "";
    byId("shown").textContent = range + plural(total, this.#view.status === "benign" ? "check" : "task");
    byId("previous").disabled = first === 0;
    byId("next").disabled = last === total;
    byId("previous").hidden = byId("next").hidden = total <= PAGE_SIZE;
  }

  #row(task, words) {
    const id = wellFormed(task.id);
    const row = make("details.task", taskSummary(task, this.tags));
    const place = (run) => ({ task: id, run: run === undefined ? "" : String(run + 1) });
    const move = (change) => {
      Object.assign(this.#view, change);
      this.#remember();
    };
    const options = {
      run: this.#view.task === id ? Number.parseInt(this.#view.run) - 1 : NaN,
      words,
      tags: task.tags.map((number) => this.tags[number]).filter(([, name]) => name),
      link: (run) => new URL(toHash(place(run)), location.href).href,
      chosen: (run) => move(place(run)),
    };
    const fill = async () => {
      await showDetail(row, task, options);
      // Only now is the page long enough to bring one of the last tasks to its top.
      if (this.#view.task === id && row.dataset.clicked === undefined) row.scrollIntoView();
    };
    row.addEventListener("toggle", fill, { once: true });
    row.firstChild.onclick = () => {
      row.dataset.clicked = "";
      if (!row.open) move(place());
      else if (this.#view.task === id) move({ task: "", run: "" });
    };
    return row;
  }

  #remember() {
    history.replaceState(null, "", toHash(this.#view));
  }

  async #unpackWords() {
    for (const task of this.tasks) {
      const own = [task.id, task.goal, task.severity ?? "", ...task.tags.flatMap((n) => this.tags[n])];
      const words = await unpack(`words-${task.block}`);
      task.words = `${own.join("\n").toLowerCase()}\n${words[task.place]}`;
    }
  }
}

const list = new TaskList(await unpack("index"));

const options = list.tags.map(([code, name], number) =>
  Object.assign(make("option", name ? `${code} (${name})` : code), { value: list.codes[number] }),
);
options.sort((a, b) => a.textContent.localeCompare(b.textContent, "en", { numeric: true }));
for (const option of options) byId("tag").append(option);

byId("tag").onchange = () => list.update({ tag: byId("tag").value });
byId("search").oninput = () => list.update({ search: byId("search").value });
byId("previous").onclick = () => list.turnPage(-1);
byId("next").onclick = () => list.turnPage(1);
for (const button of byId("statuses").children) {
  button.onclick = () => list.update({ status: button.dataset.status });
}
for (const button of document.querySelectorAll("[data-tag], [data-task]")) {
  // The attribute is the text as a URL writes it, since HTML can't hold every character.
  const change = Object.fromEntries(
    Object.entries(button.dataset).map(([name, value]) => [name, decodeURIComponent(value)]),
  );
  button.onclick = () => list.update({ ...EMPTY_VIEW, ...change }, { focus: true });
}
addEventListener("hashchange", () => list.follow());
await list.follow();
