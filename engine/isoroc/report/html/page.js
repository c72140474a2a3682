// Renders a report's charts, and updates them when the reader selects another prior.
// This script chooses no rule: each was precomputed from all input rows (see slider.py).

// Widths are in pixels.
const MAX_CHART_WIDTH = 450;
const MIN_PANEL_WIDTH = 300;
const AXIS_WIDTH = 62;
// Vega warns about empty layers, which are expected, so only errors are logged.
const VEGA_LOG_LEVEL_ERROR = 1;

const { charts, staticCharts, slider } = JSON.parse(getElement("data").textContent);

function getElement(id) {
  return document.getElementById(id);
}

/** Convert an object of equally long arrays to an array of row objects. */
function convertToRows(columns) {
  const entries = Object.entries(columns);
  const [firstColumn = []] = Object.values(columns);
  return firstColumn.map((_, rowIndex) =>
    Object.fromEntries(entries.map(([name, values]) => [name, values[rowIndex]])),
  );
}

/** Return `spec` laid out for `availableWidth`. Scaling the SVG instead would shrink its labels. */
function fitToWidth(spec, availableWidth) {
  if (!spec.facet) {
    const width = Math.min(availableWidth, MAX_CHART_WIDTH);
    return { ...spec, width, autosize: { type: "fit-x", contains: "padding" } };
  }
  const columnCount = Math.max(Math.floor(availableWidth / MIN_PANEL_WIDTH), 1);
  const panelWidth = Math.floor(availableWidth / columnCount) - AXIS_WIDTH;
  return { ...spec, columns: columnCount, spec: { ...spec.spec, width: panelWidth } };
}

/** Render the Vega-Lite `spec` into the container of the chart `name`, and return its view. */
async function renderChart(name, spec) {
  const container = getElement(`chart-${name}`);
  for (const [datasetName, columns] of Object.entries(spec.datasets)) {
    spec.datasets[datasetName] = convertToRows(columns);
  }
  const fittedSpec = fitToWidth(spec, container.parentElement.clientWidth);
  const options = { actions: false, renderer: "svg", logLevel: VEGA_LOG_LEVEL_ERROR };
  const { view } = await vegaEmbed(container, fittedSpec, options);
  return view;
}

function renderCharts(specByName) {
  return Promise.all(Object.entries(specByName).map(([name, spec]) => renderChart(name, spec)));
}

/** Return the index of the first minimum of `values`. */
function findMinIndex(values) {
  return values.indexOf(Math.min(...values));
}

/**
 * Find the rule of `model` at `prior`, or else at the nearest prior whose rule is known.
 *
 * `rule` is undefined if no threshold satisfies the constraints. `rulePrior` is the prior at which
 * the result is exact.
 */
function findRule(model, prior) {
  const { priors, ruleIndices, rules } = model;
  const lowerIndex = priors.findLastIndex((knownPrior) => knownPrior <= prior);
  const upperIndex = priors.findIndex((knownPrior) => knownPrior >= prior);
  const nearestIndex = findMinIndex(priors.map((knownPrior) => Math.abs(knownPrior - prior)));
  // Outside the range of `priors`, one index is -1, so its rule index is undefined and differs.
  const isExact = ruleIndices[lowerIndex] === ruleIndices[upperIndex];
  return {
    rule: rules[ruleIndices[nearestIndex]],
    rulePrior: isExact ? prior : priors[nearestIndex],
  };
}

function formatNumber(value) {
  if (!Number.isFinite(value)) {
    return "-";
  }
  return value.toLocaleString("en-US", { maximumSignificantDigits: 4 });
}

/** Evaluate every formula for `rule` at `prior`, and format the results as one line. */
function formatMetrics(rule, prior) {
  const formattedMetrics = Object.entries(slider.formulas).map(([name, formula]) => {
    const computeMetric = new Function("datum", "prior", "sqrt", `return ${formula}`);
    return `${name} ${formatNumber(computeMetric(rule, prior, Math.sqrt))}`;
  });
  return formattedMetrics.join(", ");
}

/** Build the paragraph that describes a result of `findRule`. */
function buildRuleParagraph(modelName, { rule, rulePrior }, prior) {
  const paragraph = document.createElement("p");
  if (slider.models.length > 1) {
    paragraph.append(`${modelName}: `);
  }
  const description = document.createElement("b");
  description.textContent = rule?.description ?? "No threshold can be shown to meet the bounds";
  paragraph.append(description);
  if (rulePrior !== prior) {
    paragraph.append(` (chosen for ${rulePrior}, the nearest prior that this page knows)`);
  }
  if (rule) {
    paragraph.append(`: ${formatMetrics(rule, prior)}`);
  }
  return paragraph;
}

function updateView(view, prior, markers) {
  // Vega modifies the rows that it receives, so each view needs a copy.
  view.signal("prior", prior).data("rules", structuredClone(markers));
  return view.resize().runAsync();
}

/** Display each model's rule at `prior`, as text and as markers in `views`. */
function displayRules(views, prior) {
  const paragraphs = [];
  const markers = [];
  for (const [modelIndex, model] of slider.models.entries()) {
    const match = findRule(model, prior);
    paragraphs.push(buildRuleParagraph(model.name, match, prior));
    if (match.rule) {
      markers.push({ ...match.rule, is_second_model: modelIndex > 0 });
    }
  }
  // Only the rule of the initial prior was measured on the test rows.
  const isInitialPrior = prior === slider.prior;
  if (isInitialPrior) {
    markers.push(...slider.testMarkers);
  }
  getElement("rules").replaceChildren(...paragraphs);
  getElement("reset").disabled = isInitialPrior;
  return Promise.all(views.map((view) => updateView(view, prior, markers)));
}

/** Parse a fraction or a percentage, with a decimal point or comma. Invalid text gives NaN. */
function parsePrior(text) {
  const normalizedText = text.trim().replace(",", ".").replace(/\s*%$/, "e-2");
  // `priorText` is rounded, but it denotes the exact initial prior.
  return normalizedText === slider.priorText ? slider.prior : Number(normalizedText);
}

/** Connect the prior controls to `views`, and display the initial prior. */
function initializeSlider(views) {
  const textInput = getElement("prior");
  const rangeInput = getElement("notch");

  async function applyPrior(prior) {
    const isValid = prior > 0 && prior < 1;
    textInput.setAttribute("aria-invalid", !isValid);
    if (!isValid) {
      getElement("rules").textContent = "Give a prior between 0 and 1, such as 0.02 or 2%.";
      return;
    }
    const logDistances = slider.selectablePriors.map((selectablePrior) =>
      Math.abs(Math.log(selectablePrior / prior)),
    );
    rangeInput.value = findMinIndex(logDistances);
    rangeInput.setAttribute("aria-valuetext", prior);
    await displayRules(views, prior);
    document.body.dataset.prior = prior;
  }

  function selectPrior(prior) {
    textInput.value = prior === slider.prior ? slider.priorText : prior;
    return applyPrior(prior);
  }

  textInput.addEventListener("input", () => applyPrior(parsePrior(textInput.value)));
  rangeInput.addEventListener("input", () => selectPrior(slider.selectablePriors[rangeInput.value]));
  getElement("reset").addEventListener("click", () => selectPrior(slider.prior));
  getElement("slider").hidden = false;
  return selectPrior(slider.prior);
}

async function initializePage() {
  const [views] = await Promise.all([renderCharts(charts), renderCharts(staticCharts)]);
  if (slider) {
    await initializeSlider(views);
  }
  document.body.dataset.ready = "true";
}

initializePage();
