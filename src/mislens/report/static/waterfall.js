// The waterfall of a result's reasons.

const getReasonTables = memoize(() => ({
  logOdds: decodeIntegers(data.reasons.logOdds),
  sentenceIndexes: decodeIntegers(data.reasons.sentenceIndexes),
  columnIndexes: decodeIntegers(data.reasons.columnIndexes),
  columns: data.reasons.columns.map((table) =>
    ({ ...table, starts: decodeIntegers(table.starts), percents: decodeIntegers(table.percents) })),
}));

/** Return the baseline, and each reason's log-odds and sentence in descending order of magnitude. */
function getReasons(result) {
  const { logOdds, sentenceIndexes } = getReasonTables();
  const { definitions, sentences, logOddsUnit } = data.reasons;
  // A row of `logOdds` has the baseline and then the reasons.
  const start = result.reasonRow * (definitions.length + 1);
  const reasons = definitions.map((definition, index) => ({
    ...definition,
    logOdds: logOdds[start + 1 + index] * logOddsUnit,
    sentence: sentences[index][sentenceIndexes[result.reasonRow * definitions.length + index]],
  }));
  reasons.sort((left, right) => Math.abs(right.logOdds) - Math.abs(left.logOdds));
  return { baseline: logOdds[start] * logOddsUnit, reasons };
}

/** Render a bar per reason, each starting at the cumulative log-odds of the previous ones. */
function renderWaterfall(result) {
  const { baseline, reasons } = getReasons(result);
  const variantReasons = reasons.filter((reason) => !reason.isContext);
  const contextReasons = reasons.filter((reason) => reason.isContext);
  let total = baseline;
  for (const reason of [...variantReasons, ...contextReasons]) reason.end = total += reason.logOdds;
  const barEnds = [0, baseline, ...reasons.map((reason) => reason.end)];
  const axisMin = Math.min(...barEnds);
  const axisRange = Math.max(...barEnds) - axisMin || 1;
  const renderRow = (label, title, logOdds, start, barClass, sentence) => {
    const left = (Math.min(start, start + logOdds) - axisMin) / axisRange;
    const bar = createPositionedBox(`bar ${barClass}`, left, Math.abs(logOdds) / axisRange);
    return createElement(
      "tr",
      { title },
      createCell("", label),
      createCell("number", formatSigned(logOdds)),
      createCell("track", createPositionedBox("zero-line", -axisMin / axisRange, null), bar),
      createCell("sentence", sentence),
    );
  };
  const renderReason = ({ name, description, logOdds, end, sentence }) =>
    renderRow(name.replaceAll("_", " "), description, logOdds, end - logOdds, logOdds > 0 ? "disease" : "neutral", sentence);
  const renderGroup = (className, ...rows) => createElement("tbody", { className }, ...rows);
  const contextHeading = createElement("tr", {}, createElement(
    "td", { colSpan: 4, className: "heading" }, "Context: about the gene and the database, not this variant"));
  return createElement(
    "table",
    { className: "waterfall" },
    renderGroup("sum", renderRow("baseline", "", baseline, 0, "muted", "an average labelled variant")),
    renderGroup("reasons", ...variantReasons.map(renderReason)),
    contextReasons.length ? renderGroup("context", contextHeading, ...contextReasons.map(renderReason)) : "",
    renderGroup("sum", renderRow("total", "", total, 0, "muted", `the log-odds of ${result.score.toFixed(4)}`)),
  );
}
