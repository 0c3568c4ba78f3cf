// One open model, and all that the user has changed about how it is shown.

import { call, upload } from "./api.js";
import { showConfusion } from "./confusion.js";
import { predictCommand, trainCommand } from "./curl.js";
import { $, reporting } from "./dom.js";
import { showFields } from "./fields.js";
import { showBoundary } from "./plot.js";
import { showReport, showWarnings } from "./report.js";
import { resetAnswer, rowRequest } from "./row.js";
import { showSearch } from "./search.js";
import { showSlice } from "./slice.js";
import { showTuning } from "./tuning.js";

const RESOLUTION = 120;

export class Session {
  tuning = null; // the sliders' options, once they have moved: the page then shows a preview
  slice = {};
  decision = {};
  isClosed = false;
  #isStale = false;
  #isFetching = false;

  /** `source` is the `{ file, target }` that the model was trained on with `options`, if this page did that. */
  constructor(model, coefficients, source, options) {
    Object.assign(this, { model, coefficients, source, options });
  }

  /** Takes over the page, starting from what `fetchBoundary` gave. */
  open(boundary) {
    $("tuning").hidden = $("save-rows").hidden = !this.source;
    $("no-rows").hidden = Boolean(this.source);
    this.slice = { features: boundary?.features }; // or a preview could pick other axes mid-drag
    showFields($("row"), this.model.features, new Map(Object.entries(boundary?.fixed ?? {})));
    showTuning(this.model, (tuning) => this.#change({ tuning }));
    showSlice(this.model, boundary, (slice) => this.#change({ slice }));
    this.#show(this.model, this.coefficients, boundary, boundary?.points);
  }

  showCommands() {
    const options = this.tuning ? { ...this.tuning, ...this.decision } : this.options;
    const commands = [
      this.source && trainCommand(this.source.file, { target: this.source.target, ...options }),
      !this.tuning && predictCommand(rowRequest(this.model)),
    ];
    $("curl").textContent = commands.filter(Boolean).join("\n\n");
  }

  /** The boundary of the stored model, as JSON or a picture. Null if the model has no number to draw along. */
  async fetchBoundary(settings = { resolution: RESOLUTION }) {
    if (!this.model.features.some(({ type }) => type === "number")) return null;
    const options = { model_id: this.model.model_id, ...this.slice, ...this.decision, ...settings };
    return this.source ? upload("boundary", this.source.file, options) : call("POST", "boundary", options);
  }

  /** A drag makes many changes. One request is in flight at a time, and the next takes the latest state. */
  #change(changes) {
    Object.assign(this, changes);
    this.#isStale = true;
    if (this.#isFetching) return;
    reporting(async () => {
      $("boundary-card").ariaBusy = this.#isFetching = true;
      try {
        while (this.#isStale && !this.isClosed) {
          this.#isStale = false;
          await this.#refresh().catch((error) => {
            if (!this.#isStale) throw error; // otherwise the user has moved on from what failed
          });
        }
      } finally {
        $("boundary-card").ariaBusy = this.#isFetching = false;
      }
    })();
  }

  async #refresh() {
    if (this.tuning) {
      const { file, target } = this.source;
      const boundary = this.slice.features && { ...this.slice, ...this.decision, resolution: RESOLUTION };
      const preview = await upload("preview", file, { target, ...this.tuning, boundary });
      this.#show(preview, preview.coefficients, preview.boundary, preview.points);
    } else {
      const boundary = await this.fetchBoundary();
      this.#show(this.model, this.coefficients, boundary, boundary?.points);
    }
  }

  #show(model, coefficients, boundary, points) {
    if (this.isClosed) return;
    const isPreview = model !== this.model;
    $("badge").textContent =
      `${isPreview ? "Preview, not stored" : "Stored"} · degree ${model.options.degree}`;
    $("badge").classList.toggle("preview", isPreview);
    $("preview-actions").hidden = !isPreview;
    $("downloads").hidden = isPreview || !boundary;
    showBoundary(boundary, points, model.target);
    showReport(model, coefficients);
    showWarnings(model, boundary?.warnings ?? []);
    showSearch(this.model, isPreview ? model : null);
    showConfusion(model, this.decision.threshold ?? model.options.threshold, (decision) =>
      this.#change({ decision }),
    );
    resetAnswer(model);
    this.showCommands();
  }
}
