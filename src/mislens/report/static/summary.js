// The title, the summary cards and the footer.

const BENIGN_LEVEL_PREFIX = "BP4";

function renderCard(title, labeledCounts) {
  const cells = labeledCounts.flatMap(([label, count]) => [
    createElement("span", { title: describeFlag(label) }, label),
    createElement("span", { className: "number" }, formatCount(count)),
  ]);
  const grid = createElement("div", { className: "pairs" }, ...cells);
  return labeledCounts.length ? createElement("div", {}, createElement("h2", {}, title), grid) : "";
}

function renderSummary() {
  const countHeadlines = (predicate) => calls.reduce((count, call) => count + (predicate(call.headline) ? 1 : 0), 0);
  const getRelation = (result) => getKnownVariants(result)[0]?.relation;
  const isKnownButBenign = (result) => getRelation(result) === data.relations[0] && result.level.startsWith(BENIGN_LEVEL_PREFIX);
  const countCandidates = (mode) => new Set(data.candidates.filter(([name]) => name === mode).flatMap((row) => row[3])).size;
  getElement("summary").append(
    renderCard(`Calls on ${data.provenance.assembly}`, [
      ["Records", data.recordCount],
      ["Samples", data.sampleNames.length],
      ["Scored alleles", countHeadlines(RESULT_PREDICATES.scored)],
      [`Disease (score ${data.diseaseThreshold} or more)`, countHeadlines(RESULT_PREDICATES.disease)],
      ["Neutral", countHeadlines(RESULT_PREDICATES.neutral)],
      ["Scored, with no class", countHeadlines((result) => result.score !== null && !result.verdict)],
      ["Flagged, with no score", countHeadlines(RESULT_PREDICATES.unscored)],
    ]),
    renderCard("ACMG levels (own calibration)", data.levels.map((level) => [level, countHeadlines((result) => result.level === level)])),
    renderCard("Known pathogenic", [
      ...data.relations.map((relation) => [formatRelation(relation), countHeadlines((result) => getRelation(result) === relation)]),
      ["same variant, but BP4", countHeadlines(isKnownButBenign)],
    ]),
    data.candidates.length ? renderCard("Inheritance candidates", data.inheritanceModes.map((mode) => [mode, countCandidates(mode)])) : "",
    renderCard("Flags", Object.keys(data.flagDescriptions)
      .map((flag) => [flag, countHeadlines((result) => result.flags.includes(flag))])
      .filter(([, count]) => count > 0)),
  );
  document.title = `${data.sourceName}: mislens report`;
  getElement("source").textContent = data.sourceName;
  getElement("disclaimer").textContent = data.disclaimer;
  getElement("remarks").append(...data.remarks.map((remark) => createParagraph(remark)));
  document.querySelector("footer").append(
    ...Object.entries(data.provenance).map(([key, value]) => createElement("div", {}, `${key}: ${value}`)));
}
