// The table's columns. Each has a unique `id`, a `title`, `renderCell` and `getSortKey`.

const MAX_CARRIERS_IN_ROW = 3;
const ZYGOSITY_ORDER = ["UNCALLED", "ABSENT", "HALF_CALLED", "HETEROZYGOUS", "HEMIZYGOUS", "HOMOZYGOUS"];
const chromosomeRanks = new Map(data.chromosomes.map((name, index) => [name, index]));

const createTextColumn = (title, getText, properties) =>
  ({ id: title, title, renderCell: (call) => [getText(call)], getSortKey: getText, ...properties });
const getCodingChange = (result) => result.hgvsc.split(":").at(-1);

function renderLevelCell({ result }) {
  if (result.level) return [result.level];
  return result.score === null ? [] : [createElement("span", { className: "subtext", title: getNote(result) }, "no level")];
}

const RESULT_COLUMNS = [
  createTextColumn("Gene", (call) => call.result.gene),
  createTextColumn("Change", (call) => call.result.change, { getSortKey: (call) => call.result.residue }),
  {
    id: "HGVSc",
    title: "HGVSc",
    renderCell: ({ result }) => [
      getCodingChange(result),
      createSubtext(joinNonEmpty([result.refseq || result.transcript, result.exon && `exon\xa0${result.exon}`])),
    ],
    getSortKey: ({ result }) => getCodingChange(result),
  },
  createTextColumn("Variant", formatVariant, {
    getSortKey: (call) => (chromosomeRanks.get(call.chromosome) ?? chromosomeRanks.size) * 2 ** 32 + call.position,
  }),
  createTextColumn("Score", (call) => call.result.score?.toFixed(4) ?? "none", {
    getSortKey: (call) => call.result.score ?? -1,
    getClassName: (call) => call.result.verdict,
    sortsDescending: true,
  }),
  {
    id: "ACMG",
    title: "ACMG",
    renderCell: renderLevelCell,
    getSortKey: ({ result }) => (result.level ? data.levels.length - data.levels.indexOf(result.level) : 0),
    sortsDescending: true,
  },
  {
    id: "Known",
    title: "Known",
    renderCell({ result }) {
      const [closest] = getKnownVariants(result);
      if (!closest) return [];
      const label = createElement("span", { className: `known ${closest.relation}` }, formatRelation(closest.relation));
      return [label, createSubtext(`${closest.source} ${closest.id}`)];
    },
    getSortKey({ result }) {
      const [closest] = getKnownVariants(result);
      return closest ? data.relations.length - data.relations.indexOf(closest.relation) : 0;
    },
    sortsDescending: true,
  },
];

const formatCandidates = (call) => call.candidates.map(formatCandidate).join("; ");
const INHERITANCE_COLUMN = createTextColumn("Inheritance", (call) =>
  call.candidates.length > MAX_CARRIERS_IN_ROW
    ? [...new Set(call.candidates.map(({ mode }) => mode))].join("; ") + ` (${formatCount(call.candidates.length)} matches)`
    : formatCandidates(call), { sortsDescending: true });

const CARRIERS_COLUMN = createTextColumn("Genotype", (call) =>
  countCarriers(call) > MAX_CARRIERS_IN_ROW
    ? `${formatCount(countCarriers(call))} carriers`
    : listCarriers(call).map((sampleIndex) => formatSample(call, sampleIndex)).join("; "),
{ getSortKey: countCarriers, sortsDescending: true });

const createSampleColumn = (sampleIndex) => ({
  id: `sample-${sampleIndex}`,
  title: data.sampleNames.length > 1 ? data.sampleNames[sampleIndex] : "Genotype",
  renderCell: (call) => [
    createElement("span", { className: "genotype" }, getGenotype(call, sampleIndex).label),
    createSubtext(formatReadSupport(call, sampleIndex)),
    createSubtext(formatCarriedChanges(call, sampleIndex)),
  ],
  getClassName: (call) => (getGenotype(call, sampleIndex).isCarrier ? "" : "muted"),
  getSortKey: (call) =>
    2 * ZYGOSITY_ORDER.indexOf(getGenotype(call, sampleIndex).zygosity) + (getReadSupport(call, sampleIndex).fraction ?? 0),
  sortsDescending: true,
});

const createInfoColumn = ({ key, values, numbers }) => createTextColumn(key, (call) => values[call.index], {
  id: `info-${key}`,
  getClassName: () => (numbers ? "" : "free-text"),
  ...(numbers && { getSortKey: (call) => numbers[call.index] ?? -Number.MAX_VALUE }),
});

const FLAGS_COLUMN = {
  id: "Flags",
  title: "Flags",
  renderCell: ({ result }) =>
    result.flags.flatMap((flag) => [createElement("span", { className: "flag", title: describeFlag(flag) }, flag), " "]),
  getSortKey: ({ result }) => result.flags.join(),
};

/** Return the samples that get a column: all of a family; in a cohort, the selected one and its parents. */
function listShownSamples() {
  if (!isCohort) return [...data.sampleNames.keys()];
  const sampleIndex = getSelectedSample();
  return sampleIndex === null ? [] : [sampleIndex, ...(data.parentsByChild[sampleIndex] ?? [])];
}

const listColumns = () => [
  ...RESULT_COLUMNS,
  ...(data.candidates.length ? [INHERITANCE_COLUMN] : []),
  ...(isCohort ? [CARRIERS_COLUMN] : []),
  ...listShownSamples().map(createSampleColumn),
  ...infoColumns.map(createInfoColumn),
  createTextColumn("Filter", (call) => call.filter, { getClassName: (call) => (call.filter.length > 8 ? "free-text" : "") }),
  FLAGS_COLUMN,
];

const collator = new Intl.Collator("en", { numeric: true });

/** Return the calls in the order of `column`. Ties keep the file's order. */
function sortCalls(unsortedCalls, column, isDescending) {
  let keys = unsortedCalls.map(column.getSortKey);
  if (typeof keys[0] === "string") {
    // Collation is slow, so rank each distinct text once.
    const ranks = new Map([...new Set(keys)].sort(collator.compare).map((text, rank) => [text, rank]));
    keys = keys.map((text) => ranks.get(text));
  }
  const sign = isDescending ? -1 : 1;
  return [...keys.keys()].sort((left, right) => sign * (keys[left] - keys[right])).map((index) => unsortedCalls[index]);
}
