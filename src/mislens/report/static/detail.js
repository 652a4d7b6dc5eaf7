// The panel below an expanded row.

const MAX_CARRIERS_IN_DETAIL = 200;

/** Render each alignment group's residue frequencies as a stacked bar. */
function renderAlignment(result) {
  const { columns, columnIndexes } = getReasonTables();
  const [ref, alt] = data.reasons.residuePairs[result.reasonRow];
  const classByResidue = { [ref]: "ref", [alt]: "alt" };
  const groups = columns.flatMap(({ group, depths, starts, residues, percents }, groupIndex) => {
    const columnIndex = columnIndexes[result.reasonRow * columns.length + groupIndex];
    const [depth, start] = [depths[columnIndex], starts[columnIndex]];
    const segments = Array.from(residues.slice(start, starts[columnIndex + 1]), (residue, offset) => {
      const style = `flex:${Math.max(percents[start + offset], 1)}`;
      return createElement("span", { className: classByResidue[residue] ?? "", style }, residue);
    });
    const label = createParagraph(`${group[0].toUpperCase()}${group.slice(1)}: ${segments.length ? depth : "none"} aligned`);
    return segments.length ? [label, createElement("div", { className: "column" }, ...segments)] : [label];
  });
  const legend = "Blue is the reference residue and red the new one. Widths are approximate shares.";
  return [...groups, createElement("p", { className: "muted" }, legend)];
}

/** Render the Pfam regions, the known variants and the result's position. Coordinates are 1-based and inclusive. */
function renderProtein(result) {
  const [length, regions, knownPositions] = data.proteins[result.protein];
  const domainBoxes = regions.map(([first, last, name, description]) => {
    const width = (last - first + 1) / length;
    const box = createPositionedBox("domain", (first - 1) / length, width, width > 0.02 * name.length ? name : "");
    return Object.assign(box, { title: `${description}, ${first}-${last}` });
  });
  const createMark = (className, position) => createPositionedBox(className, (position - 0.5) / length, null);
  const knownMarks = knownPositions.map((position) =>
    Object.assign(createMark("known-mark", position), { title: `Known pathogenic variant at residue ${position}` }));
  const containingRegions = regions.filter(([first, last]) => first <= result.residue && result.residue <= last);
  const backbone = createElement("div", { className: "backbone" });
  const legend = `Ticks mark residues with a known pathogenic variant (${formatCount(knownMarks.length)}).`;
  return [
    createElement("div", { className: "protein" }, backbone, ...domainBoxes, ...knownMarks, createMark("marker", result.residue)),
    createParagraph(
      `Residue ${formatCount(result.residue)} of ${formatCount(length)} in ${result.transcript}`,
      ...containingRegions.map(([, , , description]) => `, in ${description}`),
    ),
    knownMarks.length ? createElement("p", { className: "muted" }, legend) : "",
  ];
}

function renderKnownVariant({ relation, source, id, url, change, classification, reviewStatus, conditions, date }) {
  const name = `${source} ${id}`;
  return createParagraph(
    createElement("b", {}, formatRelation(relation)),
    ": ",
    url ? createElement("a", { href: url, target: "_blank", rel: "noreferrer" }, name) : name,
    change ? `, ${change}.` : ".",
    classification ? ` ${classification}${reviewStatus && ` (${reviewStatus})`}.` : "",
    conditions ? ` Conditions: ${conditions}.` : "",
    date ? ` List of ${date}.` : "",
  );
}

function renderNames(call) {
  const { hgvsc, hgvsp, refseq, exon } = call.result;
  return [hgvsc, hgvsp, joinNonEmpty([refseq, exon && `exon ${exon}`]), call.id].filter(Boolean).map((text) => createParagraph(text));
}

function renderOtherEntry({ gene, hgvsc, transcript, change, scoreText, consequence, level, flagText }) {
  const texts = [gene, hgvsc || transcript, change, scoreText || consequence, level, flagText.replaceAll("&", ", ")];
  return createParagraph(joinNonEmpty(texts, " "));
}

function renderCarriers(call) {
  const carriers = listCarriers(call);
  const texts = carriers.slice(0, MAX_CARRIERS_IN_DETAIL)
    .map((sampleIndex) => joinNonEmpty([formatSample(call, sampleIndex), formatReadSupport(call, sampleIndex)]));
  if (carriers.length > texts.length) texts.push(`and ${formatCount(carriers.length - texts.length)} more`);
  const uncalledCount = countGenotypes(call, GENOTYPE_PREDICATES.uncalled);
  return [createParagraph(texts.join("; ") || "None"), createParagraph(`Samples without a call: ${formatCount(uncalledCount)}`)];
}

/** Return the sections of `contentByTitle` whose content is a non-empty array. */
const renderSections = (contentByTitle) => Object.entries(contentByTitle)
  .filter(([, content]) => content?.length)
  .map(([title, content]) => createSection(title, ...content));

function renderDetailRow(call, colSpan) {
  const { result } = call;
  const isScored = result.score !== null;
  const { svm, nn, sift } = result;
  const mainSections = renderSections({
    "Known pathogenic variants, which don't change the score": getKnownVariants(result).map(renderKnownVariant),
    "Reasons, in log-odds: red towards disease, blue towards neutral": isScored && [renderWaterfall(result)],
    Flags: result.flags.map((flag) => createParagraph(createElement("b", {}, flag), `: ${describeFlag(flag)}`)),
    "Other transcripts and joint changes": call.otherEntries.map(renderOtherEntry),
    Carriers: isCohort && renderCarriers(call),
    Inheritance: call.candidates.length > MAX_CARRIERS_IN_ROW && [createParagraph(formatCandidates(call))],
  });
  const sideSections = renderSections({
    Names: renderNames(call),
    Models: isScored && [createParagraph(`SVM ${svm}, ensemble ${nn}, SIFT ${sift || "none"}`)],
    "Position in the protein": isScored && renderProtein(result),
    "Alignment column": isScored && renderAlignment(result),
  });
  const note = getNote(result) ? createElement("p", { className: "note" }, getNote(result)) : "";
  const panels = createElement(
    "div",
    { className: "panels" },
    createElement("div", {}, note, ...mainSections),
    createElement("div", {}, ...sideSections),
  );
  return createElement("tr", { className: "detail" }, createElement("td", { colSpan }, panels));
}
