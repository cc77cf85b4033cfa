// The form for a machine. A source that is new or changed is tried before it can be saved.
(() => {
  const SOURCE_KEYS = ["source", "channel", "room_channel", "ca_file", "sample_rate", "sample_format", "input_rate"];
  const byId = (id) => document.getElementById(id);
  const form = byId("settings");
  const save = byId("save");
  const saveLabel = save.textContent;
  const known = form.dataset.machine;
  const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;
  const decibels = (level) => level.toFixed(0).replace("-", "−");
  const kilohertz = (hertz) => (hertz < 1000 ? `${hertz} Hz` : `${+(hertz / 1000).toFixed(1)} kHz`);
  let tried = "{}";
  let busy = false;

  function changed(keys) {
    const fields = [...form.querySelectorAll("input[name]")].filter((each) => !keys || keys.includes(each.name));
    const edited = fields.filter((each) => each.value.trim() !== each.defaultValue);
    return Object.fromEntries(edited.map((each) => [each.name, each.value.trim() || null]));
  }

  const sourceNow = () => JSON.stringify(changed(SOURCE_KEYS));

  async function send(method, url, keys) {
    let response;
    try {
      response = await fetch(url, { method, body: JSON.stringify(keys), headers: { "content-type": "application/json" } });
    } catch {
      return { detail: "the monitor did not answer" };
    }
    const answer = await response.json().catch(() => ({ detail: `the monitor answered with error ${response.status}` }));
    return response.ok ? { answer } : { detail: answer.detail, isWrong: response.status === 422 };
  }

  function refuse(detail) {
    const [, key, cause] = detail.match(/^(\w+): (.*)/s) ?? [];
    const field = key && form.elements.namedItem(key);
    byId("refusal").textContent = field ? `${field.labels[0].textContent}: ${cause}.` : sentence(detail);
    byId("refusal").hidden = false;
    if (field) {
      field.closest("details")?.setAttribute("open", "");
      field.setAttribute("aria-invalid", "true");
      field.focus();
    }
  }

  function say(state, text) {
    byId("trial").hidden = false;
    byId("verdict").className = state;
    byId("verdict").textContent = text;
  }

  function show(trial) {
    const figures = {
      level: `${decibels(trial.level)} ${trial.unit}`,
      peak: `peaks at ${decibels(trial.peak)}`,
      clipping: `${+(100 * trial.clipped).toFixed(1)}%`,
      bandwidth: kilohertz(trial.bandwidth),
      rate: `sampled at ${kilohertz(trial.sample_rate)}`,
      channels: trial.channel_levels.length,
      "channel-levels": `at ${trial.channel_levels.map(decibels).join(", ")} ${trial.unit}`,
    };
    for (const [id, text] of Object.entries(figures)) byId(id).textContent = text;
    byId("spectrogram").innerHTML = trial.spectrogram; // drawn by the monitor, with nobody's text in it
    const words = trial.advice.length ? trial.advice.map(sentence) : ["The sound is fit for use."];
    if (trial.file) words.push(`This is the beginning of ${trial.file}.`);
    say(trial.advice.length ? "warning" : "healthy", words.join(" "));
  }

  async function trySource() {
    if (!byId("source").reportValidity()) return;
    const asked = sourceNow();
    if (!byId("keep-trying").checked || byId("trial").hidden) say("learning", "Listening…");
    if (!byId("level").textContent) byId("heard").hidden = true;
    const keys = { ...JSON.parse(asked), ...(known && { name: decodeURIComponent(known) }) };
    const { answer, detail, isWrong } = await send("POST", "/api/try-source", keys);
    byId("heard").hidden = !answer;
    byId("trial").classList.toggle("stale", asked !== sourceNow());
    if (answer) show(answer);
    else say("alarm", sentence(detail));
    if (isWrong) return;
    tried = asked;
    save.textContent = answer ? saveLabel : `${saveLabel} anyway`;
  }

  async function submit() {
    if (byId("try") && ![tried, "{}"].includes(sourceNow())) {
      await trySource();
      return byId("trial").scrollIntoView({ block: "start" });
    }
    const [method, url] = known ? ["PATCH", `/api/machines/${known}`] : ["POST", "/api/machines"];
    const { answer, detail } = await send(method, url, changed());
    if (answer) location.assign(`/machines/${encodeURIComponent(answer.name)}`);
    else refuse(detail);
  }

  // One at a time, so that a double tap cannot save what has not been looked at.
  async function alone(task) {
    if (busy) return;
    busy = true;
    byId("refusal").hidden = true;
    try {
      await task();
    } finally {
      busy = false;
    }
  }

  async function keepTrying() {
    const box = byId("keep-trying");
    while (box.checked && byId("source").reportValidity()) {
      if (!document.hidden) await trySource();
      await new Promise((resolve) => setTimeout(resolve, 500));
    }
    box.checked = false;
    box.addEventListener("change", keepTrying, { once: true });
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    alone(submit);
  });
  form.addEventListener("input", ({ target }) => {
    target.removeAttribute("aria-invalid");
    if (!byId("try") || !SOURCE_KEYS.includes(target.name)) return;
    byId("trial").classList.add("stale");
    save.textContent = [tried, "{}"].includes(sourceNow()) ? saveLabel : "Try the source first";
  });
  byId("try")?.addEventListener("click", () => alone(trySource));
  byId("keep-trying")?.addEventListener("change", keepTrying, { once: true });
})();
