// The filter controls, and the calls that pass them.

const COMPOUND_HETEROZYGOUS = "compound heterozygous";
const RESULT_PREDICATES = {
  scored: (result) => result.score !== null,
  disease: (result) => result.verdict === "disease",
  neutral: (result) => result.verdict === "neutral",
  "no-level": (result) => result.score !== null && !result.level,
  unscored: (result) => result.score === null,
};
const GENOTYPE_PREDICATES = {
  carrier: (genotype) => genotype.isCarrier,
  het: (genotype) => genotype.zygosity === "HETEROZYGOUS",
  hom: (genotype) => genotype.zygosity === "HOMOZYGOUS" || genotype.zygosity === "HEMIZYGOUS",
  uncalled: (genotype) => genotype.zygosity === "UNCALLED",
};

const getFilterInputs = () => [...getElement("filters").querySelectorAll("input, select")];
const getValue = (id) => getElement(id).value;
/** Return the selected sample's index, or null. */
const getSelectedSample = () => (getElement("sample").selectedIndex > 0 ? getElement("sample").selectedIndex - 1 : null);

/** Add the options and controls that depend on the data, and hide those that have nothing to filter. */
function createFilterControls() {
  const addOptions = (id, values) => values.forEach((value) => getElement(id).append(new Option(value, value)));
  const usedFlags = new Set(data.flagSets.flat());
  addOptions("level", data.levels);
  addOptions("flag", Object.keys(data.flagDescriptions).filter((flag) => usedFlags.has(flag)));
  addOptions("sample", data.sampleNames);
  addOptions("inheritance", data.inheritanceModes);
  for (const id of ["sample", "genotype"]) getElement(id).labels[0].hidden = !data.sampleNames.length;
  getElement("inheritance").labels[0].hidden = !data.candidates.length;

  const addInput = (label, properties) => getElement("actions").before(
    createElement("label", {}, `${label} `, createElement("input", { autocomplete: "off", ...properties })));
  for (const { key, numbers } of infoColumns) {
    if (numbers) {
      addInput(`Lowest ${key}`, { id: `min-${key}`, type: "number", step: "any" });
      addInput(`Highest ${key}`, { id: `max-${key}`, type: "number", step: "any", title: "Rows without a value pass" });
    } else {
      addInput(`${key} contains`, { id: `text-${key}`, type: "search" });
    }
  }
}

function createResultPredicate() {
  const [minScore, level, flag, kind, known] = ["score", "level", "flag", "result", "known"].map(getValue);
  const lowestScore = Number(minScore);
  return (result) =>
    (!(lowestScore > 0) || (result.score ?? -1) >= lowestScore) &&
    (!level || result.level === level || result.level.startsWith(`${level}_`)) &&
    (!flag || result.flags.includes(flag)) &&
    (!kind || RESULT_PREDICATES[kind](result)) &&
    (!known || getKnownVariants(result).some(({ relation }) => known === "any" || relation === known));
}

function createGenotypePredicate(sampleIndex) {
  // A sample without GT, as from some somatic callers, is not excluded by selecting it.
  const hasGenotypes = genotypeTypes.some((genotype) => genotype.zygosity !== "UNCALLED");
  const kind = getValue("genotype") || (sampleIndex !== null && hasGenotypes ? "carrier" : "");
  if (!kind) return () => true;
  const predicate = GENOTYPE_PREDICATES[kind === "none" ? "carrier" : kind];
  const hasMatch = (call) =>
    sampleIndex === null ? countGenotypes(call, predicate) > 0 : predicate(getGenotype(call, sampleIndex));
  return kind === "none" ? (call) => !hasMatch(call) : hasMatch;
}

/** A missing number passes an upper bound, as a variant that gnomAD lacks is rare, but no lower bound. */
function createInfoPredicate({ key, values, numbers }) {
  if (!numbers) {
    const text = getValue(`text-${key}`).trim().toLowerCase();
    return (call) => !text || values[call.index].toLowerCase().includes(text);
  }
  const [lowest, highest] = [`min-${key}`, `max-${key}`].map((id) => getElement(id).valueAsNumber);
  return (call) => {
    const value = numbers[call.index];
    return value === null ? Number.isNaN(lowest) : !(value < lowest || value > highest);
  };
}

/** Keep the candidates of the selected mode. Both sides of a compound heterozygous pair must be in `passing`. */
function filterByInheritance(passing, sampleIndex) {
  const selectedMode = getValue("inheritance");
  if (!selectedMode) return passing;
  const isChildSelected = sampleIndex in data.parentsByChild;
  const getCandidates = (call) => call.candidates.filter(({ mode, childIndex }) =>
    (selectedMode === "any" || mode === selectedMode) && (!isChildSelected || childIndex === sampleIndex));
  const getSideKey = (call, childIndex, isPaternal) => `${call.headline.gene} ${childIndex} ${isPaternal}`;
  const sides = new Set(passing.flatMap((call) => getCandidates(call)
    .filter(({ mode }) => mode === COMPOUND_HETEROZYGOUS)
    .map(({ childIndex, origin }) => getSideKey(call, childIndex, origin === "paternal"))));
  return passing.filter((call) => getCandidates(call).some(({ mode, childIndex, origin }) =>
    mode !== COMPOUND_HETEROZYGOUS || sides.has(getSideKey(call, childIndex, origin !== "paternal"))));
}

/** Return the calls that pass every filter, and set the `result` that each one shows. */
function filterCalls(search) {
  const sampleIndex = getSelectedSample();
  const matchesResult = createResultPredicate();
  const predicates = [createGenotypePredicate(sampleIndex), ...infoColumns.map(createInfoPredicate)];
  if (getValue("filter")) predicates.push((call) => ["PASS", "."].includes(call.filter) === (getValue("filter") === "pass"));
  const passing = calls.filter((call) => {
    const result = getCarriedResults(call, sampleIndex).find(matchesResult);
    call.result = result ?? call.headline;
    return result && predicates.every((predicate) => predicate(call));
  });
  return filterByInheritance(passing, sampleIndex).filter(search.matchesCall);
}

const describeActiveFilters = () => getFilterInputs()
  .filter((input) => input.value)
  .map((input) => `${input.labels[0].firstChild.data.trim()}: ${input.selectedOptions?.[0].text ?? input.value}`)
  .join("; ");
